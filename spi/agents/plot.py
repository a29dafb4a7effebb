"""The picture of a run: reward over time."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fdbn.common.arrays import Floats

POINTS = 2000


def plot(reward: Floats, regret: Floats | None = None, title: str | None = None) -> Figure:
    """The moving mean and the running total of `reward` (step,), and the total of `regret`."""
    window = max(1, len(reward) // 30)
    curves = {
        f"Reward per step (mean of the last {window:,})": (
            pd.Series(reward).rolling(window).mean().to_numpy()
        ),
        "Total reward": reward.cumsum(),
    }
    if regret is not None:
        curves["Total regret"] = regret.cumsum()
    shown = np.unique(np.linspace(0, len(reward) - 1, POINTS).astype(int))
    figure = Figure(figsize=(4 * len(curves), 3.4), layout="constrained")
    for axes, (name, curve) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        axes.plot(shown + 1, curve[shown], marker="." if len(shown) < 30 else None)
        axes.set(xlabel="Step", xlim=(0, len(reward)))
        axes.set_title(name, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure
