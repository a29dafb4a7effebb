"""One step ahead for every action, in time that does not grow with the number of states.

Q(s,a) = E[r] + γ·P(going on)·Σ_k w_k·E[φ_k(s′) | going on]. This is exact while the next variables
are independent. Same-slice arcs and termination tie them, and their marginals then stand in for
the joint distribution. That can cost a policy some value, but the rollouts that judge it are exact.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.model import Model
from fdbn.operators.factors import ancestry
from fdbn.operators.sampling import Tables
from fdbn.rewards import Rewards
from spi.approximate.basis import DEGREE, ONES, Basis, Sums
from spi.approximate.marginal_averages import BRANCHES, Tie, Ties

BATCH_CELLS = 2**21


def _joint(marginals: Sequence[Floats], states: int) -> Floats:
    return reduce(
        lambda a, b: (a[:, None] * b).reshape(-1, states), marginals, np.ones((1, states))
    )


def _weighed(table: Floats, marginals: Sequence[Floats], tilt: bool) -> Floats:
    """The table's mean (1, state) and, with `tilt`, the marginals after weighing by the table."""
    states, cut = marginals[0].shape[1], len(marginals) // 2
    groups = marginals[:cut], marginals[cut:]
    left, right = (_joint(group, states) for group in groups)
    cells = table.reshape(len(table), len(left), len(right))

    def across(cells: Floats, half: Floats) -> Floats:
        return cells[0] @ half if len(cells) == 1 else np.einsum("suw,ws->us", cells, half)

    halves = [left * across(cells, right)]
    rows = [halves[0].sum(axis=0, keepdims=True)]
    if tilt:
        halves.append(right * across(cells.transpose(0, 2, 1), left))
        for half, group in zip(halves, groups, strict=True):
            joint = (half / np.maximum(rows[0], 1e-300)).reshape(*map(len, group), states)
            axes = set(range(len(group)))
            rows += [joint.sum(axis=tuple(axes - {axis})) for axis in range(len(group))]
    return np.concatenate(rows)


class Products:
    """For each action, some products of a sheet's `rows` (action, product, DEGREE).

    Most actions leave most products alone, so each is held as a usual one plus a few changes.
    """

    def __init__(self, rows: Ints) -> None:
        self._actions, self._count = rows.shape[:2]
        usual = np.sort(rows, axis=0)[self._actions // 2]
        changed = (rows != usual).any(axis=2)
        shared = 2 * changed.sum(axis=0) < self._actions - 1
        common = np.flatnonzero(shared)
        action, own = np.nonzero(changed | ~shared)
        undoing, undone = np.nonzero(changed & shared)
        # The usual products belong to one more action, which stands for all.
        self._action = np.concatenate([np.full(len(common), self._actions), action, undoing])
        self._product = np.concatenate([common, own, undone])
        self._sign = np.repeat([1.0, -1.0], [len(common) + len(own), len(undone)])
        self._rows = np.concatenate([usual[common], rows[action, own], usual[undone]])

    def summed(self, sheet: Floats, weights: Floats | None = None) -> Floats:
        """Each action's sum (action, state), with `weights` (product,)."""
        signed = self._sign if weights is None else self._sign * weights[self._product]
        parts = Sums(self._actions + 1, self._action, signed, self._rows)(sheet)
        return parts[:-1] + parts[-1]

    def mixed(self, sheet: Floats, weights: Floats) -> Floats:
        """Each product (product, state), summed over actions with `weights` (action, state)."""
        scales = np.ascontiguousarray(np.vstack([weights, weights.sum(axis=0)]))
        return Sums(self._count, self._product, self._sign, self._rows)(sheet, scales, self._action)


class Lookahead:
    """Computes a *sheet* (row, state) of marginals, rewards and chances of going on.

    Actions share the rows that they have in common. `values` (action, value) finds the marginals.
    """

    def __init__(self, model: Model, rewards: Rewards) -> None:
        self.space, n = model.space, len(model.space)
        self._variables = n
        self._plain: list[tuple[Sequence[int], Floats]] = []
        self._ties: list[Tie] = []
        self._weighings: list[tuple[slice, Sequence[int], Floats, list[slice]]] = []
        self._places: dict[Hashable, int] = {}
        self._height = self._widest = 0
        self._plain_rows: list[int] = []
        values, paid = [], []
        going: list[list[int]] = []
        wide = {t: self.space.count(s for s in t.slots if s >= n) > BRANCHES for t in rewards.terms}
        for action, cpds in enumerate(model.cpds):
            firsts: dict[int, int] = {}
            for cpd in ancestry(cpds, range(n)):
                firsts[n + cpd.variable] = self._add(cpd, cpd.parents, cpd.table, firsts)
            for term in rewards.terms:
                key, table = (term, action % len(term.table)), term.of(action)[:, None]
                paid.append(self._add(key, term.slots, table, firsts, weighed=int(wide[term])))
            going.append([])
            for end in rewards.ends:
                later = [slot for slot in end.slots if slot >= n]
                rows = np.cumsum([1, *self.space.shape(later)]).tolist()
                table = 1 - end.of(action)[:, None]
                key = (end, action % len(end.table))
                row = self._add(key, end.slots, table, firsts, weighed=rows[-1] * bool(later))
                going[-1].append(row)
                firsts |= {slot: row + shift for slot, shift in zip(later, rows, strict=False)}
            own = (
                firsts[n + x] + v for x, size in enumerate(self.space.sizes) for v in range(size)
            )
            values.append([*own, ONES])
        self.values, self._going = np.array(values), np.array(going, dtype=np.int64)
        self._tables = Tables(self.space.sizes, self._plain)
        self._tied = Ties(self.space, self._ties)
        products = np.full((len(paid), DEGREE), ONES)
        products[:, 0] = paid
        self.rewards = Products(products.reshape(len(values), -1, DEGREE)).summed

    def _add(
        self, key: Hashable, slots: Sequence[int], table: Floats, firsts: dict[int, int],
        weighed: int = 0,
    ) -> int:  # fmt: skip
        """The first of the rows that a table (row, column) gives, from the marginals at `firsts`.

        There is one per column, unless `weighed` asks for that many from `_weighed`.
        """
        now = slots[: bisect_left(slots, self._variables)]
        later = slots[len(now) :]
        peers = [firsts[slot] for slot in later]
        key = (key, weighed, *peers)
        if key not in self._places:
            self._places[key] = first = self._height
            self._height += weighed or table.shape[1]
            if weighed:
                sizes = self.space.shape(later)
                inputs = [slice(row, row + size) for row, size in zip(peers, sizes, strict=True)]
                cells = table.reshape(self.space.count(now), -1)
                self._weighings.append((slice(first, self._height), now, cells, inputs))
                self._widest = max(self._widest, cells.shape[1])
            elif later:
                self._ties.append(Tie(slots, table, first, peers))
            else:
                self._plain.append((now, table))
                self._plain_rows += range(first, self._height)
        return self._places[key]

    def sheets(self, states: Ints, extra: int = 0) -> Iterator[tuple[slice, Floats]]:
        """Batches of `states` and their sheets, small enough to leave room for `extra` rows."""
        size = max(BATCH_CELLS // (self._height + self._widest + extra + 1), 16)
        for start in range(0, len(states), size):
            batch = states[start : start + size]
            sheet = np.empty((self._height + 1, len(batch)))
            sheet[self._plain_rows], sheet[ONES] = self._tables.at(batch.T), 1
            self._tied.fill(batch, sheet)
            for rows, now, cells, inputs in self._weighings:
                table = cells[self.space.rows(now, batch)] if now else cells
                marginals = [sheet[place] for place in inputs]
                sheet[rows] = _weighed(table, marginals, tilt=rows.stop > rows.start + 1)
            yield slice(start, start + size), sheet

    def going_on(self, sheet: Floats) -> Floats:
        """The chance (action, state) that the process does not end."""
        return sheet[self._going].prod(axis=1)

    def next_features(self, basis: Basis) -> "Products":
        """The expected features of the next state."""
        return Products(self.values[:, basis.products])


@dataclass(frozen=True, eq=False)
class ActionValues:
    """Q in a `model`, one step ahead of the value function V = `weights` · `basis`."""

    model: Model
    rewards: Rewards
    discount: float
    basis: Basis
    weights: Floats

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.basis),) or self.basis.space != self.model.space:
            raise ValueError("expected one weight per feature of the model's variables")

    @cached_property
    def _parts(self) -> tuple[Lookahead, Products]:
        lookahead = Lookahead(self.model, self.rewards)
        return lookahead, lookahead.next_features(self.basis)

    def __call__(self, states: Ints) -> Floats:
        """Q (state, action)."""
        lookahead, ahead = self._parts
        q = np.empty((len(states), len(self.model.actions)))
        for part, sheet in lookahead.sheets(states, len(self.model.actions)):
            later = lookahead.going_on(sheet) * ahead.summed(sheet, self.discount * self.weights)
            q[part] = (lookahead.rewards(sheet) + later).T
        return q
