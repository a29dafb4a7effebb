"""Where things go in the reports' pictures. The templates draw them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spi.results.summary import Advantage, Assessed

WIDTH, LEFT, TOP, BOTTOM, FLOOR, BARS = 400, 52, 8, 170, 214, 36


@dataclass(frozen=True)
class Scale:
    """From values between `low` and `high` to places between `start` and `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float) -> "Scale":
        low, high = np.quantile(list(values), [0, 1])
        room = (high - low) / 25 or 1
        return cls(low - room, high + room, start, end)

    def __call__(self, values: Any) -> Any:
        return np.interp(values, [self.low, self.high], [self.start, self.end]).round(1).tolist()

    def ticks(self) -> list[tuple[float, str]]:
        """Two to five round values, each with its place."""
        least = (self.high - self.low) / 5
        steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
        step = steps[steps >= least][0]
        values = step * np.arange(np.ceil(self.low / step), self.high / step) + 0
        digits = 12 if step < 100_000 else 6
        return [(self(value), f"{value:.{digits}g}".replace("-", "−")) for value in values]


def interval_scale(policies: Iterable[Assessed]) -> Scale:
    """One scale, in percent of a width, for several intervals and for no gain."""
    ends = [end for found in policies for end in (found["gain_low"], found["gain_high"])]
    return Scale.over([0, *ends], 0, 100)


def lead_plot(found: Advantage) -> dict[str, Any]:
    """A lead along a number: its line and band, the bars of data, and the unsupported stretches."""
    at, thin = np.array(found["at"]), np.array(found["supported"]) < 0.5
    middles = (at[1:] + at[:-1]) / 2
    edges = np.r_[2 * at[0] - middles[0], middles, 2 * at[-1] - middles[-1]]
    x = Scale(edges[0], edges[-1], LEFT, WIDTH - 14)
    # Without data the band can be so wide that it would flatten the rest.
    band = np.array([found["low"], found["high"]])[:, ~thin]
    y = Scale.over([0, *found["lead"], *band.flat], BOTTOM, TOP)
    rows, uses = (BARS * np.array([found["rows"], found["uses"]]) / max(found["rows"])).round(1)

    def points(values: list[float]) -> list[str]:
        return [f"{a},{b}" for a, b in zip(x(at), y(values), strict=True)]

    return {
        "x": x,
        "y": y,
        "size": (WIDTH, FLOOR),
        "line": " ".join(points(found["lead"])),
        "band": " ".join(points(found["low"]) + points(found["high"])[::-1]),
        "stretches": list(
            zip(x(edges[:-1]), np.diff(x(edges)).round(1), rows, uses, thin, strict=True)
        ),
        "thin": thin.any(),
    }
