"""Matplotlib plots. Each draws on `ax`, or on a new figure, and returns the Axes.

Without an `action` a plot covers all actions. Names are drawn as text, never as mathematics.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch

from fdbn.common.arrays import Floats
from fdbn.display import structure
from fdbn.display.markup import short
from fdbn.display.tables import excerpt
from fdbn.errors import InputError, listing
from fdbn.model import Model

CPD_ROWS = 48
TICKS = 60
NAMED_LINES = 10
PLAIN: dict[str, Any] = {"facecolor": "#f3f5f8", "edgecolor": "#b6bec9"}
MARKED: dict[str, Any] = {"facecolor": "#fde9d7", "edgecolor": structure.ORANGE}


def plot_network(model: Model, action: object = None, ax: Axes | None = None) -> Axes:
    """The two slices. A thicker arc is more probable, and orange marks what actions change."""
    code, n = structure.chosen_action(model, action), len(model.space)
    ax = ax or _axes(6, 1.6 + 0.27 * n)
    found = structure.arcs(model, code)
    marked, arcs = structure.marked(model, code), structure.drawn(found)
    boxes = [
        ax.text(
            step, x, short(name), ha="left" if step else "right", va="center", size=9,
            bbox={"boxstyle": "round", **(MARKED if step and marked[x] else PLAIN)},
            parse_math=False,
        )
        for step in (0, 1)
        for x, name in enumerate(model.variables)
    ]  # fmt: skip
    for arc in arcs:
        colour, dashed, _ = structure.KINDS[arc.kind]
        style: dict[str, Any] = {
            "color": colour,
            "lw": 0.7 * arc.width,
            "ls": "--" if dashed else "-",
        }
        style |= {
            "arrowstyle": "-|>",
            "mutation_scale": 8,
            "alpha": 0.8,
            "shrinkA": 4,
            "shrinkB": 4,
        }
        if arc.parent < n:
            ax.add_patch(FancyArrowPatch((0, arc.parent), (1, arc.variable), **style))
        else:
            rise = arc.parent - n - arc.variable
            bend = np.sign(rise) * 1.2 / abs(rise) ** 0.7
            ax.annotate(
                "", (1, 0.5), (1, 0.5), boxes[n + arc.variable], boxes[arc.parent],
                arrowprops={"connectionstyle": f"arc3,rad={bend}", **style},
            )  # fmt: skip
    for step, word in enumerate(("now", "next")):
        ax.text(step, -0.9, word, ha="left" if step else "right", va="center", weight="bold")
    keys: list[Line2D | Patch] = [
        Line2D([], [], color=colour, ls="--" if dashed else "-", label=meaning)
        for kind, (colour, dashed, meaning) in structure.KINDS.items()
        if any(arc.kind == kind for arc in arcs)
    ]
    if any(marked):
        keys.append(Patch(label="may respond to the action", **MARKED))
    if keys:
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
        ax.legend(handles=keys, ncols=2, frameon=False, fontsize=8, **place)
    ax.set(xlim=(-0.6, 1.7), ylim=(n - 0.4, -1.4))
    ax.set_axis_off()
    rest = f"\n{len(found) - len(arcs):,} more arcs are not drawn" * (len(found) > len(arcs))
    ax.set_title(_under("Network", action) + rest, parse_math=False)
    return ax


def plot_arcs(model: Model, action: object = None, ax: Axes | None = None) -> Axes:
    """Arc probabilities, parents by children. Over all actions, each arc's highest."""
    matrix = structure.arc_matrix(model, structure.chosen_action(model, action))
    n = len(model.space)
    slots = [slot for slot in range(2 * n) if slot < n or matrix[slot].max() >= 0.05]
    ax = ax or _axes(3.8 + 0.2 * n, 2.8 + 0.18 * len(slots))
    _heat(ax, matrix[slots], [short(model.space.slot_name(s)) for s in slots], model.variables)
    ax.set(xlabel="child, at the next step", ylabel="parent")
    ax.set_title(_under("Arc probabilities", action), parse_math=False)
    return ax


def plot_cpd(model: Model, action: object, variable: str, ax: Axes | None = None) -> Axes:
    """One CPD with each row's count: all rows, or those with the most data."""
    cpd = model.factor(action, variable)
    part, values = excerpt(model.space, cpd, CPD_ROWS), model.space.variables[cpd.variable].labels
    rows = [short(", ".join(labels), 44) or "any state" for labels in part.labels]
    if cpd.counts is not None:
        counts = cpd.counts[part.rows].sum(axis=1)
        rows = [f"{row}  (n={count:,.0f})" for row, count in zip(rows, counts, strict=True)]
    ax = ax or _axes(5 + 0.35 * min(len(values), 14), 2.8 + 0.2 * len(rows))
    _heat(ax, cpd.table[part.rows], rows, values)
    for label, known in zip(ax.get_yticklabels(), cpd.known[part.rows], strict=True):
        if not known:
            label.set_color(structure.ORANGE)
    notes = [f"{len(rows)} of {len(cpd.table):,} rows"] * (len(rows) < len(cpd.table))
    notes += ["orange rows are not known"] * (not cpd.known[part.rows].all())
    ax.set_xlabel("\n".join([f"next {variable}", "; ".join(notes)]).strip(), parse_math=False)
    ax.set_ylabel(listing(map(short, model.parents(action, variable)), 5), parse_math=False)
    ax.set_title(_under(short(variable), action), parse_math=False)
    return ax


def plot_elimination(
    model: Model, action: object = None, variable: str | None = None, ax: Axes | None = None
) -> Axes:
    """How many candidate parent sets were left as each action's transitions arrived."""
    actions = model.actions if action is None else [action]
    names = model.variables if variable is None else [variable]
    cpds = {
        model.factor(a, x): x if action is not None else a if variable else f"{x} under {a}"
        for a in actions
        for x in names
    }
    histories = {cpd: label for cpd, label in cpds.items() if cpd.history}
    if not histories:
        raise InputError(
            "No eliminations are on record here. Use a learner that eliminates candidates, "
            "such as k-meteorologists, and enough data for it to do so."
        )
    ax, named = ax or _axes(6.4, 4), len(histories) <= NAMED_LINES
    style: dict[str, Any] = {} if named else {"color": structure.BLUE, "alpha": 0.35, "lw": 1}
    for cpd in histories:
        seen, left = map(list, zip(*cpd.history, strict=True))
        end = max(seen[-1], 0 if cpd.counts is None else cpd.counts.sum())
        ax.step([*seen, end], [*left, left[-1]], where="post", **style)
    if named:
        legend = ax.legend(ax.lines[-len(histories) :], [""] * len(histories), fontsize=8)
        for text, label in zip(legend.get_texts(), histories.values(), strict=True):
            text.set(text=str(label), parse_math=False)
    ax.set(xlabel="transitions seen", ylabel="candidate parent sets left")
    ax.set_yscale("log", base=2)
    ax.set_xlim(left=0)
    ax.yaxis.set_major_formatter("{x:,g}")
    ax.set_title(_under("Elimination", action), parse_math=False)
    return ax


def _axes(width: float, height: float) -> Axes:
    return plt.subplots(figsize=(min(width, 16), min(height, 18)), layout="constrained")[1]


def _under(title: str, action: object) -> str:
    return f"{title}, all actions" if action is None else f"{title} under {short(str(action))}"


def _heat(ax: Axes, matrix: Floats, rows: Sequence[str], columns: Sequence[str]) -> None:
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="probability")
    _ticks(ax.yaxis, rows, 0)
    _ticks(ax.xaxis, list(map(short, columns)), 90 if sum(map(len, columns)) > 30 else 0)
    if len(columns) <= 12:
        for row, column in np.argwhere(matrix >= 0.005):
            p = matrix[row, column]
            colour = "white" if p > 0.6 else "black"
            ax.text(column, row, f"{p:.2f}", ha="center", va="center", size=8, color=colour)


def _ticks(axis: Axis, labels: Sequence[str], rotation: int) -> None:
    step = -(-len(labels) // TICKS)
    places = range(0, len(labels), step)
    axis.set_ticks(places, labels[::step], parse_math=False, size=8, rotation=rotation)
