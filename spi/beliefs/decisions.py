"""The logged decisions as a sample of today's practice, each weighted by its share of the value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints, sums
from fdbn.log import Log
from fdbn.rewards import Rewards
from fdbn.situations import Situations
from fdbn.space import MISSING
from spi.objective import Objective

# With fewer episodes, errors are taken over this many stretches of the log.
FEW_EPISODES, STRETCHES = 8, 30
# Past this many rows times columns, a sample of the episodes stands for the log.
CELLS = 2_000_000
LEAST_CHANCE = 1e-3
FOLDS, FOLDS_WHEN_LARGE, LARGE = 5, 3, 30_000


@dataclass(frozen=True, eq=False)
class Decisions:
    """`situations` has one row for each decision, then the states at which a record broke off.

    By decision: `after` is the row of what followed, and `going` the discounted chance that it
    counts. `weight` is the discounted visits that the row stands for. Rows of one `cluster` may
    depend on each other. `reward` is NaN where unknown, and is less `offset`, which no policy can
    change. The first `real` decisions are the log's, and any others stand in for later steps.
    """

    situations: Situations
    action: Ints
    reward: Floats
    after: Ints
    going: Floats
    weight: Floats
    cluster: Ints
    propensity: Floats | None
    offset: float
    real: int

    @classmethod
    def of(cls, log: Log, objective: Objective, tables: Rewards | None) -> "Decisions":
        cluster = log.first.cumsum() - 1
        if log.episodes < FEW_EPISODES:
            cluster = np.arange(len(log)) * min(STRETCHES, len(log)) // len(log)
        rows, time = _timed(log, objective)
        if (share := CELLS / (len(rows) * len(log.space))) < 1:
            rows, time = (x[_sampled(cluster, share)[rows]] for x in (rows, time))
        part, cluster = log.take(rows), np.unique(cluster[rows], return_inverse=True)[1]
        reward, lasts = _outcomes(part, tables)
        ends, real = lasts < 1, len(np.unique(rows))
        if objective.horizon:
            time = time if objective.timed else part.age
            counted = (time < objective.horizon) | (log.episodes < FEW_EPISODES)
            time = time % objective.horizon
            early = time < objective.horizon - 1
            lasts, ends = lasts * early, ends & early
            first = part.first & (np.arange(len(rows)) < real)
            weight = _up_to_deadline(time, objective.factor * lasts, first, counted)
        else:
            weight = _for_ever(part, objective)
        linked = np.roll(part.follows, -1) & (np.roll(time, -1) == time + 1)
        tails = np.flatnonzero((lasts > 0) & ~linked)
        after = np.arange(len(part)) + linked
        after[tails] = len(part) + np.arange(len(tails))
        broken = part.take(tails)
        situations = Situations.joined(
            [
                Situations(part.state, part.values, time),
                Situations(broken.next_state, broken.next_values, time[tails] + 1),
            ]
        )
        offset = 0.0 if ends.any() or np.isnan(reward).all() else float(np.nanmean(reward))
        going = objective.factor * lasts
        known = part.propensity is not None and np.isnan(part.propensity).mean() < 0.1
        propensity = part.propensity if known else None
        outcomes = part.action, reward - offset, after, going
        return cls(situations, *outcomes, weight, cluster, propensity, offset, real)

    def __len__(self) -> int:
        return len(self.action)

    @cached_property
    def before(self) -> Situations:
        """The situations in which the decisions were taken."""
        return self.situations.take(slice(len(self)))

    @cached_property
    def ranks(self) -> Floats:
        """The situations' values as ranks, and -1 where empty."""
        return pd.DataFrame(self.situations.values).rank().fillna(-1).to_numpy(np.float32)

    @cached_property
    def fold(self) -> Ints:
        """Each row's part for cross-fitting. Neighbouring clusters go to different ones."""
        return self.cluster % (FOLDS if len(self) < LARGE else FOLDS_WHEN_LARGE)

    @property
    def value(self) -> float:
        """What today's practice earns."""
        known = ~np.isnan(self.reward) & (self.weight > 0)
        mean = np.average(self.reward[known], weights=self.weight[known]) if known.any() else 0
        return float((mean + self.offset) * self.weight.sum())

    def crowding(self, scores: Floats) -> float:
        """How many times the variance of a sum of `scores` (decision,) grows within clusters.

        The excess that chance could give is not counted.
        """
        totals = sums(self.cluster, scores - scores.mean()) ** 2
        ratio = totals.sum() / max(len(scores) * scores.var(), 1e-300)
        return (
            float(ratio)
            if ratio > 1.25 + 4 * totals.std() / max(totals.sum(), 1e-300) * len(totals) ** 0.5
            else 1.0
        )

    @cached_property
    def leaning(self) -> Floats:
        """Whether each decision took the commonest action, less how often that is."""
        usual = self.action == np.bincount(self.action).argmax()
        return usual - usual.mean()

    def apart(self) -> tuple["Decisions", Ints]:
        """The same with a row of its own for each next state, and the rows that all came from."""
        rows = np.r_[: len(self), self.after]
        after = len(self) + np.arange(len(self))
        return replace(self, situations=self.situations.take(rows), after=after), rows

    def chance(self, today: Floats) -> Floats:
        """The chance (decision,) that the logged action had: as logged, or else by `today`."""
        chance = np.maximum(today[np.arange(len(self)), self.action], LEAST_CHANCE)
        logged = self.propensity
        return chance if logged is None else np.where(np.isnan(logged), chance, logged)

    def today(self, chances: Floats) -> Floats:
        """What was done (situation, action): the logged action, and else today's `chances`."""
        done = chances.copy()
        done[: len(self)] = self.action[:, None] == np.arange(chances.shape[1])
        return done


def _sampled(cluster: Ints, share: float) -> Bools:
    """The rows of a share of the clusters or, where those are few, the start of each."""
    if cluster[-1] * share > 10 * STRETCHES:
        return (np.random.default_rng(0).random(cluster[-1] + 1) < share)[cluster]
    sizes = np.bincount(cluster)
    return np.arange(len(cluster)) - (sizes.cumsum() - sizes)[cluster] < share * sizes[cluster]


def _timed(log: Log, objective: Objective) -> tuple[Ints, Ints]:
    """Rows and their times. If the log stops short of the deadline, its late rows come again."""
    rows, time = np.arange(len(log)), log.step
    if not objective.timed:
        return rows, time
    late = np.flatnonzero(time >= (time.max() + 1) // 2)
    span = int(np.ptp(time[late])) + 1
    shifts = np.arange(span, (objective.horizon or 0) - time[late].min(), span)
    if not len(shifts) or log.terminated[time == time.max()].all():
        return rows, time
    later = (time[late] + shifts[:, None]).ravel()
    kept = later < (objective.horizon or 0)
    return np.r_[rows, np.tile(late, len(shifts))[kept]], np.r_[time, later[kept]]


def _outcomes(log: Log, tables: Rewards | None) -> tuple[Floats, Floats]:
    """Each row's reward, and the chance that something follows. Given tables overrule the log."""
    lasts = 1.0 - log.terminated
    if tables is None:
        return log.reward, lasts
    used = [slot for term in (*tables.terms, *tables.ends) for slot in term.slots]
    whole, slots = (log.slots[:, used] != MISSING).all(axis=1), log.slots.clip(0)
    if not log.terminated.any():
        lasts = np.where(whole, tables.survival(log.space, slots, log.action), 1)
    return np.where(whole, tables.paid(log.space, slots, log.action), np.nan), lasts


def _up_to_deadline(time: Ints, going: Floats, first: Bools, counted: Bools) -> Floats:
    """The rows of each time share the visits that get there, those of cut-off episodes too."""
    rows = np.maximum(np.bincount(time, counted), 1)
    rates = np.bincount(time, going * counted) / rows
    mass = np.bincount(time, first) / first.sum()
    for step in range(1, len(mass)):
        mass[step] += mass[step - 1] * rates[step - 1]
    return (mass / rows)[time] * counted


def _for_ever(log: Log, objective: Objective) -> Floats:
    age = log.age
    if log.episodes == 1:  # every state is a start, so every row is as good as any other
        return np.full(len(log), objective.lifetime(log.terminated) / len(log))
    weight = objective.factor ** age.astype(float) / log.episodes
    cut = np.roll(log.first, -1) & ~log.terminated
    if cut.any():
        # The steps after a cut-off were never logged. The late steps stand in for them.
        late = age >= (np.median(age[cut]) + 1) // 2
        rest = objective.factor * weight[cut].sum() * objective.lifetime(log.terminated[late])
        weight[late] += rest / late.sum()
    return weight
