"""The templates' environment, in which all text is escaped, and the pieces that pages share."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fdbn.display import structure
from fdbn.errors import listing
from fdbn.model import Model

TEMPLATES = Path(__file__).parent / "templates"
NAME_LETTERS = 22


@cache
def environment(*folders: Path) -> Environment:
    result = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    result.filters |= {"percent": percent, "number": number, "listing": listing, "short": short}
    result.globals |= {"zip": zip, "kinds": structure.KINDS}
    return result


def percent(share: float) -> str:
    """A share that never rounds to none or to all."""
    if 1e-9 < share < 0.0095:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def number(value: float, sign: str = "") -> str:
    """A count in full, or four significant digits. `sign` may be "+"."""
    if isinstance(value, int | np.integer) and value >= 10**15:
        return f"about 10^{len(str(value)) - 1}"
    text = f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"
    return text.replace("-", "−")


def short(text: str, most: int = NAME_LETTERS) -> str:
    """Text cut in the middle, since names often differ at the end."""
    return text if len(text) <= most else f"{text[: most - 8]}…{text[-7:]}"


def choices(actions: Sequence[str], chances: Iterable[float], most: int = 3) -> list[str]:
    """The likeliest actions of a policy's row, in words."""
    ranked = sorted(zip(actions, chances, strict=True), key=lambda pair: -pair[1])
    if len(ranked) > most and ranked[0][1] - ranked[-1][1] < 1e-9:
        return [f"any of the {len(ranked)}, evenly"]
    words = [f"{action} {percent(p)}" for action, p in ranked[:most] if p > 1e-9]
    rest = [p for _, p in ranked[most:] if p > 1e-9]
    if rest:
        words.append(f"{len(rest)} other{'s' * (len(rest) > 1)} {percent(sum(rest))}")
    return words


def overview(model: Model, action: int | None) -> dict[str, Any]:
    """What the `network` and `parents` macros show: one action, or all together."""
    found = structure.arcs(model, action)
    n, shown = len(model.space), structure.drawn(found)
    into: list[list[structure.Arc]] = [[] for _ in range(n)]
    for arc in found:
        into[arc.variable].append(arc)

    def parents(x: int, kind: str) -> list[str]:
        return [
            model.space.slot_name(arc.parent)
            + (f" ({percent(arc.probability)} likely)" if arc.probability < 0.9 else "")
            for arc in into[x]
            if arc.kind == kind
        ]

    rows = []
    for x, name in enumerate(model.variables):
        cpds = list(model.groups[x]) if action is None else [model.cpds[action][x]]
        rows.append(
            {
                "name": name,
                "usual": parents(x, "usual"),
                "special": parents(x, "special"),
                "influence": structure.influence(model, x),
                "known": sum(int(cpd.known.sum()) for cpd in cpds),
                "rows": sum(len(cpd.table) for cpd in cpds),
            }
        )
    return {
        "names": model.variables,
        "arcs": shown,
        "hidden": len(found) - len(shown),
        "kinds": [kind for kind in structure.KINDS if any(arc.kind == kind for arc in shown)],
        "marked": structure.marked(model, action),
        "single": action is not None,
        "box": 18 + 7.5 * max(len(short(name)) for name in model.variables),
        "pitch": 34 if n <= 12 else 23,
        "bulge": 44 if any(arc.parent >= n for arc in shown) else 2,
        "rows": rows,
    }
