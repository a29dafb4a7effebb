"""Which column of a log plays which part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdbn.errors import InputError, listing
from fdbn.reading.log.options import ReadingOptions, as_list, is_none
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold
from fdbn.reading.tables.numbers import truths
from fdbn.reading.tables.table import Table

SINGLE_ROLES = ("reward", "episode", "step", "terminated", "truncated", "propensity")
_USUAL_NAMES = {"propensity": ("propensity", "pscore", "propensity_score")}
ENDINGS = (
    *("done", "dones", "isdone", "terminal", "terminals", "isterminal", "islast"),
    *("terminations", "isterminated", "truncations", "istruncated", "timeouts", "episodeend"),
)


@dataclass(frozen=True)
class Roles:
    """`next_state` is empty in a panel, where `chosen` says whether the user named the state."""

    state: dict[str, Column]
    next_state: dict[str, Column]
    action: list[Column]
    chosen: bool
    unused: list[Column]
    reward: Column | None = None
    episode: Column | None = None
    step: Column | None = None
    terminated: Column | None = None
    truncated: Column | None = None
    propensity: Column | None = None


def expected_names(options: ReadingOptions) -> list[str]:
    """Names by which to know the header."""
    given = [getattr(options, role) for role in ("state", "action", *SINGLE_ROLES)]
    return ["action", *SINGLE_ROLES, *(name for names in given for name in as_list(names))]


def assign_roles(table: Table, options: ReadingOptions) -> Roles:
    named = _named(table, options)
    chosen = named.pop("state", None)
    # A column keeps its usual role unless the user gave it another. The step may be state too.
    taken = [column for columns in named.values() for column in columns]
    for role in ("action", *SINGLE_ROLES):
        if role not in named:
            barred = taken if role in ("step", "episode") else [*taken, *(chosen or [])]
            named[role] = list(table.pick(_USUAL_NAMES.get(role, [role]), barred).values())[:1]
    if not named["action"]:
        raise table.lacks("action", "Name the column of decisions with --action.")
    taken = [column for columns in named.values() for column in columns]
    rest = _settle_endings(table, named, options, chosen or [])

    candidates = chosen or rest
    following = table.pick_next([column.name for column in candidates], [*taken, *(chosen or [])])
    if chosen is None:
        _refuse_orphans(table, rest, following, taken)
    if following and chosen is None:
        candidates = [column for column in rest if column.name in following]
    for column in candidates:
        if sum(other.name == column.name for other in table.columns) > 1:
            raise table.repeated(column.name)
        if following and column.name not in following:
            raise table.lacks(
                f"next_{column.name}", "Add it, or leave the variable out of --state."
            )
        if column.name in ("action", "reward", "terminated"):
            raise InputError(
                f"{table.origin.name}: a state variable cannot be called {column.name!r}, which "
                "has its own meaning in reward tables. Rename it, or leave it out with --state."
            )
    if not following and not named["episode"] and options.episode is None:
        raise table.lacks(
            "episode",
            "With no next_ columns, the next state is the episode's next row. Name the column "
            "that says whose row it is with --episode, or pass --episode none for one long run.",
        )
    used = [*taken, *candidates, *following.values(), *named["truncated"]]
    return Roles(
        state={column.name: column for column in candidates},
        next_state=following,
        action=named["action"],
        chosen=chosen is not None,
        unused=table.others(used),
        **{role: named[role][0] for role in SINGLE_ROLES if named[role]},
    )


def _named(table: Table, options: ReadingOptions) -> dict[str, list[Column]]:
    """The columns that the user named for each role. `none` gives an empty list."""
    named: dict[str, list[Column]] = {}
    owner: dict[Column, str] = {}
    for role in ("action", *SINGLE_ROLES, "state"):
        given = getattr(options, role)
        if given is None:
            continue
        whole = isinstance(given, str) and given in table.names
        absent = role in SINGLE_ROLES and is_none(given) and not whole
        names = [] if absent else [given] if whole else list(dict.fromkeys(as_list(given)))
        if not absent and (not names or (len(names) > 1 and role in SINGLE_ROLES)):
            raise InputError(f"--{role} needs the name of one column, not {given!r}.")
        found = table.pick(names)
        for name in names:
            if name not in found:
                raise table.lacks(name, f"Give --{role} one of these.")
            other = owner.setdefault(found[name], role)
            if other != role and (role != "state" or other == "action"):
                raise InputError(f"--{other} and --{role} both name {name!r}. Give it one role.")
        named[role] = list(found.values())
    return named


def _settle_endings(
    table: Table, named: dict[str, list[Column]], options: ReadingOptions, chosen: Sequence[Column]
) -> list[Column]:
    """Deal with columns such as `done`, and return those that may be state."""
    taken = [column for columns in named.values() for column in columns]
    rest = []
    for column in table.others(taken):
        name = fold(column.name)
        # A role that the user switched off or moved does not turn its usual column into state.
        if name in SINGLE_ROLES or name in map(fold, _USUAL_NAMES["propensity"]):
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
                f"only that the record was cut off. Pass --terminated {column.name} for the "
                f"first, or --truncated {column.name} for the second."
            )
    return rest


def _refuse_orphans(
    table: Table, rest: list[Column], following: dict[str, Column], taken: list[Column]
) -> None:
    """A `next_x` without its `x` shows that a column is missing or misspelt."""
    roles = {"action", *SINGLE_ROLES, *ENDINGS, *(fold(column.name) for column in taken)}
    for column in list(rest):
        if column.name.lower().startswith(("next_", "next ")) and column not in following.values():
            name = column.name[5:]
            if fold(name) not in roles:
                fix = f"It has {column.name!r}: add the column, or list the variables with --state."
                raise table.lacks(name, fix)
            rest.remove(column)


def describe(roles: Roles) -> dict[str, str]:
    """The roles in words, for `Log.layout`."""
    single = {role: getattr(roles, role) for role in SINGLE_ROLES}
    return {
        "form": "transitions" if roles.next_state else "panel",
        "action": listing(column.name for column in roles.action),
        **{role: column.name for role, column in single.items() if column},
    }
