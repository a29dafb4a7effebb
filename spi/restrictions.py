"""The user's own limits on a policy: `--never` and `--at-most`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.settings import number
from fdbn.conditions import Condition
from fdbn.conditions.clauses import ALWAYS, Clause, Junction, Tree, joined
from fdbn.errors import InputError, blaming, listing
from fdbn.log import Clock, Log
from fdbn.policy import AS_TODAY, Policy, SituatedPolicy, deferred
from fdbn.rules import Rule
from fdbn.situations import Situations
from fdbn.space import MISSING, Variable

_CLASH = "The limits cannot all hold"
# The standard errors by which a logged share may pass its cap by chance.
NOISE = 2.5


@dataclass(frozen=True, eq=False)
class Limits:
    """Each of `never` forbids its action under its condition. It is false if there are no limits.

    `shares` (action,) caps each action's share of all decisions, and is 1 where there is no cap.
    """

    actions: tuple[str, ...]
    never: tuple[Rule, ...]
    shares: Floats

    @classmethod
    def of(cls, never: Any, at_most: Any, log: Log) -> "Limits":
        """From "drug WHEN egfr < 30" or a list of such, and {"call": 0.1} or "call=0.1"."""
        shares = np.ones(len(log.actions))
        pairs = at_most.items() if isinstance(at_most, Mapping) else _pairs(at_most)
        for action, share in pairs:
            with blaming("In at_most"):
                code = Variable("action", log.actions).code(action)
                shares[code] = min(shares[code], number(f"The share of {action}", share, most=1))
        bans = tuple(_ban(text, log) for text in _texts(never, "never", "drug WHEN egfr < 30"))
        limits = cls(log.actions, bans, shares)
        if limits:
            limits._check(log)
        return limits

    def __bool__(self) -> bool:
        return bool(self.never) or bool((self.shares < 1).any())

    @property
    def clock(self) -> Clock | None:
        return next((when.clock for when, _ in self.never if when.clock), None)

    def depends_on(self) -> tuple[int, ...]:
        return tuple(sorted({x for when, _ in self.never for x in when.depends_on()}))

    def forbidden(self, situations: Situations) -> Bools:
        """(row, action). A condition that an empty cell leaves open counts as holding."""
        forbidden = np.zeros((len(situations), len(self.actions)), dtype=bool)
        for when, action in self.never:
            forbidden[:, self.actions.index(action)] |= when.may_hold(situations)
        return forbidden

    def broken(self, situations: Situations, chances: Floats, cluster: Ints) -> bool:
        """Whether taking `chances` (row, action) in `situations` breaks a limit.

        A cap may be passed by what is noise between the `cluster`s (row,), up to a tenth of it.
        """
        mean = chances.mean(axis=0)
        parts = np.array([np.bincount(cluster, x) for x in (chances - mean).T])
        noise = NOISE * np.linalg.norm(parts, axis=1) / len(chances)
        over = mean > self.shares + np.minimum(noise, self.shares / 10) + 1e-9
        return bool(over.any() or (chances * self.forbidden(situations)).any())

    def guarded(self, rules: Iterable[Rule]) -> list[Rule]:
        """`rules`, none of which now takes a forbidden action, or defers under a ban."""
        guarded = []
        for when, action in rules:
            bans = [ban for ban, banned in self.never if action in (banned, AS_TODAY)]
            if all(ban.text for ban in bans):
                guarded.append((reduce(Condition.unless, bans, when), action))
        return guarded

    def fallback(self, ranked: Sequence[str]) -> list[Rule]:
        """Rules that take one of the `ranked` actions wherever a ban may hold.

        Today's practice might break the ban, so it must not decide there.
        """
        free = [action for action in ranked if action not in {a for _, a in self.never}]
        rules = []
        for action in free[:1] or ranked:
            if bans := [ban for ban, banned in self.never if banned != action]:
                trees = dict.fromkeys(_possibly(ban.tree) for ban in bans)
                tree = ALWAYS if ALWAYS in trees else joined("OR", trees)
                rules.append((Condition.of(tree, bans[0].space, self.clock), action))
        return self.guarded(rules)

    def sentences(self) -> list[str]:
        bans = [f"Never {a} when {when}." if when.text else f"Never {a}." for when, a in self.never]
        caps = zip(self.actions, self.shares, strict=True)
        return bans + [f"At most {100 * s:g}% of decisions are {a}." for a, s in caps if s < 1]

    def _check(self, log: Log) -> None:
        allowed = ~self.forbidden(Situations(log.state, log.values, log.step))
        for row in np.flatnonzero(~allowed.any(axis=1))[:1]:
            state = log.take([row]).frame().iloc[0].fillna("empty")  # type: ignore[arg-type]
            cells = [f"{log.space.names[x]}={state[log.space.names[x]]}" for x in self.depends_on()]
            raise InputError(
                f"{_CLASH}: they forbid every action in {(~allowed.any(axis=1)).sum():,} of the "
                f"logged states{f', such as {listing(cells)}' if cells else ''}. Allow one there."
            )
        # Decisions for which some action has no cap never run out of room.
        tight = allowed[~allowed[:, self.shares >= 1].any(axis=1)]
        kinds, counts = np.unique(tight, axis=0, return_counts=True)
        short = _overfull(kinds, counts / len(log), self.shares)
        if short.any():
            names = listing(np.array(self.actions)[short])
            need = (~allowed[:, ~short].any(axis=1)).mean()
            raise InputError(
                f"{_CLASH}: nothing but {names} is allowed in {100 * need:.3g}% of the logged "
                f"decisions, and at most {100 * self.shares[short].sum():.3g}% may be. Raise a cap."
            )


@dataclass(frozen=True, eq=False, repr=False)
class Guarded(SituatedPolicy):
    """`inner`, which under a ban never defers: the commonest allowed action by `uses` steps in."""

    inner: Policy
    limits: Limits
    uses: Floats

    def __post_init__(self) -> None:
        inner, clock = self.inner, self.inner.clock or self.limits.clock
        vars(self).update(space=inner.space, actions=inner.actions, clock=clock)
        vars(self).update(horizon=getattr(inner, "horizon", None))

    def __repr__(self) -> str:
        return repr(self.inner)

    @property
    def defers(self) -> bool:
        return self.inner.defers

    def covers(self, states: Ints) -> Bools:
        return self.inner.covers(states)

    def depends_on(self) -> tuple[int, ...]:
        return tuple(sorted({*self.inner.depends_on(), *self.limits.depends_on()}))

    def decide(self, situations: Situations) -> Floats:
        forbidden = self.limits.forbidden(situations)
        chances = self.inner.at(situations) * ~forbidden
        rows = np.flatnonzero(forbidden.any(axis=1) & ~forbidden.all(axis=1))
        fallback = np.where(forbidden[rows], -1, self.uses).argmax(axis=1)
        chances[rows, fallback] += deferred(chances[rows])
        return chances


def _possibly(tree: Tree) -> Tree:
    """The clauses that are true where `tree` is true or unknown."""
    if isinstance(tree, Junction):
        return joined(tree.operator, map(_possibly, tree.parts))
    gaps = [Clause(name, "IS NULL") for name in tree.names if "NULL" not in tree.operator]
    return joined("OR", [tree, *gaps])


def _overfull(allowed: Bools, need: Floats, shares: Floats) -> Bools:
    """Actions whose `shares` cannot take the decisions (kind,) that have no other, if any.

    This is Hall's condition. Its linear program has a solution in whole numbers.
    """
    from scipy.optimize import linprog
    from scipy.sparse import eye_array, hstack

    if not len(need):
        return np.zeros(len(shares), dtype=bool)
    kinds, actions = np.nonzero(allowed)
    # A kind counts only if all of its actions are in the set.
    within = hstack([eye_array(len(need)).tocsr()[kinds], -eye_array(len(shares)).tocsr()[actions]])
    best = linprog(np.r_[-need, shares], within, np.zeros(len(kinds)), bounds=(0, 1))
    return (best.x[len(need) :] > 0.5) & (best.fun < -1e-9)


def _texts(given: Any, name: str, example: str) -> list[str]:
    texts = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(np.isscalar(text) for text in texts):
        raise InputError(f"{name} is {given!r}. Give a list such as [{example!r}].")
    return [str(text).strip() for text in texts]


def _pairs(at_most: Any) -> Iterable[tuple[str, float]]:
    for text in _texts(at_most, "at_most", "call=0.1"):
        match = re.fullmatch(r"(.+)=\s*(\d+\.?\d*|\.\d+)\s*(%?)", text)
        if match is None:
            raise InputError(f"Cannot read the cap {text!r}. Write it as call=0.1 or call=10%.")
        yield match[1], float(match[2]) / (100 if match[3] else 1)


def _ban(text: str, log: Log) -> Rule:
    known = Variable("action", log.actions)
    # An action's own name may have the word in it, so each place is tried.
    cuts = [(text[: m.start()], text[m.end() :]) for m in re.finditer(r"(?i)\s+when\b", text)]
    readings = [
        (name, when)
        for action, when in [(text, None), *reversed(cuts)]
        for name in (action, action.strip("'\""))
    ]
    action, when = next((r for r in readings if known.find(r[0]) != MISSING), readings[-1])
    with blaming(f"In the limit {text!r} (an action, then WHEN and a condition)"):
        label = log.actions[known.code(action)]
        if when is not None and not when.strip():
            raise InputError("No condition follows WHEN.")
    return Condition.parse((when or "").strip(), log.space, log.clock), label
