"""The reward and the chance of termination, each as a sum of small tables.

The regression's columns are the action, then the slots: column c + 1 is slot c. A last one says
whether the step ended the episode. Without it, an outcome that is paid once at the end would pass
for a wage, and a longer episode would seem to earn more.
"""

from collections.abc import Iterable

import numpy as np

from fdbn.assumptions.finding import Finding
from fdbn.assumptions.late_rewards import delayed, without_extremes
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.learners.rewards.gaps import hidden_at_endings
from fdbn.learners.rewards.regression import Fit, Sample, Scope
from fdbn.learners.rewards.search import MAX_CELLS, TableSearch
from fdbn.log import Log
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, MISSING, Space

# The tables are chosen on at most this many distinct rows, and fitted to at most that many rows.
SEARCH_ROWS = 50_000
FIT_ROWS = 500_000
ENOUGH_ROWS = 200


class RewardLearner:
    """Learns from the rows given to `update`. Whatever `given` already says is not learned."""

    def __init__(
        self, space: Space, actions: tuple[str, ...], given: Rewards | None = None
    ) -> None:
        self.space, self.actions, self.given = space, actions, given
        self._sizes = (len(actions), *space.sizes, *space.sizes, 2)
        self._ending = len(self._sizes) - 1
        self._logs: list[Log] = []
        self._reward: Fit | None = None
        self._plain: Fit | None = None
        self._end: Fit | None = None
        self._fitted = 0

    def update(self, log: Log) -> None:
        self._logs.append(log)

    def mean(self) -> Rewards:
        return self._rewards(None)

    def draw(self, rng: np.random.Generator) -> Rewards:
        return self._rewards(rng)

    def causes(self) -> list[list[str]]:
        """The columns of each table that was given, or that the data show."""
        terms = self.mean().terms
        if self._plain:
            terms = tuple(map(self._term, self._plain.scopes, self._plain.tables(None)))
        named = dict.fromkeys(tuple(term.columns(self.space)) for term in terms)
        return [list(names) for names in named if names]

    def check(self, log: Log) -> list[Finding]:
        """A finding, as in `fdbn.assumptions`, if learned rewards depend on the step before."""
        found = self._late(log)
        if not found:
            return []
        # One wild reward shifts the fit for all others like it, so the finding must hold without.
        tame = without_extremes(log, self.mean())
        again = RewardLearner(self.space, self.actions, self.given)
        again.update(tame)
        return found if again._late(tame) else []

    def _late(self, log: Log) -> list[Finding]:
        rewards = self.mean()
        return delayed(log, rewards) if self._reward and not self._reward.exact else []

    def _rewards(self, rng: np.random.Generator | None) -> Rewards:
        if self._fitted < len(self._logs):
            self._refit()
        terms, ends = (self.given.terms, self.given.ends) if self.given else ((), ())
        tables = self._reward.tables(rng) if self._reward else []
        chance: Floats = np.zeros(1)
        if self._end:
            chance = self._chance(self._end.scopes, self._end.tables(rng))
            ends = (*ends, self._term(self._causes, chance))
        if self._reward:
            pairs = zip(self._reward.scopes, tables, strict=True)
            terms = tuple(self._expected(scope, table, chance) for scope, table in pairs)
        return Rewards(terms, ends)

    def _refit(self) -> None:
        self._fitted = len(self._logs)
        actions, slots, reward, first, ended = (
            np.concatenate([getattr(log, name) for log in self._logs])
            for name in ("action", "slots", "reward", "first", "terminated")
        )
        rows = _thinned(len(actions), FIT_ROWS)
        codes = np.column_stack([actions[rows].astype(CODE), slots[rows]])
        reward, ended = reward[rows], ended[rows]
        open_ = self._left_open(codes)
        # Where the log does not say how episodes ended, the next value would hide those rows.
        hidden = hidden_at_endings(codes[:, 1:], first[rows], ended)
        codes[:, 1 + len(self.space) + np.flatnonzero(hidden)] = 0
        paid = ~np.isnan(reward)
        if ended[open_].any():
            self._end = self._fit(codes[open_], ended[open_].astype(float), self._end, joined=True)
        if self.given is None and paid.any():
            self._reward = self._fit_reward(codes[paid], reward[paid], ended[paid])

    def _fit_reward(self, codes: Ints, reward: Floats, ended: Bools) -> Fit:
        """Tables over the transition and, unless those explain everything, over its ending too."""
        fit = self._plain = self._fit(codes, reward, self._plain, joined=False)
        likely: list[Scope] = [(column,) for column in range(1 + len(self.space))]
        if not fit.exact and ended.any() and not ended.all():
            codes = np.column_stack([codes, ended.astype(CODE)])
            fit = self._fit(codes, reward, fit, joined=False)
            likely += [(self._ending,), (0, self._ending)]
        if fit.exact:
            return fit
        # Noise may hide an action's cost, a variable's worth or an outcome. The draws must allow
        # for them all the same.
        lacking = [scope for scope in likely if scope not in fit.scopes]
        return self._fit_scopes(codes, reward, (*fit.scopes, *lacking), fit.ratio)

    def _left_open(self, codes: Ints) -> Bools:
        """The rows that the given tables cannot end. If the log ends some, it has another cause."""
        if self.given is None:
            return np.ones(len(codes), dtype=bool)
        slots = codes[:, 1:]
        used = [slot for end in self.given.ends for slot in end.slots]
        whole = (slots[:, used] != MISSING).all(axis=1)
        return whole & (self.given.survival(self.space, slots.clip(0), codes[:, 0]) == 1)

    def _fit(self, codes: Ints, target: Floats, last: Fit | None, joined: bool) -> Fit:
        """Search for the tables, unless those of the `last` fit still explain everything."""
        if last and last.exact:
            fit = self._fit_scopes(codes, target, last.scopes, last.ratio)
            # Few rows are fitted exactly by wrong tables too, so search again as they double.
            if fit.exact and int(np.log2(fit.sample.total)) == int(np.log2(last.sample.total)):
                return fit

        def allowed(scopes: Iterable[Scope]) -> bool:
            tied = [self._averaged(scope) for scope in scopes if self._ending in scope]
            merged = [_union(scopes)] if joined else tied
            return all(sample.size(scope) <= MAX_CELLS for scope in merged)

        rows = _usable(codes, range(codes.shape[1]))
        sample = Sample.of(_filled(codes[rows]), self._sizes[: codes.shape[1]], target[rows])
        if len(sample.count) > SEARCH_ROWS:
            sample = sample.take(_thinned(len(sample.count), SEARCH_ROWS))
        found = TableSearch(sample, allowed).run(last.scopes if last and not last.exact else ((),))
        if sample.total == len(codes):
            return found
        return self._fit_scopes(codes, target, found.scopes, found.ratio)

    def _fit_scopes(
        self, codes: Ints, target: Floats, scopes: tuple[Scope, ...], ratio: float
    ) -> Fit:
        columns = list(_union(scopes))
        rows = _usable(codes, columns)
        # Blanking the other columns lets equal rows merge.
        kept = np.zeros_like(codes[rows])
        kept[:, columns] = _filled(codes[rows][:, columns])
        return Fit(Sample.of(kept, self._sizes[: codes.shape[1]], target[rows]), scopes, ratio)

    def _term(self, scope: Scope, table: Floats) -> Term:
        slots = tuple(column - 1 for column in scope if column)
        return Term(slots, table.reshape(-1, self.space.count(slots)))

    @property
    def _causes(self) -> Scope:
        """The columns that the learned chance of ending depends on."""
        return _union(self._end.scopes) if self._end else ()

    def _chance(self, scopes: tuple[Scope, ...], tables: list[Floats]) -> Floats:
        """The sum of the tables as one table of probabilities."""
        union = _union(scopes)
        total = np.zeros([self._sizes[column] for column in union])
        for scope, table in zip(scopes, tables, strict=True):
            total += self._spread(table, scope, union)
        return total.clip(0, 1)

    def _expected(self, scope: Scope, table: Floats, chance: Floats) -> Term:
        """A reward table as a term. One over the ending is averaged by the `chance` of that."""
        if self._ending not in scope:
            return self._term(scope, table)
        union = self._averaged(scope)
        going, ending = (self._spread(half, scope[:-1], union) for half in table.reshape(-1, 2).T)
        chance = self._spread(chance, self._causes, union)
        return self._term(union, going + chance * (ending - going))

    def _averaged(self, scope: Scope) -> Scope:
        """The columns of a table over `scope`, once the ending gives way to its causes."""
        return _union([scope[:-1], self._causes])

    def _spread(self, table: Floats, scope: Scope, union: Scope) -> Floats:
        return table.reshape([self._sizes[c] if c in scope else 1 for c in union])


def _union(scopes: Iterable[Scope]) -> Scope:
    return tuple(sorted({column for scope in scopes for column in scope}))


def _thinned(rows: int, most: int) -> Ints:
    """At most `most` of the rows, always the same ones."""
    return (
        np.arange(rows)
        if rows <= most
        else np.random.default_rng(0).choice(rows, most, replace=False)
    )


def _usable(codes: Ints, columns: Iterable[int]) -> Bools:
    """The rows that are whole in `columns` or, if those are too few, all rows."""
    whole = (codes[:, list(columns)] != MISSING).all(axis=1)
    return whole | (whole.sum() < min(ENOUGH_ROWS, len(codes) / 2))


def _filled(codes: Ints) -> Ints:
    """Empty cells take their column's most common value, and their error counts as noise."""
    if not (codes == MISSING).any():
        return codes
    modes = [np.bincount(column[column != MISSING], minlength=1).argmax() for column in codes.T]
    return np.where(codes == MISSING, np.array(modes, dtype=CODE), codes)
