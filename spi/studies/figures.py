"""A study's figures: the mean of a measure, in a band from its 1% to its 99% quantile."""

import math
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from spi.studies.measures import MEASURES

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
MARKERS = "osD^vPX*"
ACROSS = 3
# One ruinous algorithm must not flatten the lines of all the others.
FLOOR = -1


@rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})
def draw(summary: pd.DataFrame, measure: str) -> Figure:
    """One panel per domain, and one line per algorithm, from `Study.summary()`."""
    styles = {name: k for k, name in enumerate(summary["algorithm"].unique())}
    rows = summary[summary["measure"] == measure]
    panels = list(rows.groupby(["domain", rows["steps"].notna()], sort=False))
    across = min(len(panels), ACROSS)
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(max(4.3 * across, 6.4), 3.4 * down + 0.7), layout="constrained")
    lines = {}
    for place, ((domain, online), panel) in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        size = "steps" if online else "episodes"
        for name, series in panel.groupby("algorithm", sort=False):
            k, series = styles[name], series.sort_values(size)
            x, colour = series[size].to_numpy(float), COLOURS[k % len(COLOURS)]
            marks: dict[str, Any] = {
                "marker": MARKERS[k % len(MARKERS)],
                "markevery": math.ceil(len(x) / 10),
            }
            (lines[name],) = axes.plot(x, series["mean"], color=colour, markersize=4, **marks)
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
        axes.set(title=domain, xlabel=size, ylabel="" if place % across else MEASURES[measure])
        if measure == "gap_closed" and panel["q01"].min() < FLOOR < panel["mean"].max():
            axes.set(ylim=(FLOOR, 1.08), title=f"{domain} (cut off at {FLOOR})")
        axes.grid(color="0.92")
    columns = min(len(lines), 3 * across)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)
    return figure
