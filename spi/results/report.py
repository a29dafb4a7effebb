"""The page for the person who must approve a change, and a result's notebook display."""

from pathlib import Path
from typing import Any

from fdbn.display.markup import choices, environment, overview
from spi.results.result import Result

TEMPLATES = Path(__file__).parent / "templates"
SHOWN = 10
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
            moved=moved[:SHOWN],
            unmoved=moved[SHOWN:],
            least_used=uses[:SHOWN],
            situation=_situation,
            choices=lambda row: choices(list(row), row.values()),
        )
    )


def _situation(state: dict[str, str]) -> list[tuple[str, str]]:
    """A state as (who, label) pairs. In a long one, variables with the same label go together."""
    if len(state) <= WHOLE_STATE:
        return list(state.items())
    groups: dict[str, list[str]] = {}
    for name, label in state.items():
        groups.setdefault(label, []).append(name)
    commonest = max(groups, key=lambda label: len(groups[label]))
    rest = []
    if len(groups[commonest]) > 2:
        del groups[commonest]
        rest = [("all others" if groups else "every variable", commonest)]
    return [(", ".join(names), label) for label, names in groups.items()] + rest
