"""The short answer that `fdbn improve` prints."""

from fdbn.errors import listing
from spi.results.summary import ChangedState, Need, Summary

HEADLINES = {
    "improved": "IMPROVED: switch to the new policy.",
    "keep-baseline": "KEEP BASELINE: change nothing.",
    "limited": "LIMITED: the best policy within the limits, not shown to be better.",
    "unverified": "UNVERIFIED: a new policy, with no check that it is better.",
}
SHOWN = 3


def answer(summary: Summary) -> str:
    """The verdict, the gain, what changes and what limits it."""
    lines = [HEADLINES[summary["verdict"]], summary["reason"], ""]
    before, change = summary["baseline_value"], summary["change"]
    typical = summary["data"]["usual_values"]
    if change is None:
        lines.append(
            f"Baseline value  {before:.4g} (total discounted reward, in the learned model)"
        )
        lines += _listed(
            "More data on", [_need(pair, typical) for pair in summary["needs_data"][:SHOWN]]
        )
    else:
        gain = f"Expected gain   {summary['expected_gain']:+.4g}"
        if summary["confidence"] is not None:
            gain += f", and at least {summary['improvement_lower_bound']:+.4g}"
        lines += [
            f"{gain} (total discounted reward)",
            f"Value           {before:.4g} now, {summary['policy_value']:.4g} with the new policy "
            "(in the learned model)",
            f"Change          {change['share_of_decisions']:.0%} of decisions",
        ]
        if change["variables"] and change["states"]:
            names = ", ".join(entry["variable"] for entry in change["variables"][:5])
            lines.append(f"Turns most on   {names}")
        lines += _listed(
            "For example", [_example(state, typical) for state in change["states"][:SHOWN]]
        )
    lines += _listed("Limits", summary["limits"]) + _listed("Input", summary["data"]["notes"])
    return "\n".join(lines)


def _listed(title: str, items: list[str]) -> list[str]:
    return [f"{title if i == 0 else '':<16}{item}" for i, item in enumerate(items)]


def _state(state: dict[str, str], typical: dict[str, str]) -> str:
    """A state in full or, if it is long, by how it differs from the typical one."""
    if len(state) <= 10:
        return " ".join(f"{name}={label}" for name, label in state.items())
    cells = [f"{name}={label}" for name, label in state.items() if label != typical[name]]
    return f"{listing(cells, 6)}, the rest as usual" if cells else "each variable's usual value"


def _need(pair: Need, typical: dict[str, str]) -> str:
    return f"{pair['action']} at {_state(pair['state'], typical)} (uses logged: {pair['uses']})"


def _example(entry: ChangedState, typical: dict[str, str]) -> str:
    old, new = entry["baseline"], entry["policy"]
    action = max(new, key=lambda a: new[a] - old[a])
    return f"{action} {old[action]:.0%} -> {new[action]:.0%} at {_state(entry['state'], typical)}"
