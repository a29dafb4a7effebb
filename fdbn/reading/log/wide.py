"""One row per episode, with columns such as `L1,A1,L2,A2,Y`, made into one row per visit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fdbn.common.arrays import Ints
from fdbn.errors import InputError, listing, typed
from fdbn.reading.log.options import ReadingOptions, as_list, is_none
from fdbn.reading.log.roles import ENDINGS, named_column
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import pair_off, stem_and_visit
from fdbn.reading.tables.numbers import GAP_WORDS
from fdbn.reading.tables.table import Table, require_size
from fdbn.space import MISSING

Visits = dict[int, Column]


def stems_of(columns: Sequence[Column]) -> dict[str, Visits]:
    stems: dict[str, Visits] = {}
    for column in columns:
        if found := stem_and_visit(column.name):
            stems.setdefault(found[0], {})[found[1]] = column
    return stems


def lengthened(table: Table, options: ReadingOptions) -> tuple[Table, ReadingOptions]:
    """The table with a row for each visit, and the options with which to read that."""
    origin, size = table.origin, len(table)
    if options.episode is not None and not is_none(options.episode):
        table.columns.remove(named_column(table, "episode", options.episode))
    for name in table.pick([*ENDINGS, "terminated", "truncated"]):
        raise InputError(f"With --wide, {name!r} needs a column for each visit. Or see --ends.")
    names = [options.reward or "reward", *as_list(options.cost), *as_list(options.outcome)]
    paid = table.pick(names)
    if len(paid) > 1:
        raise InputError("With --wide, one column can be paid at the end. Add them up first.")
    stems = stems_of([column for column in table.columns if column not in paid.values()])
    actions = _stems(stems, options.action or "action")
    if not actions or len(actions) < len(as_list(options.action)):
        raise InputError(
            f"With --wide, --action names a stem, as A does for A1,A2. In {origin.name} the stems "
            f"are: {listing(stems) or 'none'}."
        )
    visits = sorted(stems[actions[0]])
    require_size(origin.name, size * (len(visits) + 1), len(stems))
    flags = _stems(stems, [options.terminated or "terminated", options.truncated or "truncated"])
    results = [*(name for name in names if name not in paid), options.propensity or "propensity"]
    placed = _placed(table, stems, actions, [*_stems(stems, results), *flags], options)
    used = {column for slots in placed.values() for column in slots}
    fixed = [column for column in table.columns if column not in used]
    traits = listing(column.name for column in fixed if column not in paid.values())
    origin.note(
        f"Read {listing(placed)} at {len(visits)} visits. Fixed traits: {traits or 'none'}."
    )

    empty = Column("", np.full(size, MISSING, dtype=np.int8), pd.Index([], dtype=float), origin)
    long = {
        stem: Column.stacked(
            f"{stem} by visit" if stem in table.names else stem, [c or empty for c in slots], origin
        )
        for stem, slots in placed.items()
    }
    named_empty = options.empty_action not in (None, "unknown")
    episode, visit = _visited(long, list(long) if named_empty else actions, size)
    gaps = set(np.diff(visits))
    step = "visit" if pair_off(["step"], [*long, *table.names]) else "step"
    numbers = {
        "(each row)": episode,
        step: visits[0] + visit * (max(gaps) if len(gaps) == 1 else 1),
    }
    table.columns[:] = fixed
    table.keep(episode)
    table.columns.extend(column.take(visit * size + episode) for column in long.values())
    table.columns.extend(Column.of(n, pd.Series(cells), origin) for n, cells in numbers.items())
    return table, replace(
        options,
        action=[long[stem].name for stem in actions],
        episode="(each row)",
        step=step,
        outcome=next(iter(paid), options.outcome),
        ends=options.ends or (None if flags else "terminated"),
    )


def _stems(stems: dict[str, Visits], names: object) -> list[str]:
    known = list(stems)
    return [known[place] for place in pair_off(as_list(names), known).values()]


def _visited(long: dict[str, Column], acting: list[str], size: int) -> tuple[Ints, Ints]:
    """Each episode's visits up to its last decision, and one more if that holds anything."""
    filled = {
        stem: column.spread(~column.matches(GAP_WORDS), False).reshape(-1, size).T
        for stem, column in long.items()
    }
    measured = np.any(list(filled.values()), axis=0)
    visit = np.arange(measured.shape[1])
    acted = np.any([filled[stem] for stem in acting], axis=0) & (visit < visit[-1])
    length = (acted * (visit + 1)).max(axis=1, keepdims=True)
    episodes, visits = np.nonzero((visit < length) | ((visit == length) & measured))
    return episodes, visits


def _placed(
    table: Table,
    stems: dict[str, Visits],
    actions: list[str],
    results: list[str],
    options: ReadingOptions,
) -> dict[str, list[Column | None]]:
    """Each stem's column for each decision, and for the row after the last."""
    decisions, places = stems[actions[0]], {column: i for i, column in enumerate(table.columns)}
    visits, placed = sorted(decisions), {}
    for stem, columns in stems.items():
        first, last = columns[min(columns)].name, columns[max(columns)].name
        opens = min(columns) == visits[0]
        if stem in actions:
            placed[stem] = [*map(columns.get, visits), None]
        elif stem in results:
            placed[stem] = _results(columns, visits)
            if opens and max(columns) > visits[-1] and _between(columns, decisions, places, -1):
                raise InputError(
                    f"{table.origin.name}: {first!r} comes before the first decision. If {stem} is "
                    f"measured at each visit and the last one counts, pass --reward {typed(last)}. "
                    f"If each is a reward for the decision before it, remove {first!r}."
                )
            for column in set(columns.values()) - set(placed[stem]):
                raise InputError(f"{table.origin.name}: {column.name!r} belongs to no decision.")
        elif slots := _readings(columns, decisions, places):
            placed[stem] = slots
            if opens and options.state is None and _between(columns, decisions, places, 1):
                raise InputError(
                    f"{table.origin.name}: {first!r} comes after the first decision. If it was "
                    f"known before, list {stem} and the other variables with --state. If not, "
                    "number its columns by the decisions that they precede, or see --reward."
                )
    return placed


def _results(columns: Visits, visits: list[int]) -> list[Column | None]:
    """Rewards or flags by visit. `Y2,Y3` beside `A1,A2` are numbered by when they were seen."""
    late = max(columns) > visits[-1] and visits[0] not in columns
    numbers = [*visits, min((n for n in columns if n > visits[-1]), default=-1)]
    return [*map(columns.get, numbers[1:]), None] if late else list(map(columns.get, numbers))


def _readings(columns: Visits, decisions: Visits, places: dict[Column, int]) -> list[Column | None]:
    """A stem's column before each decision and after the last, or nothing for fixed traits."""
    visits = sorted(decisions)
    before, beyond = [n for n in columns if n < visits[0]], [n for n in columns if n > visits[-1]]
    shared = columns.keys() & decisions.keys()
    if len(before) > 1 or len(beyond) > 1 or not shared:
        return []  # x1 to x9 beside two visits are nine traits.
    numbers = [*visits, *(beyond or [-1])]
    if before and not beyond and not _between(columns, decisions, places, -1):
        numbers = [*before, *visits]  # As in L0,A1,L1,A2,L2.
    slots = [columns.get(number) for number in numbers]
    for visit in range(1, len(visits)):
        slots[visit] = slots[visit] or slots[visit - 1]
    return slots


def _between(columns: Visits, decisions: Visits, places: dict[Column, int], side: int) -> bool:
    """Whether the file has each visit's column just before (-1) or after (1) its decision."""
    marks = [places[decisions[visit]] for visit in sorted(decisions)]
    return all(
        np.searchsorted(marks, places[columns[visit]]) == rank + (side > 0)
        for rank, visit in enumerate(sorted(decisions))
        if visit in columns
    )
