"""`fdbn act`."""

import io
import sys
from pathlib import Path


def act(folder: Path, states: Path, /) -> None:
    """Print a result's policy table for some states.

    A state with an empty cell, or with a value that the log never showed, follows the baseline if
    that is known there, and is an error if not.

    Parameters
    ----------
    folder
        The folder that fdbn improve or fdbn plan wrote.
    states
        A table with one column for each state variable. A binned variable takes raw numbers.
    """
    import pandas as pd

    from fdbn.reading.states import answer
    from fdbn.storage.tables import write_csv
    from spi.results.policy_file import load_policy

    policy = load_policy(folder)
    found = answer(policy, states)
    table = pd.concat([found.states(), policy.frame(found.chances)], axis=1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The output is a file, whatever the locale.
    names = [*policy.space.names, *([policy.clock.name] if policy.clock else [])]
    write_csv(table.set_axis([*names, *table.columns[len(names) :]], axis=1), sys.stdout)
    for note in found.notes:
        print(f"fdbn: {note}", file=sys.stderr)
