"""The page for the person who must approve a change, and a result's notebook display."""

from pathlib import Path
from typing import Any

import numpy as np

from fdbn.display.markup import choices, environment, overview
from fdbn.log import Log
from fdbn.space import MISSING
from spi.result import Result

TEMPLATES = Path(__file__).parent / "templates"
SHOWN = 10
# A state with more variables is described by how it departs from the commonest values.
WHOLE_STATE = 10
TESTS = {
    "move-together": "Variables change separately, once the state and the action are known.",
    "memory": "The present state is enough: earlier steps add nothing about the next one.",
    "reward-memory": "A reward depends on its own step, not on earlier ones.",
}


def page(result: Result) -> str:
    """The whole report, as one page that needs no network and no scripts."""
    view = overview(result.model, None)
    thin = [row for row in view["rows"] if row["known"] < row["rows"]]
    thin.sort(key=lambda row: row["known"] / row["rows"])
    return _render("report.html", result, view=view, thin=thin[:SHOWN], tests=TESTS)


def result_html(result: Result) -> str:
    """The verdict and the change alone."""
    return _render("result.html", result)


def _render(template: str, result: Result, **values: Any) -> str:
    summary, log = result.summary, result.log
    usual = _commonest(log) if len(log.space) > WHOLE_STATE else {}
    actions = summary["change"]["actions"] if summary["change"] else []
    moved = sorted(actions, key=lambda row: -abs(row["policy"] - row["baseline"]))
    uses = sorted(summary["data"]["action_uses"].items(), key=lambda pair: pair[1])
    return (
        environment(TEMPLATES)
        .get_template(template)
        .render(
            values,
            summary=summary,
            log=log,
            usual=usual,
            by_value=_by_value(usual),
            moved=moved[:SHOWN],
            unmoved=moved[SHOWN:],
            least_used=uses[:SHOWN],
            unusual=lambda state: [(x, v) for x, v in state.items() if usual.get(x) != v],
            choices=lambda row: choices(list(row), row.values()),
        )
    )


def _commonest(log: Log) -> dict[str, str]:
    return {
        variable.name: variable.labels[np.bincount(column[column != MISSING], minlength=1).argmax()]
        for variable, column in zip(log.space.variables, log.state.T, strict=True)
    }


def _by_value(state: dict[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, label in state.items():
        names.setdefault(label, []).append(name)
    return names
