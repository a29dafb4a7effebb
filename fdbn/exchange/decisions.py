"""The decision and the rewards in a network from a file."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.errors import InputError, listing, unknown
from fdbn.exchange.common import renamed
from fdbn.nodes import Node, aligned, slots_of, without_idle
from fdbn.rewards import Rewards, Term
from fdbn.slices import NAMINGS, Places, places
from fdbn.space import Space, Variable

ACTION = "action"


def split(
    nodes: Sequence[Node], chosen: str | None, variables: Sequence[str] = ()
) -> dict[str, list[Node]] | None:
    """Each action's nodes, without the parents that are idle there. None without a decision.

    The decision is the `chosen` node, or is declared as one, or is called `action` and is none of
    the state's `variables`. It may have a node in each slice.
    """
    family = _family(nodes, chosen, variables)
    rest = [node for node in nodes if node not in family]
    where = _places([node for node in rest if node.kind == "chance"])
    if odd := [node for node in rest if node.kind == "decision"]:
        names = listing(node.name for node in (*family, *odd))
        raise InputError(f"It has several decisions: {names}. Join them into one node.")
    if not family:
        return None
    later = [node for node in rest if where.get(node.name, ("", 0))[1]]
    acting = [node for node in family if any(node.name in child.parents for child in later)]
    if len(acting) > 1:
        raise InputError(
            f"The next state depends on both {acting[0].name} and {acting[1].name}. Add a variable "
            "that holds the earlier action."
        )
    chooser = (acting or family)[0]
    if len(family) > 1:
        rest = _of_one_step(rest, chooser, where | _places(family))
    actions = Variable.of(ACTION, chooser.states[-1]).labels
    return {a: [_under(node, chooser, code) for node in rest] for code, a in enumerate(actions)}


def _places(nodes: Sequence[Node]) -> Places:
    return places({node.name: node.parents for node in nodes})


def _family(nodes: Sequence[Node], chosen: str | None, variables: Sequence[str]) -> list[Node]:
    """The decision's one node, or its two."""
    nodes = [node for node in nodes if node.kind != "utility"]
    declared = [str(node.name) for node in nodes if node.kind == "decision"]
    spellings = [ACTION]
    if ACTION not in map(str.lower, variables):
        spellings += [form.format(ACTION) for naming in NAMINGS for form in naming]
    called = [str(n.name) for word in spellings for n in nodes if str(n.name).lower() == word]
    name = next(iter([chosen] if chosen else declared + called), None)
    family = [node for node in nodes if node.name == name]
    # If all nodes pair up, the decision does too. If not, it is the one left over.
    with suppress(InputError):
        where = _places(nodes)
        variable = where[name][0] if name in where else name
        family = [node for node in nodes if where[node.name][0] == variable]
    if chosen and not family:
        raise unknown("node", chosen, (str(node.name) for node in nodes))
    return family


def _of_one_step(nodes: list[Node], chooser: Node, where: Places) -> list[Node]:
    """Move each utility of the other slice's decision to this one's, unless it is there already."""
    variable, step = where[chooser.name]
    named = {place: str(name) for name, place in where.items()}
    twins = {name: named.get((x, step), "") for name, (x, at) in where.items() if at != step}
    other = named.get((variable, 1 - step))
    moved = [node for node in nodes if node.kind == "utility" and other in node.parents]
    kept = [node for node in nodes if node not in moved]
    if any(node.kind == "utility" and chooser.name in node.parents for node in kept):
        return kept
    for node in moved:
        if not all(map(twins.get, node.parents)):
            raise InputError(f"{node.name} is not a reward of the step that {chooser.name} takes.")
    return kept + renamed(moved, twins)


def _under(node: Node, chooser: Node, action: int) -> Node:
    if node.table is None or chooser.name not in node.parents:
        return node
    taken = replace(node, table=node.table.take([action], node.parents.index(chooser.name)))
    return without_idle(taken, node.parents if node.kind == "chance" else [chooser.name])


def rewards_of(networks: Sequence[Sequence[Node]], space: Space) -> Rewards | None:
    """The sum of the utility nodes in each action's network, if there are any."""
    tables: dict[tuple[int, ...], Floats] = {}
    for action, nodes in enumerate(networks):
        utilities = [node for node in nodes if node.kind == "utility"]
        if not utilities:
            continue
        slots = slots_of(space, _places([node for node in nodes if node.kind == "chance"]))
        for node in utilities:
            if node.table is None or not np.isfinite(node.table).all():
                raise InputError(f"The utility {node.name} needs a table of finite numbers.")
            if not any(_repeats(node, other, slots, len(space)) for other in utilities):
                parents, table = aligned(space, node, slots)
                total = tables.setdefault(parents, np.zeros((len(networks), table.size)))
                total[action] += table.ravel()
    terms = [Term(slots, t[:1] if (t == t[0]).all() else t) for slots, t in tables.items()]
    return Rewards(tuple(terms)) if terms else None


def _repeats(node: Node, other: Node, slots: Mapping[Hashable, int], n: int) -> bool:
    """Whether `node` is the second slice's copy of the utility `other`."""
    if [slots[parent] - n for parent in node.parents] == [slots[p] for p in other.parents]:
        with suppress(InputError):
            where = _places([node, other])
            return where[node.name][1] > where[other.name][1]
    return False
