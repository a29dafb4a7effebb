"""A model's arcs and what differs between its actions, ready for any kind of picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.errors import listing
from fdbn.model import Model, arc_chances
from fdbn.slices import node_name
from fdbn.space import action_code

if TYPE_CHECKING:
    import networkx as nx

BLUE, ORANGE, GREY = "#2563a8", "#c2570c", "#8a939e"
# Each kind of arc: its colour, whether it is dashed, and its meaning.
KINDS = {
    "usual": (BLUE, False, "under most actions"),
    "special": (ORANGE, False, "under some actions only"),
    "dropped": (ORANGE, True, "usual, but absent here"),
    "possible": (GREY, True, "possible, not chosen"),
}
POSSIBLE = 0.2
DRAWN_ARCS, DRAWN_RARE_ARCS = 400, 60


@dataclass(frozen=True)
class Arc:
    """From the slot `parent` to the next value of `variable`. The `actions` (codes) have it."""

    parent: int
    variable: int
    probability: float
    kind: str
    actions: tuple[int, ...]

    @property
    def width(self) -> float:
        return 0.6 + 1.8 * self.probability


def chosen_action(model: Model, action: object) -> int | None:
    """An action's code. None stands for all actions together."""
    return None if action is None else action_code(model.actions, action)


def arc_matrix(model: Model, action: int | None) -> Floats:
    """Probabilities (slot, variable): one action's, or the highest under any action."""
    matrix = np.zeros((2 * len(model.space), len(model.space)))
    for x, groups in enumerate(model.groups):
        for cpd in groups if action is None else [model.cpds[action][x]]:
            matrix[:, x] = np.maximum(matrix[:, x], arc_chances(model.space, cpd))
    return matrix


def arcs(model: Model, action: int | None) -> list[Arc]:
    """The arcs of one action, set against the others, or of all actions together."""
    matrix, found = arc_matrix(model, action), []
    for x, groups in enumerate(model.groups):
        possible = np.flatnonzero(matrix[:, x] >= POSSIBLE).tolist()
        users: dict[int, list[int]] = {slot: [] for slot in possible}
        for cpd, actions in groups.items():
            for slot in cpd.parents:
                users.setdefault(slot, []).extend(actions)
        for slot, actions in sorted(users.items()):
            usual = 2 * len(actions) > len(model.actions)
            if actions if action is None else action in actions:
                kind = "usual" if usual else "special"
            elif usual or matrix[slot, x] >= POSSIBLE:
                kind = "dropped" if usual else "possible"
            else:
                continue
            found.append(Arc(int(slot), x, float(matrix[slot, x]), kind, tuple(sorted(actions))))
    return found


def drawn(found: list[Arc]) -> list[Arc]:
    """As many arcs as a picture can hold, the likeliest first, and then in drawing order."""
    ranked = sorted(found, key=lambda arc: (-arc.probability, -len(arc.actions)))
    # Arcs that few actions have can be so many that they would hide the usual ones.
    kept = [arc for arc in ranked if arc.kind == "usual"][:DRAWN_ARCS]
    kept += [arc for arc in ranked if arc.kind != "usual"][:DRAWN_RARE_ARCS]
    return sorted(kept, key=lambda arc: (arc.kind == "special", arc.probability))


def exceptions(model: Model, variable: int) -> list[int]:
    """The actions whose CPD is not the one that most actions share: all, if none is."""
    usual = max(model.groups[variable].values(), key=len)
    shared = set(usual) if 2 * len(usual) > len(model.actions) else set()
    return [action for action in range(len(model.actions)) if action not in shared]


def marked(model: Model, action: int | None) -> list[bool]:
    """For each variable, whether this action, or any, has a CPD other than the usual one."""
    odd = [exceptions(model, x) for x in range(len(model.space))]
    return [bool(actions) if action is None else action in actions for actions in odd]


def influence(model: Model, variable: int) -> str:
    """Which actions change a variable's CPD, in words."""
    groups, odd = model.groups[variable].values(), exceptions(model, variable)
    if not odd:
        return "none found"
    if len(odd) < len(model.actions):
        return f"differs under {listing((model.actions[a] for a in odd), 4)}"
    if len(groups) == len(model.actions):
        return "separate for each"
    return f"{len(groups)} groups of actions"


def graph(model: Model, action: object = None) -> "nx.DiGraph":
    """The arcs of one action or of any, between nodes `x_0` and `x_1`."""
    import networkx as nx

    names = [node_name(name, step) for step in (0, 1) for name in model.variables]
    n, result = len(model.space), nx.DiGraph()
    for slot, name in enumerate(names):
        result.add_node(name, variable=model.variables[slot % n], slice=slot // n)
    for arc in arcs(model, chosen_action(model, action)):
        if arc.kind in ("usual", "special"):
            actions = tuple(model.actions[a] for a in arc.actions)
            ends = names[arc.parent], names[n + arc.variable]
            result.add_edge(*ends, probability=arc.probability, actions=actions)
    return result
