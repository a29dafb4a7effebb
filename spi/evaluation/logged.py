"""The log's own estimate of a policy's gain, which is doubly robust.

    gain = Σ weight·[V(s) − Q(s, a) + (w − 1)·δ],    δ = r + γ·V(s′) − Q(s, a)

The sum is over the logged decisions. w is π/π_b, which is 1 where the policy defers, times the
ratio of the two policies' visits to s. The estimate is right if either Q or w is.

Every episode ends once, if only by the discount. Where the weights say otherwise, the part in δ is
scaled to fit, as in Hájek's estimator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from scipy.special import ndtri, stdtrit

from fdbn.common.arrays import Floats, sums
from fdbn.common.progress import track
from fdbn.learners.regression.expansion import products
from fdbn.policy import Policy, deferred
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.decisions import Decisions
from spi.evaluation import balance
from spi.evaluation.action_values import STAGES, Choice, ValueFit, Values
from spi.evaluation.outcomes import Outcomes
from spi.evaluation.visit_ratio import visit_ratio

# Each fold's policy has seen the others' noise, so their errors are not quite independent.
WIDENING = 1.1
# No side of an interval reaches further than this many times the plain error would.
LOPSIDED = 3
LEAST_FREEDOM = 0.5
# An error is a rare one as far as it passes this many spreads, and all but this many others.
USUAL, OTHERS = 4, 10
# It is added at the weight of this rank. The very heaviest may be one freak row.
HEAVY = 3
# Weights that let fewer episodes end than this have missed the policy, and are not scaled further.
LEAST_ENDINGS = 0.5
# The ratio of visits is shrunk towards 1, which would let a policy pass its caps.
UNSHRUNK = 1.15


@dataclass(frozen=True, eq=False)
class LogEstimate:
    """By decision: the policy's `chances`, Q of the logged action, δ, and the parts of the sum.

    `ratio` compares the visits to the state. `own` is π/π_b for the share that is not deferred.
    `bias` is what a pattern that the models missed may have added.
    """

    sample: Decisions
    chances: Floats
    chance: Floats
    taken: Floats
    lead: Floats
    error: Floats
    ratio: Floats
    visits: Floats
    bias: float = 0.0

    @cached_property
    def own(self) -> Floats:
        return _own_ratio(self.sample, self.chances, self.chance)

    @cached_property
    def w(self) -> Floats:
        return self.ratio * (self.own + deferred(self.chances))

    @cached_property
    def slope(self) -> Floats:
        """What each cluster's terms gain if all values are lower by 1."""
        return sums(self.sample.cluster, self.visits * (self.w - 1) * (1 - self.sample.going))

    @cached_property
    def endings(self) -> float:
        """How often the weights let an episode end, which is 1 if they are right."""
        return max(1 + float(self.slope.sum()), LEAST_ENDINGS)

    @cached_property
    def parts(self) -> Floats:
        """The estimate's terms, summed within each cluster."""
        cluster, endings = self.sample.cluster, self.endings
        lead = sums(cluster, self.sample.weight * self.lead)
        mended = sums(cluster, self.visits * (self.w - 1) * self.error) / endings
        # The endings have their own noise, which goes into the terms but not into their sum.
        noise = (lead - mended.sum() * self.slope) / endings
        return (noise - noise.mean()) + lead.mean() + mended

    @property
    def gain(self) -> float:
        return float(self.parts.sum())

    @property
    def direct(self) -> float:
        """The gain by Q alone."""
        return float(self.sample.weight @ self.lead)

    @property
    def own_visits(self) -> Floats:
        """The policy's visits (decision,)."""
        return self.visits * (1 + UNSHRUNK * (self.ratio - 1)).clip(0)

    @property
    def shares(self) -> Floats:
        """Each action's share (action,) of the policy's decisions."""
        visits = self.own_visits
        deferring = np.bincount(
            self.sample.action, visits * deferred(self.chances), self.chances.shape[1]
        )
        return (visits @ self.chances + deferring) / max(visits.sum(), 1e-300)

    @cached_property
    def clusters(self) -> float:
        """How many equally weighted episodes the policy's choices rest on."""
        mass = np.bincount(self.sample.cluster, self.sample.weight * self.w**2)
        return float(
            (self.sample.weight @ self.w) ** 2
            / max(mass.sum() * self.sample.weight.sum(), 1e-300)
            * len(mass)
        )

    @property
    def spread(self) -> float:
        """The standard error of the gain."""
        return float(self.reach(0.9) / ndtri(0.9))

    def bound(self, confidence: float, side: int = -1) -> float:
        """The gain at which the log's estimate would be just too far off, on one `side`.

        Values that are lower by c make δ higher by c·(1 − γ), and where episodes end that changes
        its spread. So each candidate gain is tested with its own error (as Fieller did for ratios).
        """
        slope, shock = self.slope / self.endings, self._shock(side) / self.endings
        parts = self.parts.copy()
        parts[np.abs(parts - parts.mean()).argmin()] += side * shock
        reach = plain = self.reach(confidence, parts)
        for _ in range(20):
            own = self.reach(confidence, parts - side * reach * slope)
            reach = (reach + min(own, LOPSIDED * plain)) / 2
        return self.gain + side * (reach + shock + max(-side * self.bias, 0))

    def _shock(self, side: int) -> float:
        """What one more of the rarest errors would move the estimate by, towards one `side`.

        Where a few large losses make the mean, a log that is short of them also seems precise. So
        one is added, with one of the heavier weights (as Fay and Feuer 1997 do for rates).
        """
        moved, shock = side * self.visits * (self.w - 1), 0.0
        for action, sign in product(np.unique(self.sample.action), (1, -1)):
            rows = self.sample.action == action
            errors, weights = np.sort(sign * self.error[rows]), (sign * moved[rows]).clip(0)
            rare = errors[-1] - max(USUAL * errors.std(), errors[-OTHERS - 1 :][0])
            shock = max(shock, float(rare * np.sort(weights)[-HEAVY:][0]))
        return shock

    def reach(self, confidence: float, parts: Floats | None = None) -> float:
        """How far the truth may be on one side of the estimate, or of the sum of other `parts`."""
        parts = self.parts if parts is None else parts
        if len(parts) < 2:
            return float(
                self.sample.weight @ np.abs(np.nan_to_num(self.sample.reward)) + abs(parts.sum())
            )
        squares = (parts - parts.mean()) ** 2
        if not squares.any():
            return 0.0
        # A few episodes that carry most of the error, or of the weight, count as few.
        freedom = np.clip(2 / ((squares / squares.sum()) ** 2).sum(), 1, len(parts) - 1)
        freedom = min(freedom, max(self.clusters, LEAST_FREEDOM))
        error = np.sqrt(squares.sum() * len(parts) / (len(parts) - 1))
        return float(WIDENING * stdtrit(freedom, confidence) * error)


def _own_ratio(sample: Decisions, chances: Floats, chance: Floats) -> Floats:
    """The policy's `chances` of the logged actions, over the `chance` that those had."""
    return chances[np.arange(len(sample)), sample.action] / chance


def errors(sample: Decisions, reward: Floats, values: Floats, q: Floats) -> Floats:
    """Q(s, a), V(s) − Q(s, a) and δ by decision, from `values` (situation,) and `q`."""
    taken = q[np.arange(len(sample)), sample.action]
    error = reward + sample.going * values[sample.after] - taken
    known = max(np.isfinite(error).mean(), 1e-9)
    return np.array([taken, values[: len(sample)] - taken, np.nan_to_num(error) / known])


class LogEvaluator:
    """Cross-fitted estimates: each decision is judged by fits that never saw its episode."""

    def __init__(self, beliefs: Beliefs) -> None:
        self.beliefs = beliefs
        self._pattern: Floats | None = None

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.beliefs)

    @cached_property
    def fits(self) -> list[ValueFit]:
        fold = self.beliefs.sample.fold
        parts = track(range(fold.max() + 1), "Fitting the reward")
        return [ValueFit(self.outcomes, fold == k, self.beliefs.rng) for k in parts]

    def values(self, choices: Sequence[Choice], price: Floats | None = None) -> list[Values]:
        """Each fold's values under its own of the `choices`."""
        fits = track(self.fits, "Fitting action values")
        return [fit.run(choice, price) for fit, choice in zip(fits, choices, strict=True)]

    def following(self, policy: Policy) -> Choice:
        """`policy` as a choice that ignores the action values."""
        situations, timed = self.outcomes.sample.situations, self.outcomes.objective.timed

        @lru_cache(STAGES)
        def at(time: int | None) -> Floats:
            # Each step is fitted on the rows of all, which are asked about as if they were its own.
            moved = situations.time if time is None else np.full(len(situations), time)
            return policy.at(replace(situations, time=moved))

        return lambda time, _: at(time if timed and policy.clock else None)

    def check(self, policy: Policy) -> LogEstimate:
        """The estimate for a policy that is the same in all folds."""
        return self.estimate(self.values([self.following(policy)] * len(self.fits)))

    def estimate(self, folds: Sequence[Values]) -> LogEstimate:
        outcomes, sample = self.outcomes, self.outcomes.sample
        n = len(sample)
        chances, parts = np.empty((n, outcomes.done.shape[1])), np.empty((5, n))
        for fold in track(folds, "Checking against the log"):
            own = fold.chances[:n]
            moved = _own_ratio(sample, own, outcomes.chance) + deferred(own) - 1
            flow: tuple[Floats, Floats] = np.ones(n), sample.weight
            if sample.going.any():
                terms = products(
                    outcomes.features, outcomes.expansion.smooth(fold.surfaces[-1].terms)
                )
                flow = visit_ratio(sample, outcomes.objective, terms, moved)
            judged = errors(sample, sample.reward, outcomes.values(fold.chances, fold.q), fold.q)
            chances[fold.held], parts[:, fold.held] = (
                own[fold.held],
                np.vstack([judged, *flow])[:, fold.held],
            )
        taken, lead, error, ratio, visits = parts
        found = LogEstimate(sample, chances, outcomes.chance, taken, lead, error, ratio, visits)
        if self._pattern is None:
            guess = balance.guessed(sample, error, self.beliefs.rng)
            self._pattern = balance.scaled_up(balance.foretold(sample, guess, error), error)
        moved = found.visits * (found.w - found.ratio)
        patterns = self._pattern, balance.REMAINING * outcomes.pattern
        return replace(found, bias=sum(balance.bias(sample, own, moved) for own in patterns))
