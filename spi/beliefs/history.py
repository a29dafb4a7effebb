"""What an episode's past says about its future, where the logged state does not say it all.

A slow effect shows in the earlier actions, and an unlogged trait in the earlier surprises. Left
out, the first hides a cost, and the second makes a passing change look lasting.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import solve_banded

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression import Design, Expansion, regress
from fdbn.learners.regression.expansion import products
from spi.beliefs.decisions import Decisions

# How much of the earlier actions each running mean keeps from one step to the next.
MEMORIES = (0.0, 0.7, 0.95)
ACTIONS, FOLLOWED = 4, 3
# The log odds at which a column is taken to drive the reward, and the z at which the past counts.
SURE, SHOWN = 4.0, 3.5
VARIED = 0.3


def history(sample: Decisions, expansion: Expansion, kind: Ints) -> tuple[Floats, list[int]]:
    """The columns (situation, column) on the past that foretell rewards, and which are traits."""
    n, columns = len(sample), np.zeros((len(sample.situations), 0))
    if not (sample.going * (sample.after < n)).any() or len(set(kind[sample.action])) < 2:
        return columns, []
    linked = np.roll((sample.after == np.arange(1, n + 1)) & (sample.after < n), 1)
    start = np.maximum.accumulate(np.where(linked, 0, np.arange(n)))
    uses = np.bincount(kind[sample.action])
    common = np.argsort(-uses)[: min(ACTIONS, len(uses) - 1)]
    taken = (kind[sample.action, None] == common) - uses[common] / n
    acted = np.hstack([(1 - kept) * _sums(sample, start, taken, kept) for kept in MEMORIES])
    # Where units keep their action, a trait could not be told from the action's effect.
    varied = _within(taken, start).var() > VARIED * taken.var()
    traits: list[int] = []
    # With no deadline the step is in no fit, yet rewards and practice may both drift with it.
    clock = [1.0 * sample.situations.time[:, None]] * (
        len(expansion.curves) == sample.situations.values.shape[1]
    )
    features = expansion(sample.situations.table(len(expansion.curves))[:n])
    for target, matrix, state in _fits(sample, expansion, features, kind):
        known = np.isfinite(target)
        trait = [_trait(sample, start, target, matrix, state)] if varied else []
        for offered in (*clock, *trait, acted, acted):
            present = np.hstack([matrix, columns[:n]])[known]
            both = np.column_stack([target, offered[:n]])[known]
            left, *news = (both - present @ _solved(present, both)).T
            scores = np.array([np.bincount(sample.cluster[known], x * left) for x in news])
            z = np.abs(scores.mean(axis=1)) * scores.shape[1] ** 0.5 / (scores.std(axis=1) + 1e-300)
            # Neither an exact fit nor a column that the present already holds has anything to add.
            fresh = np.std([left, *news], axis=1) > 0.02 * both.std(axis=0)
            if (z := z * fresh[0] * fresh[1:]).max() > SHOWN:
                traits += [columns.shape[1]] * (offered is not acted)
                columns = np.column_stack([columns, offered[:, z.argmax()]])
    return columns, traits


def _fits(
    sample: Decisions, expansion: Expansion, features: Floats, kind: Ints
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """The reward and its causes' next values, each with its fit's columns and state terms."""
    action, kinds, values = kind[sample.action], np.eye(kind.max() + 1), sample.situations.values
    targets, followed = [sample.reward], set[int]()
    for target in targets:
        target = np.where(np.arange(len(sample)) < sample.real, target, np.nan)
        design = Design(expansion, features, action, len(kinds), 1.0 * np.isfinite(target))
        found = regress(design, target)
        state = products(features, found.surface().terms)
        yield target, found.design.columns(found.chosen, features, kinds[action]), state
        for group, odds in sorted(found.strengths().items(), key=lambda pair: -pair[1]):
            for x in set(group.columns) & set(range(values.shape[1])) - followed:
                followed.add(x)
                later = np.where(sample.going > 0, values[sample.after, x], np.nan)
                moves = (np.abs(later - values[: len(sample), x]) > 0).any()
                if moves and odds > SURE and len(targets) <= FOLLOWED:
                    targets.append(later)


def _within(values: Floats, start: Ints) -> Floats:
    """`values` (row, column) less the means of their runs."""
    return values - pd.DataFrame(values).groupby(start).transform("mean").to_numpy()


def _solved(matrix: Floats, targets: Floats) -> Floats:
    return np.linalg.solve(matrix.T @ matrix + 1e-6 * np.eye(matrix.shape[1]), matrix.T @ targets)


def _sums(sample: Decisions, start: Ints, values: Floats, kept: float) -> Floats:
    """Fading sums (situation, column) of the earlier `values` (decision, column) since `start`."""
    carried = kept * np.roll(start < np.arange(len(start)), -1)
    sums = solve_banded((1, 0), [np.ones(len(start)), -carried], values, check_finite=False)
    earlier = np.zeros((len(sample.situations), values.shape[1]))
    earlier[sample.after[sample.going > 0]] = sums[sample.going > 0]
    return earlier


def _trait(sample: Decisions, start: Ints, target: Floats, matrix: Floats, state: Floats) -> Floats:
    """The posterior mean (situation, 1) of what the episode adds to `target`, given its past.

    The weights are fitted within episodes, where no trait can pass for the effect of the state.
    """
    known = np.isfinite(target)
    within = _within(np.column_stack([target, matrix])[known], start[known])
    weights = _solved(within[:, 1:], within[:, 0])
    surprise = np.where(known, target - matrix @ weights, 0)
    opening = state[start]
    prior = opening @ _solved(opening[known], surprise[known])
    repeats = max(known.sum() - len(np.unique(start[known])), 1)
    noise = ((within[:, 0] - within[:, 1:] @ weights) ** 2).sum() / repeats
    spread = max(((surprise - prior)[known] ** 2).mean() - noise, 1e-3 * noise, 1e-300)
    sums, counts = _sums(
        sample, start, np.column_stack([surprise - prior, known]) * known[:, None], 1
    ).T
    priors = np.r_[prior, np.zeros(len(sums) - len(prior))]
    priors[sample.after[sample.going > 0]] = prior[sample.going > 0]
    return (priors + sums / (counts + noise / spread + 1e-300))[:, None]
