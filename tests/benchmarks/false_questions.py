"""How often clean logs are asked about: `python tests/benchmarks/false_questions.py SEEDS`.

Each domain's log is read as it is written, as a panel, and as a panel with closing rows.
"""

import sys
from collections import Counter

import pandas as pd

import domains
from fdbn import InputError, read_log


def forms(table):
    yield "as written", table
    later = [name for name in table if name.startswith("next_")]
    if later:
        panel = table.drop(columns=later)
        if not panel.terminated.any():
            panel = panel.drop(columns="terminated")
        yield "panel", panel
        last = table.groupby("episode").tail(1)
        closing = last[["episode", *later]].rename(columns=lambda name: name.removeprefix("next_"))
        yield "closing rows", pd.concat([panel, closing.assign(step=last.step + 1)])


runs, asked = Counter(), Counter()
for name in domains.DOMAINS:
    for seed in range(int(sys.argv[1])):
        size = (1 / 3, 1, 3)[seed % 3]
        if name in domains.EVERYDAY:
            world = domains.make(name, seed=seed)
            table = world.table(int(world.episodes * size), seed)
        else:
            world = domains.make(name, **({"seed": seed} if name == "random" else {}))
            table = world.simulate(int(30 * size), seed).frame()
        for form, written in forms(table):
            runs[form] += 1
            try:
                read_log(written)
            except InputError as error:
                asked[form] += 1
                print(f"{name}, seed {seed}, {form}: {error}")
for form, count in runs.items():
    print(f"{form}: {asked[form]} of {count} logs were asked about")
