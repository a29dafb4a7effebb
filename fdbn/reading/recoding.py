"""Logs, policies and rewards that are already coded, moved to a space with more values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import InputError, listing
from fdbn.labels import label_order
from fdbn.log import Log
from fdbn.policy import Policy
from fdbn.reading.variables import Listing, unite
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, MISSING, Space, Variable


def _moves(old: Variable, new: Variable) -> Ints:
    """The new code of each old one, and last that of `MISSING`."""
    return np.array([*(new.find(label) for label in old.labels), MISSING], dtype=CODE)


def _recoded(states: Ints, old: Space, new: Space) -> Ints:
    moved = np.empty((len(states), len(new)), dtype=CODE)
    for place, variable in enumerate(new.variables):
        source = old.position(variable.name)
        moved[:, place] = _moves(old.variables[source], variable)[states[:, source]]
    return moved


class CodedLog:
    """A `Log` in the place of a `LogTable`, so that other tables may still add values."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.names, self.actions, self.sure_actions = log.space.names, log.actions, log.actions
        self.questions: Sequence[str] = ()
        self.unused: Sequence[str] = ()
        self.action_names = log.layout["action"].split(", ") if log.layout else []
        self.reward_names = [log.layout["reward"]] if "reward" in log.layout else []

    def settle(
        self, listings: dict[str, Listing], listed: Listing, priced: bool
    ) -> tuple[Space, Variable]:
        space = Space(tuple(_widened(v, listings.get(v.name)) for v in self._log.space.variables))
        first = listed.variable.labels if listed.variable else ()
        return space, unite("action", [], listed.columns, (*first, *self.actions))

    def where(self, transition: int) -> str:
        log = self._log
        return f"{log.source}, episode {log.episode[transition]}, step {log.step[transition]}"

    def log(self, space: Space, actions: Variable) -> Log:
        log = self._log
        if actions.labels != log.actions:
            moves = _moves(Variable("action", log.actions), actions).astype(log.action.dtype)
            log = replace(log, actions=actions.labels, action=moves[log.action])
        if space != log.space:
            log = replace(
                log,
                space=space,
                state=_recoded(log.state, log.space, space),
                next_state=_recoded(log.next_state, log.space, space),
                openings=None if log.openings is None else _recoded(log.openings, log.space, space),
            )
        return log


def _widened(variable: Variable, listed: Listing | None) -> Variable:
    """The variable with the listed values too, in the order that reading them together gives."""
    if listed is None or listed.variable == variable or variable.edges is not None:
        return variable
    # A policy over bins takes the log's numbers as they are.
    first = listed.variable.labels if listed.variable and listed.variable.edges is None else ()
    wider = unite(variable.name, [], listed.columns, (*first, *variable.labels))
    if not first and variable.labels == tuple(sorted(variable.labels, key=label_order)):
        return replace(wider, labels=tuple(sorted(wider.labels, key=label_order)))
    return wider


@dataclass(frozen=True, eq=False, repr=False)
class _Translated(Policy):
    """A policy that was made for other codes of the same labels."""

    space: Space
    actions: tuple[str, ...]
    inner: Policy

    def __call__(self, states: Ints) -> Floats:
        codes = _recoded(states, self.space, self.inner.space)
        places = _moves(Variable("action", self.inner.actions), Variable("action", self.actions))
        chances = np.zeros((len(states), len(self.actions)))
        chances[:, places[:-1]] = self.inner(codes.clip(0))
        return chances

    def depends_on(self) -> tuple[int, ...]:
        names = self.inner.space.names
        return tuple(sorted(self.space.position(names[i]) for i in self.inner.depends_on()))

    def covers(self, states: Ints) -> Bools:
        codes = _recoded(states, self.space, self.inner.space)
        known = (codes[:, list(self.inner.depends_on())] != MISSING).all(axis=1)
        return known & self.inner.covers(codes.clip(0))


def translated(policy: Policy, space: Space, actions: Variable) -> Policy:
    if policy.space == space and policy.actions == actions.labels:
        return policy
    absent = [name for name in policy.space.names if name not in space]
    if absent:
        raise InputError(f"The policy depends on {listing(absent)}, which the state lacks.")
    for action in policy.actions:
        actions.code(action)
    for variable in policy.space.variables:
        edges = space.variables[space.position(variable.name)].edges
        if edges is not None and edges != variable.edges:
            raise InputError(
                f"The log and the policy bin {variable.name!r} differently. "
                "Pass the log as a table and without bins, so that it takes the policy's."
            )
    return _Translated(space, actions.labels, policy)


def fits(rewards: Rewards, space: Space, actions: Sequence[str]) -> bool:
    """Whether the tables of `rewards`, which carry no labels, have the shapes of this space."""
    return all(
        all(slot < 2 * len(space) for slot in term.slots)
        and term.table.shape[1] == space.count(term.slots)
        and len(term.table) in (1, len(actions))
        for term in (*rewards.terms, *rewards.ends)
    )


def moved_rewards(
    rewards: Rewards, old: Space, old_actions: tuple[str, ...], space: Space, actions: Variable
) -> Rewards:
    """`rewards`, which were made for `old`, over the codes of `space`."""
    if old == space and old_actions == actions.labels:
        return rewards

    def sources(before: Variable, after: Variable) -> Ints:
        codes = _moves(after, before)[:-1]
        if (codes == MISSING).any():
            label = after.labels[int(np.argmin(codes))]
            raise InputError(f"The rewards leave out {after.name}={label}. Pass a reward table.")
        return codes

    def move(term: Term) -> Term:
        table = term.table.reshape(-1, *old.shape(term.slots))
        if len(table) > 1:
            table = table[sources(Variable("action", old_actions), actions)]
        slots = []
        for axis, slot in enumerate(term.slots, 1):
            later, place = divmod(slot, len(old))
            target = space.position(old.names[place])
            table = table.take(sources(old.variables[place], space.variables[target]), axis)
            slots.append(later * len(space) + target)
        table = table.transpose(0, *np.argsort(slots) + 1)
        return Term(tuple(sorted(slots)), table.reshape(len(table), -1))

    return Rewards(tuple(map(move, rewards.terms)), tuple(map(move, rewards.ends)))
