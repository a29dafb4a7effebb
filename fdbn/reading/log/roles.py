"""Which column of a log plays which part, going by the flags and the columns' names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdbn.errors import InputError, listing, typed
from fdbn.reading.log.options import ReadingOptions, as_list, is_none
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold, stem_and_visit
from fdbn.reading.tables.numbers import truths
from fdbn.reading.tables.table import Table

# The columns that take a role with no flag.
USUAL_NAMES = {
    **{
        role: (role,) for role in ("action", "reward", "episode", "step", "terminated", "truncated")
    },
    "propensity": ("propensity", "pscore", "propensity_score"),
}
SINGLE_ROLES = (*list(USUAL_NAMES)[1:], "cost", "outcome")
ENDINGS = (
    *("done", "dones", "isdone", "terminal", "terminals", "isterminal", "islast"),
    *("terminations", "isterminated", "truncations", "istruncated", "timeouts", "episodeend"),
)
_RESERVED = {fold(name) for names in USUAL_NAMES.values() for name in names}
_PAYMENTS = {"reward", "cost", "outcome"}


@dataclass(frozen=True)
class Roles:
    """`chosen` says that the user named the `state`. Otherwise it is every column with no role.

    `next_state` has the columns of those next values that the table holds: none, in a panel.
    """

    state: dict[str, Column]
    next_state: dict[str, Column]
    action: list[Column]
    chosen: bool
    unused: list[Column]
    reward: Column | None = None
    cost: Column | None = None
    outcome: Column | None = None
    episode: Column | None = None
    step: Column | None = None
    terminated: Column | None = None
    truncated: Column | None = None
    propensity: Column | None = None

    @property
    def panel(self) -> bool:
        return not self.next_state


def expected_names(options: ReadingOptions) -> list[str]:
    """Names by which to know the header."""
    given = [getattr(options, role) for role in ("state", "action", *SINGLE_ROLES)]
    return [*USUAL_NAMES, *(name for names in given for name in as_list(names))]


def assign_roles(table: Table, options: ReadingOptions) -> Roles:
    named = _named(table, options)
    chosen = named.pop("state", None)
    following = _named_next(table, options.next)
    # A column keeps its usual role unless the user gave it another. The step may be state too.
    taken = [column for columns in named.values() for column in columns]
    for role, names in USUAL_NAMES.items():
        if role not in named:
            barred = taken if role in ("step", "episode") else [*taken, *(chosen or [])]
            timeline = as_list(table.origin.timeline) if role == "step" else []
            named[role] = list(table.pick([*names, *timeline], barred).values())[:1]
    if not named["action"]:
        if options.action is None:
            raise table.lacks(
                "action",
                "Name the column of decisions with --action, or pass --action none if there are "
                "none. If a row holds several visits, as in A1,A2, pass --wide --action A.",
            )
        named["action"] = [Column.of("", pd.Series(["step"]), table.origin).repeated(len(table))]
    rest = _settle_endings(table, named, options, chosen or [])
    taken = [column for columns in named.values() for column in columns]

    candidates = chosen or rest
    unpaired = [column.name for column in candidates if column.name not in following]
    following |= table.pick_next(unpaired, [*taken, *(chosen or []), *following.values()])
    if chosen is None:
        later = {column for name, column in following.items() if column.name != name}
        candidates = [column for column in rest if column not in later]
        candidates = _without_orphans(table, candidates, following, taken)
    for column in candidates:
        if table.names.count(column.name) > 1:
            raise table.repeated(column.name)
        if column.name in ("action", "reward", "terminated") and table.origin.form != "Minari":
            raise InputError(
                f"{table.origin.name}: a state variable cannot be called {column.name!r}, which "
                "has its own meaning in reward tables. Rename it, or leave it out with --state."
            )
    state = {column.name: column for column in candidates}
    for name in following.keys() - state.keys():
        raise InputError(f"--next names {name!r}, which is not a state variable. See --state.")
    return Roles(
        state=state,
        next_state=following,
        action=named["action"],
        chosen=chosen is not None,
        unused=table.others([*taken, *candidates, *following.values()]),
        **{role: named[role][0] for role in SINGLE_ROLES if named.get(role)},
    )


def named_column(table: Table, role: str, name: str) -> Column:
    found = table.pick([name])
    if not found:
        raise table.lacks(name, f"Give --{role} one of these.")
    return found[name]


def _named(table: Table, options: ReadingOptions) -> dict[str, list[Column]]:
    """The columns that the user named for each role. `none` gives an empty list."""
    named: dict[str, list[Column]] = {}
    for role in ("action", *SINGLE_ROLES, "state"):
        given = getattr(options, role)
        if given is None:
            continue
        whole = isinstance(given, str) and given in table.names
        absent = role != "state" and is_none(given) and not whole
        names = [] if absent else [given] if whole else list(dict.fromkeys(as_list(given)))
        if not absent and (not names or (len(names) > 1 and role in SINGLE_ROLES)):
            raise InputError(f"--{role} needs the name of one column, not {given!r}.")
        found = table.pick(names)
        for name in names:
            if name not in found:
                stem = any(name == (stem_and_visit(other) or [""])[0] for other in table.names)
                wide = f" If each row has {name} at several visits, pass --wide." * stem
                raise table.lacks(name, f"Give --{role} one of these.{wide}")
            for other, columns in named.items():
                if found[name] in columns and not _may_share(other, role):
                    raise InputError(
                        f"--{other} and --{role} both name {name!r}. Give it one role."
                    )
        named[role] = list(found.values())
    return named


def _may_share(first: str, second: str) -> bool:
    """A death is a cost and an ending, and so on. The roles come in the order of `_named`."""
    if second == "state":
        return first != "action"
    if second == "terminated" or first == "terminated":
        return bool({first, second} & {"action", *_PAYMENTS})
    return second == "outcome" and first in _PAYMENTS


def _named_next(table: Table, given: object) -> dict[str, Column]:
    """The `next` option, as `{"s": "sp"}`, `"s=sp"` or a list of such texts."""
    if isinstance(given, Mapping):
        pairs = [(str(name), str(later)) for name, later in given.items()]
    else:
        texts = [text for part in as_list(given) for text in as_list(part) if not is_none(text)]
        pairs = [text.partition("=")[::2] for text in texts] if given else []
    if not all(name and later for name, later in pairs):
        raise InputError(f"Cannot read --next {listing(as_list(given))}. Write it as --next s=sp.")
    return {
        named_column(table, "next", name.strip()).name: named_column(table, "next", later.strip())
        for name, later in pairs
    }


def _settle_endings(
    table: Table, named: dict[str, list[Column]], options: ReadingOptions, chosen: Sequence[Column]
) -> list[Column]:
    """Deal with columns such as `done`, and return those that may be state."""
    taken = [column for columns in named.values() for column in columns]
    rest = []
    for column in table.others(taken):
        name = fold(column.name)
        # A role that the user switched off or moved does not turn its usual column into state.
        if name in _RESERVED:
            continue
        # An airport's terminals are A, B and C, and say nothing of how episodes end.
        if name not in ENDINGS or column in chosen or np.isnan(truths(column)).all():
            rest.append(column)
        elif named["terminated"] and not named["truncated"] and options.truncated is None:
            named["truncated"] = [column]
            table.origin.note(f"Took {column.name!r} as a cut-off where no termination is marked.")
        elif not named["terminated"] and options.terminated is None and options.truncated is None:
            raise InputError(
                f"{table.origin.name}: column {column.name!r} could mean that nothing follows, or "
                f"only that the record was cut off. Pass --terminated {typed(column.name)} for "
                f"the first, or --truncated {typed(column.name)} for the second."
            )
    return rest


def _without_orphans(
    table: Table, columns: list[Column], following: dict[str, Column], taken: list[Column]
) -> list[Column]:
    """A `next_x` without its `x` shows that a column is missing or misspelt, or is no state."""
    roles = {*_RESERVED, *ENDINGS, *(fold(column.name) for column in taken)}
    ahead = table.pick_next(sorted(roles)).values()
    for column in columns:
        orphan = column.name.lower().startswith(("next_", "next ")) and column not in ahead
        if orphan and column.name not in following:
            fix = f"It has {column.name!r}: add the column, or list the variables with --state."
            raise table.lacks(column.name[5:], fix)
    return [column for column in columns if column not in ahead]


def describe(roles: Roles) -> dict[str, str]:
    """The roles in words, for `Log.layout`."""
    single = {role: getattr(roles, role) for role in SINGLE_ROLES}
    return {
        "form": "panel" if roles.panel else "transitions",
        "action": listing(column.name for column in roles.action) or "none",
        **{role: column.name for role, column in single.items() if column},
    }
