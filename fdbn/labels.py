"""When two spellings are one label: `0`, `"0"` and `0.0` are, as are `True` and `"TRUE"`."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Context, Decimal

# A leading zero marks a code such as 007, which stays text.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_EXACT = Context(prec=1000)
_TYPESET = str.maketrans({"\u00a0": " ", "\u2212": "-", "\u2018": "'", "\u2019": "'"})
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def label_key(value: object) -> str:
    """The text that all spellings of a label share."""
    text = str(value).strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPESET)
        narrow = text.translate(_FULL_WIDTH)
        text = narrow if _NUMBER.fullmatch(narrow) else text
    if _NUMBER.fullmatch(text):
        number = Decimal(text).normalize(_EXACT)
        return format(number, "f") if number else "0"
    return text.lower() if text.lower() in ("true", "false") else text


def variable_key(name: str) -> str:
    """Entry 0 of an observation is `state_0` in a Minari data set, and `x0` in its environment."""
    return re.sub(r"^state_(?=[0-9])", "x", name)


def truth(value: object, more: Mapping[str, bool] | None = None) -> bool | None:
    """What a spelling of true or false, or one of `more`, says. None for any other label."""
    key = label_key(value).lower()
    return _TRUTHS.get(key, more.get(key) if more else None)


def label_order(label: str) -> tuple[int, float, list[str | int], str]:
    """A sort key: numbers by value, then text with its digits read as numbers (m2 before m10)."""
    if _NUMBER.fullmatch(label):
        return 0, float(label), [], label
    parts = re.split(r"([0-9]{1,18})", label.casefold())
    return 1, 0.0, [int(part) if i % 2 else part for i, part in enumerate(parts)], label


def escape(text: str) -> str:
    """Text for a CSV cell: an apostrophe goes before what a spreadsheet would run as a formula."""
    return f"'{text}" if _is_formula(text) else text


def unescape(text: str) -> str:
    """The reverse of `escape`."""
    return text[1:] if text.startswith("'") and _is_formula(text) else text


def _is_formula(text: str) -> bool:
    # Looking past apostrophes keeps the escape reversible for a label that starts with one.
    bare = text.lstrip("'")
    risky = bare.startswith(("\t", "\r")) or bare.lstrip().startswith(("=", "+", "-", "@"))
    return risky and not _NUMBER.fullmatch(bare)
