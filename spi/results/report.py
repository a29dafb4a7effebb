"""The pages for the person who must approve a change, and the notebook displays."""

from pathlib import Path
from typing import Any

from fdbn.display.markup import choices, environment, overview
from fdbn.rules import in_words
from spi.results import drawing, wording
from spi.results.assessment import Assessment
from spi.results.result import Result
from spi.results.summary import ActionShare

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
    summary, view = result.summary, overview(result.model, None)
    thin = [row for row in view["rows"] if row["known"] < row["rows"]]
    thin.sort(key=lambda row: row["known"] / row["rows"])
    planned = summary["planner"] != "fitted-q" and summary["horizon"] != 1
    return _render(
        "report.html",
        summary=summary,
        log=result.log,
        view=view,
        thin=thin[:SHOWN] if planned else [],
        least_used=sorted(summary["data"]["action_uses"].items(), key=lambda pair: pair[1])[:SHOWN],
        tests=TESTS,
        untested=_untested(result),
    )


def result_html(result: Result) -> str:
    """The verdict and the change alone."""
    return _render("result.html", summary=result.summary)


def assessment_page(found: Assessment) -> str:
    return _render("assessment-report.html", policies=found.policies)


def assessment_html(found: Assessment) -> str:
    return _render("assessment.html", policies=found.policies)


def _render(template: str, **values: Any) -> str:
    return (
        environment(TEMPLATES)
        .get_template(template)
        .render(
            values,
            wording=wording,
            drawing=drawing,
            in_words=in_words,
            by_shift=_by_shift,
            situation=_situation,
            choices=lambda row: choices(list(row), row.values()),
        )
    )


def _untested(result: Result) -> dict[str, str]:
    """Why a test was not run, for each that was not."""
    summary, reasons = result.summary, {}
    numeric = any(variable.edges is not None for variable in result.model.space.variables)
    if summary["rewards"] == "given":
        reasons["reward-memory"] = "the rewards were given"
    elif numeric and summary["planner"] == "fitted-q":
        reasons["reward-memory"] = "this test is for logs without raw numbers"
    if summary["data"]["transitions"] == summary["data"]["episodes"]:
        reasons |= dict.fromkeys(["memory", "reward-memory"], "no decision has an earlier step")
    if len(result.model.space) == 1:
        reasons["move-together"] = "there is only one variable"
    return reasons


def _by_shift(actions: list[ActionShare]) -> tuple[list[ActionShare], list[ActionShare]]:
    """The actions whose shares change most, and the rest."""
    ordered = sorted(actions, key=lambda row: -abs(row["policy"] - row["baseline"]))
    return ordered[:SHOWN], ordered[SHOWN:]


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
