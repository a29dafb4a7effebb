"""A study's figures: the mean of a measure, in a band from its 1% to its 99% quantile."""

import math
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from spi.studies.measures import MEASURES

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#000000",
    "#999999",
    "#882255",
)
MARKERS = "osD^vPX*<"
ACROSS = 3
# One ruinous algorithm must not flatten the lines of all the others.
FLOOR = -1
# A share of fewer arcs than this is too noisy to draw.
FEWEST_ARCS = 20
STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


@rc_context(STYLE)
def draw(summary: pd.DataFrame, measure: str) -> Figure:
    """One panel per domain, and one line per algorithm, from `Study.summary()`."""
    styles = _styles(summary)
    rows = summary[summary["measure"] == measure]
    panels = list(rows.groupby(["domain", rows["steps"].notna()], sort=False))
    figure, grid = _grid(len(panels))
    lines = {}
    for axes, ((domain, online), panel) in zip(grid, panels, strict=True):
        size = "steps" if online else "episodes"
        for name, series in panel.groupby("algorithm", sort=False):
            series = series.sort_values(size)
            x, colour = series[size].to_numpy(float), styles[name]["color"]
            every = math.ceil(len(x) / 10)
            (lines[name],) = axes.plot(x, series["mean"], markevery=every, **styles[name])
            if len(x) == 1:
                axes.vlines(x, series["q01"], series["q99"], color=colour, alpha=0.4)
            elif measure != "harm":
                axes.fill_between(x, series["q01"], series["q99"], color=colour, alpha=0.15, lw=0)
        if not online:
            ticks = sorted(panel[size].unique())
            ticks = ticks[:: math.ceil(len(ticks) / 9)]
            axes.set_xscale("log")
            axes.set_xticks(ticks, [str(t) if t % 1000 else f"{t // 1000}k" for t in ticks])
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set(title=domain, xlabel=size)
        if measure == "gap_closed" and panel["q01"].min() < FLOOR < panel["mean"].max():
            axes.set(ylim=(FLOOR, 1.08), title=f"{domain} (cut off at {FLOOR})")
    return _labelled(figure, MEASURES[measure], lines)


@rc_context(STYLE)
def draw_calibration(calibration: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """The share of arcs that are true against their probability, which should be equal."""
    styles, panels = _styles(summary), list(calibration.groupby("domain", sort=False))
    figure, grid = _grid(len(panels))
    lines = {}
    for axes, (domain, panel) in zip(grid, panels, strict=True):
        axes.fill_between([0, 1], [-0.1, 0.9], [0.1, 1.1], color="0.9", lw=0)
        for name, series in panel[panel["arcs"] >= FEWEST_ARCS].groupby("algorithm", sort=False):
            joined = "-" if len(series) > 2 else ""
            points = series["probability"], series["true_share"]
            (lines[name],) = axes.plot(*points, ls=joined, **styles[name])
        axes.set(title=domain, xlabel="arc probability", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return _labelled(figure, "share of arcs that are true", lines)


def _styles(summary: pd.DataFrame) -> dict[str, dict[str, Any]]:
    looks = zip(summary["algorithm"].unique(), cycle(COLOURS), cycle(MARKERS))
    return {
        name: {"color": colour, "marker": mark, "markersize": 4} for name, colour, mark in looks
    }


def _grid(panels: int) -> tuple[Figure, list[Axes]]:
    down = math.ceil(panels / ACROSS)
    across = math.ceil(panels / down)
    figure = Figure(figsize=(max(4.3 * across, 6.4), 3.4 * down + 0.7), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(panels)]


def _labelled(figure: Figure, measure: str, lines: dict[str, Any]) -> Figure:
    for axes in figure.axes:
        axes.grid(color="0.92")
    figure.supylabel(measure, size="medium")
    columns = max(min(len(lines), int(figure.get_figwidth() / 1.8)), 1)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)
    return figure
