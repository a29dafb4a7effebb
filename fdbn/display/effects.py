"""Each parent's effect on a number's next value, as a table and as a plot."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats
from fdbn.display.markup import short
from fdbn.errors import listing
from fdbn.model import Model
from fdbn.space import action_code

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Z = 1.959964
POINTS = 41
ACROSS = 3
SHARED = "#4a5361"
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")


def effects_frame(model: Model, variable: str) -> pd.DataFrame:
    rows = []
    for parent, shown, mean, error in _curves(model, variable):
        for code, action in enumerate(model.actions):
            values = [action] if shown is None else shown
            for value, effect, half in zip(values, mean[:, code], Z * error[:, code], strict=True):
                rows.append((action, parent, value, effect, effect - half, effect + half))
    return pd.DataFrame(rows, columns=["action", "parent", "value", "effect", "low", "high"])


def _curves(model: Model, variable: str) -> Iterator[tuple[str, Any, Floats, Floats]]:
    """Each parent's name and values, with its effects and their errors (value, action).

    If the action shifts the number, it comes last, with no values.
    """
    response, space = model.response(variable), model.space
    for slot, curve in zip(response.slots, response.expansion.curves, strict=True):
        parent = space.variables[slot % len(space)]
        if parent.edges is None:
            shown: Any = parent.values
            values = np.arange(parent.size) if parent.numbers is None else parent.numbers
        else:
            shown = values = np.linspace(curve.knots[0], curve.knots[-1], POINTS)
        features, part = response.effect(slot, values.astype(float))
        yield space.slot_name(slot), shown, part(features), part.spread(features)
    shifts, errors = response.surface.weights[:1], response.surface.errors[:1]
    if np.ptp(shifts):
        errors = errors - errors.mean(axis=1, keepdims=True)
        yield "action", None, shifts - shifts.mean(), np.sqrt((errors**2).mean(axis=2))


def plot_effects(model: Model, variable: str, action: object = None) -> "Figure":
    """A panel for each parent of a number: its curve, by action, in a 95% band."""
    import matplotlib.pyplot as plt

    codes = range(len(model.actions)) if action is None else [action_code(model.actions, action)]
    curves = list(_curves(model, variable))
    across = min(max(len(curves), 1), ACROSS)
    down = max(math.ceil(len(curves) / across), 1)
    size = 1.2 + 3 * across, 0.5 + 2.5 * down
    figure, grid = plt.subplots(
        down, across, figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (parent, shown, mean, error) in zip(grid.flat, curves, strict=False):
        if shown is None:
            _points(ax, model.actions, mean[0], error[0], 0, SHARED)
        else:
            alike: dict[bytes, list[int]] = {}
            for code in codes:
                alike.setdefault(mean[:, code].round(12).tobytes(), []).append(code)
            _panel(ax, model, shown, mean, error, list(alike.values()))
        ax.axhline(0, color="0.8", lw=0.8, zorder=0)
        ax.set_xlabel(short(parent), parse_math=False)
    for ax in grid.flat[len(curves) :]:
        ax.set_axis_off()
    figure.supylabel("change from the average", size="medium")
    title = f"Effects on the next {short(variable)}" + ": none was found" * (not curves)
    figure.suptitle(title, parse_math=False)
    return figure


def _panel(
    ax: "Axes", model: Model, shown: Any, mean: Floats, error: Floats, groups: list[list[int]]
) -> None:
    lines = []
    for k, (code, *_) in enumerate(groups):
        colour = COLOURS[k % len(COLOURS)] if len(groups) > 1 else SHARED
        half = Z * error[:, code]
        if isinstance(shown, np.ndarray):
            lines += ax.plot(shown, mean[:, code], color=colour)
            band = mean[:, code] - half, mean[:, code] + half
            ax.fill_between(shown, *band, color=colour, alpha=0.2, lw=0)
        else:
            offset = (k - (len(groups) - 1) / 2) * 0.5 / len(groups)
            lines.append(_points(ax, shown, mean[:, code], error[:, code], offset, colour))
    if 1 < len(groups) <= len(COLOURS):
        legend = ax.legend(lines, [""] * len(groups), fontsize=8, frameon=False)
        for text, group in zip(legend.get_texts(), groups, strict=True):
            text.set(text=listing((short(model.actions[a]) for a in group), 3), parse_math=False)


def _points(ax: "Axes", labels: Any, mean: Floats, error: Floats, shift: float, colour: str) -> Any:
    places, names = np.arange(len(labels)), [short(str(label)) for label in labels]
    ax.set_xticks(places, names, parse_math=False, rotation=90 * (sum(map(len, names)) > 30))
    ax.set_xlim(-0.5, len(labels) - 0.5)
    return ax.errorbar(places + shift, mean, Z * error, fmt="o", color=colour)
