"""Columns' names as people write them: `Next Heart Rate` is `next_heart_rate`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fdbn.labels import label_key, variable_key


@lru_cache(4096, typed=True)
def fold(name: object) -> str:
    """A name without its letter case, or what separates its words."""
    text = unicodedata.normalize("NFKC", label_key(name)).casefold()
    # Between digits, and before a leading one, a mark is part of a number.
    return re.sub(r"(?<=[^\W\d_])[\s_.-]+|[\s_.-]+(?=[^\W\d_])", "", text)


_exact = lru_cache(4096)(label_key)


def pair_off(
    wanted: Sequence[str], names: Sequence[str], taken: Iterable[int] = ()
) -> dict[str, int]:
    """The place in `names` of each of `wanted` that is there. Exact spellings are served first."""
    places: dict[str, int] = {}
    used = set(taken)
    for key in (_exact, fold, variable_key):
        if len(places) == len(wanted):
            break
        free: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            if place not in used:
                free.setdefault(key(name), []).append(place)
        for name in wanted:
            if name not in places and free.get(key(name)):
                places[name] = free[key(name)].pop(0)
                used.add(places[name])
    return {name: places[name] for name in wanted if name in places}


def next_names(name: str) -> tuple[str, str]:
    """What the column of a variable's next value may be called."""
    return f"next_{name}", f"{name}_next"


def stem_and_visit(name: str) -> tuple[str, int] | None:
    """`bp` and 2, for `bp2`, `bp_2`, `bp.t2` or `week2_bp`."""
    word = "(?:t|v|w|time|visit|wave|stage|step|day|week|month|year)[_. ]?"
    for pattern in (
        rf"{word}(?P<visit>\d{{1,6}})[_. ](?P<stem>\D.*)",
        rf"(?P<stem>.+?)(?:[_. -](?:{word})?|(?<=\D))(?P<visit>\d{{1,6}})",
    ):
        if match := re.fullmatch(pattern, name, re.IGNORECASE):
            return match["stem"], int(match["visit"])
    return None


def has_any_word(name: str, words: str) -> bool:
    """Whether any word of a name is one of `words`, which is a regular expression."""
    return re.search(rf"(^|[\W_])({words})($|[\W_\d])", _spaced(name)) is not None


def has_word(name: str, words: str) -> bool:
    """Whether a name's last word is one of `words`, which is a regular expression."""
    return re.search(rf"(^|[\W_])({words})\W*$", _spaced(name)) is not None


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
