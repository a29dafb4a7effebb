"""The short answers that `fdbn improve` and `fdbn assess` print."""

from fdbn.errors import listing
from fdbn.rules import in_words
from spi.results import wording
from spi.results.summary import Assessed, ChangedState, Need, Summary

HEADLINES = {
    "improved": "IMPROVED: switch to the new policy.",
    "keep-baseline": "KEEP BASELINE: change nothing.",
    "limited": "LIMITED: the best policy within the limits, not shown to be better.",
    "unverified": "UNVERIFIED: a new policy, with no check that it is better.",
}
SHOWN = 3


def answer(summary: Summary) -> str:
    """The verdict, the rules, the gain and what it stands on, what changes and what limits it."""
    before, change, typical = (
        summary["baseline_value"],
        summary["change"],
        summary["data"]["usual_values"],
    )
    source = "from the log" if summary["planner"] == "fitted-q" else "in the learned model"
    parts = {"Your limits": summary["restrictions"], "Rules": _rules(summary)}
    if change is None:
        parts["Baseline value"] = [f"{before:.4g} ({wording.measure(summary)}, {source})"]
        if bound := summary["improvement_lower_bound"]:
            parts["Change tried"] = [
                f"Its bound of {bound:+.4g} stands on {wording.footing(summary)}.",
                *_estimates(summary),
            ]
        parts["More data on"] = [_need(pair, typical) for pair in summary["needs_data"][:SHOWN]]
    else:
        gain = _gain(summary["expected_gain"], summary["improvement_lower_bound"])
        title = (
            "Full policy"
            if summary["rules"] and not wording.only_rules(summary)
            else "Expected gain"
        )
        parts[title] = [
            f"{'Expected gain ' * (title == 'Full policy')}{gain} ({wording.measure(summary)})"
        ]
        parts["Value"] = [
            f"{before:.4g} now, {summary['policy_value']:.4g} with the new policy ({source})"
        ]
        if summary["evidence"]:
            parts["Evidence"] = [
                f"The bound stands on {wording.footing(summary)}.",
                *_estimates(summary),
            ]
        parts["Change"] = [wording.changed(change)]
        if change["variables"] and change["states"]:
            parts["Turns most on"] = [
                ", ".join(entry["variable"] for entry in change["variables"][:5])
            ]
        if not summary["rules"]:
            parts["For example"] = [_example(state, typical) for state in change["states"][:SHOWN]]
    parts["Hidden causes"] = wording.hidden_causes(summary)
    parts |= {"Caveats": summary["limits"], "Input": summary["data"]["notes"]}
    return "\n".join([HEADLINES[summary["verdict"]], summary["reason"], "", *_listed(parts)])


def assessed(policies: dict[str, Assessed]) -> str:
    """Each policy's verdict and interval, then what they have in common."""
    lines = []
    for name, found in policies.items():
        typical = found["data"]["usual_values"]
        parts = {
            "Gain": [_interval(found["gain"], found["gain_low"], found["gain_high"])],
            "Value": [f"{found['baseline_value']:.4g} now, {found['value']:.4g} with this policy"],
            "Evidence": [f"The interval stands on {wording.footing(found)}.", *_estimates(found)],
            "Change": [wording.changed(found["change"])],
            "Unsupported": [_need(pair, typical) for pair in found["unsupported"][:SHOWN]],
        }
        lines += [f"{found['verdict'].upper()}: {name}", found["reason"], *_listed(parts), ""]
    common = {
        "Measure": [
            f"{wording.measure(found).capitalize()}, with {wording.sure(found)} intervals."
        ],
        "Hidden causes": wording.allowance(found) or [wording.NOTHING_HIDDEN],
        "Input": found["data"]["notes"],
    }
    return "\n".join(lines + _listed(common))


def _rules(summary: Summary) -> list[str]:
    if (rules := summary["rules"]) is None:
        return [wording.NO_RULES] * wording.lacks_rules(summary)
    lines = [f"{case}: {action}" for case, action in in_words(rules["rules"])]
    if wording.only_rules(summary):
        return lines
    gain = _gain(rules["expected_gain"], rules["improvement_lower_bound"])
    return [*lines, f"By themselves they gain {gain}."]


def _gain(gain: float, bound: float | None) -> str:
    if bound is None:
        return f"{gain:+.4g}"
    return f"{gain:+.4g}, and {'at least' if bound > 0 else 'perhaps as low as'} {bound:+.4g}"


def _interval(gain: float, low: float, high: float) -> str:
    return f"{gain:+.4g} ({low:+.4g} to {high:+.4g})"


def _estimates(summary: Summary | Assessed) -> list[str]:
    if (check := summary["log_check"]) is None:
        return []
    return [
        f"The log's own estimate is {_interval(**check)}, the model's {summary['model_gain']:+.4g}."
    ]


def _listed(parts: dict[str, list[str]]) -> list[str]:
    return [
        f"{title * (i == 0):<16}{item}"
        for title, items in parts.items()
        for i, item in enumerate(items)
    ]


def _state(state: dict[str, str], typical: dict[str, str]) -> str:
    """A state in full or, if it is long, by how it differs from the typical one."""
    if len(state) <= 10:
        return ", ".join(f"{name}={label}" for name, label in state.items())
    cells = [f"{name}={label}" for name, label in state.items() if label != typical[name]]
    return f"{listing(cells, 6)}, the rest as usual" if cells else "each variable's usual value"


def _need(pair: Need, typical: dict[str, str]) -> str:
    return f"{pair['action']} at {_state(pair['state'], typical)} (uses logged: {pair['uses']})"


def _example(entry: ChangedState, typical: dict[str, str]) -> str:
    old, new = entry["baseline"], entry["policy"]
    action = max(new, key=lambda a: new[a] - old[a])
    return f"{action} {old[action]:.0%} -> {new[action]:.0%} at {_state(entry['state'], typical)}"
