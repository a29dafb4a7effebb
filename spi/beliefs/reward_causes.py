"""The columns that a reward is shown to depend on, by regression on their raw values."""

import numpy as np

from fdbn.common.arrays import Floats, sums
from fdbn.learners.regression import Design, Expansion, regress
from fdbn.learners.regression.design import action_kinds
from fdbn.log import Log
from spi.beliefs.decisions import FEW_EPISODES

ROWS = 20_000
# Without a column the fit must be worse by this many standard errors, and by this part of all it
# explains. The first holds under uneven noise, and the second where there is no noise.
SHOWN, PART = 2.2, 0.002


def reward_causes(log: Log, timed: bool) -> list[list[str]]:
    """The sets of columns that act together. With `timed`, the step is one that may."""
    n = len(log.space)
    part = log.take(np.flatnonzero(~np.isnan(log.reward))[:: len(log) // ROWS + 1])
    # A next value that only repeats the present one adds nothing, and its gaps only mark endings.
    moves = (np.abs(part.next_values - part.values) > 0).any(axis=0)
    gaps = np.isnan(part.next_values[part.terminated]).sum(axis=0) > part.terminated.sum() / 2
    later = np.flatnonzero(moves & ~gaps)
    names = [*map(log.space.slot_name, [*range(n), *(n + later)]), log.clock.name]
    table = np.column_stack([part.values, part.next_values[:, later], part.step * timed])
    ordered = np.array([v.numbers is not None for v in log.space.variables])
    expansion = Expansion.of(table, [*ordered, *ordered[later], True])
    kind = action_kinds(np.bincount(log.action, minlength=len(log.actions)))
    action, kinds = kind[part.action], np.eye(kind.max() + 1)
    found = regress(Design(expansion, expansion(table), action, len(kinds)), part.reward)
    design, reward = found.design, part.reward - part.reward.mean()
    matrix = design.columns(found.chosen, design.features, kinds[action])
    gram, moments = matrix.T @ matrix + 1e-6 * np.eye(len(found.chosen)), matrix.T @ reward
    term, contrast = np.divmod(found.chosen, design.contrasts.shape[1])
    uses = [
        ("action",) * bool(j)
        + tuple(names[x] for x in sorted(expansion.column[design.terms[t]]) if x >= 0)
        for t, j in zip(term, contrast, strict=True)
    ]

    cluster = part.first.cumsum() - 1 if part.episodes > FEW_EPISODES else np.arange(len(part))

    def losses(columns: set[str]) -> Floats:
        kept = np.flatnonzero([columns.issuperset(own) for own in uses])
        return (
            reward - matrix[:, kept] @ np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept])
        ) ** 2

    def need(column: str) -> float:
        worse = sums(cluster, losses(columns - {column}) - least)
        noise = SHOWN * worse.std() * len(worse) ** 0.5
        return float(worse.sum() / max(noise, PART * (reward @ reward - least.sum()), 1e-300))

    columns = {name for own in uses for name in own}
    while columns:
        least = losses(columns)
        needs = {column: need(column) for column in sorted(columns)}
        # Of two columns that stand in for each other only one may go, unless both add nothing.
        idle = {c for c in needs if needs[c] < 0.3} if len(needs) > 8 else set()
        if min(needs.values()) >= 1:
            break
        columns -= idle or {min(needs, key=lambda column: needs[column])}
    return [list(own) for own in dict.fromkeys(uses) if own and columns.issuperset(own)]
