"""What is in a log, and what will limit its analysis."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.errors import listing
from fdbn.log import Log
from fdbn.reading.inputs import read_with_questions
from fdbn.reading.tables.column import counted
from fdbn.rewards import Rewards
from fdbn.space import MISSING

# Fewer cases than this say little about what follows.
RARE = 20


@dataclass(frozen=True, repr=False)
class Inspection:
    """`values` has a row per variable and value, and `actions` one per action, with counts.

    `questions` are those that stop other commands from reading the log, until a flag answers them.
    """

    log: Log
    values: pd.DataFrame
    actions: pd.DataFrame
    limitations: tuple[str, ...]
    questions: tuple[str, ...] = ()

    def __repr__(self) -> str:
        log = self.log
        ends = int(log.terminated.sum())
        lines = [
            f"{log.source}: {counted(len(log), 'transition')} in "
            f"{counted(log.episodes, 'episode')}, with {counted(ends, 'termination')}"
        ]
        sections = {
            "How it was read": [*(f"{k}: {v}" for k, v in log.layout.items()), *log.notes],
            "Variables (transitions from each value)": [
                f"{name}: " + listing(map("{} ({:,})".format, part["value"], part["count"]))
                for name, part in self.values.groupby("variable", sort=False)
            ],
            "Actions": [
                f"{action}: {count:,} ({share:.1%})"
                + ("" if np.isnan(reward) else f", mean reward {reward:.4g}")
                for action, count, share, reward in self.actions.itertuples()
            ],
            "What must be settled first": list(self.questions),
            "What will limit the analysis": list(self.limitations)
            or ([] if self.questions else ["Nothing stands out."]),
        }
        for title, entries in sections.items():
            if entries:
                lines += ["", title]
                lines += [
                    textwrap.fill(e, 100, initial_indent="  ", subsequent_indent="    ")
                    for e in entries
                ]
        return "\n".join(lines)


def inspect_log(
    source: Any, baseline: Any = None, rewards: Any = None, **options: Any
) -> Inspection:
    """Read a log as `spi.improve` would, and describe it. Print the result, or use its tables."""
    inputs = read_with_questions(source, baseline, rewards, options)
    log = inputs.log
    rows = []
    for variable, codes in zip(log.space.variables, log.state.T, strict=True):
        counts = np.bincount(codes[codes != MISSING], minlength=variable.size)
        rows += [(variable.name, *entry) for entry in zip(variable.labels, counts, strict=True)]
    values = pd.DataFrame(rows, columns=["variable", "value", "count"])
    taken = np.bincount(log.action, minlength=len(log.actions))
    means = pd.Series(log.reward).groupby(log.action).mean().reindex(range(len(taken)))
    actions = pd.DataFrame(
        {"count": taken, "share": taken / len(log), "mean_reward": means.to_numpy()},
        index=pd.Index(log.actions, name="action"),
    )
    limitations = [*_scarce(log, values, actions), *_structural(log, inputs.rewards)]
    return Inspection(log, values, actions, tuple(limitations), inputs.questions)


def _scarce(log: Log, values: pd.DataFrame, actions: pd.DataFrame) -> list[str]:
    found = []
    rare = actions[actions["count"] < RARE]
    if len(rare):
        names = listing(map("{} ({})".format, rare.index, rare["count"]))
        found.append(f"Actions taken under {RARE} times can hardly be judged: {names}.")
    rare = values[values["count"] < RARE]
    if len(rare):
        names = listing(map("{}={}".format, rare["variable"], rare["value"]), 6)
        found.append(f"Little is known from values met under {RARE} times: {names}.")
    common = actions["count"].to_numpy() >= RARE
    untried = []
    for variable, codes in zip(log.space.variables, log.state.T, strict=True):
        known = codes != MISSING
        cells = codes[known].astype(np.int64) * len(common) + log.action[known]
        table = np.bincount(cells, minlength=variable.size * len(common)).reshape(variable.size, -1)
        never = (table == 0) & common & (table.sum(axis=1, keepdims=True) >= RARE)
        for action in np.flatnonzero(never.any(axis=0)):
            labels = listing(
                (variable.labels[code] for code in np.flatnonzero(never[:, action])), 4
            )
            untried.append(f"{log.actions[action]} where {variable.name} is {labels}")
    found += [f"The log never tries {case}." for case in untried[:5]]
    if len(untried) > 5:
        found.append(f"There are {len(untried) - 5} more such pairs of an action and a variable.")
    return found


def _structural(log: Log, tables: Rewards | None) -> list[str]:
    found, has_rewards = [], tables is not None
    if len(log.actions) == 1:
        found.append("There is only one action, so there is nothing to choose.")
    rewards = log.reward[~np.isnan(log.reward)]
    if not has_rewards and not len(rewards):
        found.append(
            "There are no rewards. Name their column with --reward or --cost, or pass --rewards."
        )
    elif not has_rewards and np.ptp(rewards) == 0 and not log.terminated.any():
        found.append("The reward never changes, so no policy is better than another.")
    if not has_rewards and 0 < len(rewards) < len(log) and rewards.all():
        found.append("Some rewards are empty, and none is 0. If empty means 0, write that.")
    slots = (
        [slot for term in (*tables.terms, *tables.ends) for slot in term.slots] if tables else []
    )
    later = [slot - len(log.space) for slot in slots if slot >= len(log.space)]
    if (log.next_state[log.terminated][:, later] == MISSING).any():
        found.append(
            "The reward table needs the states that episodes ended in, and some are unknown."
        )
    gaps = (log.state == MISSING).any(axis=1).mean()
    if gaps >= 0.01:
        found.append(f"{gaps:.0%} of the states have an empty cell, and so teach less.")
    if log.episodes == 1:
        found.append("With one long run, values are averaged over all logged states.")
    if log.space.size > limits.LISTED_STATES:
        found.append("The states are too many to list in policy.csv; `fdbn act` answers for them.")
    return found
