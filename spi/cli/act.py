"""`fdbn act`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from fdbn.policy import Policy


def act(
    policy: Path,
    states: Path,
    /,
    *,
    keep: Annotated[list[str] | None, Parameter(consume_multiple=False, negative=())] = None,
) -> None:
    """Print a policy's probabilities for a table of states.

    A row that the policy cannot answer, because of an empty cell or a value that the log never
    showed, follows the given baseline or gets as_today. Standard error counts such rows.

    Parameters
    ----------
    policy
        The folder that fdbn improve or fdbn plan wrote, or a rules file.
    states
        A table with a column for each variable that the policy needs, and for the step if it does.
    keep
        Columns to copy to the output, such as an identifier. May be repeated, or joined by commas.
    """
    from dataclasses import replace

    from fdbn.reading.rules import RulesTable
    from fdbn.reading.states import answer, column_names, state_table
    from fdbn.reading.tables.column import Column
    from fdbn.storage.batches import write_columns
    from spi.results.policy_file import load_policy

    keep = keep or []
    if policy.is_file() or (policy.suffix and not policy.is_dir()):
        rules = RulesTable.read(policy)
        table = state_table(states, [*rules.clauses(), *keep])
        chosen: Policy = rules.rules_for(table)
    else:
        chosen = load_policy(policy)
        table = state_table(states, [*column_names(chosen), *keep])
    names = [
        n.strip() for name in keep for n in ([name] if table.pick([name]) else name.split(","))
    ]
    kept = table.pick(list(dict.fromkeys(names)))
    for name in names:
        if name not in kept:
            raise table.lacks(name, "Correct --keep.")
    found = answer(chosen, table)
    columns = [column for column in kept.values() if column not in found.columns.values()]
    columns += [replace(column, name=name) for name, column in found.columns.items()]
    chances = [
        Column.of(n, cells, table.origin) for n, cells in chosen.frame(found.chances).items()
    ]
    chances = [column.respelled(column.values.astype(str)) for column in chances]  # 1.0, not 1
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The output is a file, whatever the locale.
    write_columns(columns + chances, sys.stdout)
    for note in table.origin.notes + ([found.gaps_in_words()] if found.gaps.any() else []):
        print(f"fdbn: {note}", file=sys.stderr)
