"""`fdbn export`, `fdbn import` and `fdbn plan`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def export(
    model: Path,
    /,
    *,
    out: Path,
    format: str = "xmlbif",
    combined: Annotated[bool, Parameter(negative=())] = False,
    dynamic: Annotated[bool, Parameter(negative=())] = False,
    decision: Annotated[bool, Parameter(negative=())] = False,
    rewards: list[Path] | None = None,
) -> None:
    """Write a model's networks for other tools.

    Parameters
    ----------
    model
        A model file, or a result folder.
    out
        The folder for the files, one for each action. They replace only an earlier export.
    format
        xmlbif, bif, net or oobn (Hugin), xdsl (GeNIe); or dot or graphml for the structure alone.
    combined
        Write one network, with the action as a node.
    dynamic
        Write the tool's own DBN form: a temporal plate, temporal clones, or pyAgrum's x0 and xt.
    decision
        Write one step as an influence diagram, in xmlbif, xdsl or net.
    rewards
        A reward table for the diagram, if the model has none. Repeat the flag to add several up.
    """
    from fdbn.errors import listing
    from fdbn.storage.models import load

    files = load(model).export(
        out, format, combined=combined, dynamic=dynamic, decision=decision, rewards=rewards
    )
    print(f"Written to {out}: {listing(file.name for file in files)}.")


def import_(folder: Path, /, *, out: Path, action: str | None = None) -> None:
    """Make a model from a folder of networks.

    Parameters
    ----------
    folder
        Two-slice or dynamic networks (.bifxml, .bif, .net, .oobn or .xdsl), each named after its
        action. Or one file.
    out
        The model file to write, such as model.fdbn. It replaces only an earlier model.
    action
        The node that is the decision. By default a decision node, or one called action.
    """
    from fdbn.errors import listing, typed
    from fdbn.exchange import import_networks
    from fdbn.storage.archive import check_target

    check_target(out, "model")
    model = import_networks(folder, action)
    model.save(out)
    print(f"Variables: {listing(model.variables)}\nActions: {listing(model.actions)}")
    for term in model.rewards.terms if model.rewards else ():
        print(f"A reward depends on: {listing(term.columns(model.space)) or 'nothing'}")
    rewards = "" if model.rewards else " --rewards REWARDS.csv"
    print(f"Written to {out}. Plan with: fdbn plan {typed(out)}{rewards} --out plan")


def plan(
    model: Path,
    /,
    *,
    out: Path,
    rewards: list[Path] | None = None,
    discount: float = 0.99,
    start: Path | None = None,
) -> None:
    """Find the optimal policy of a model taken as true.

    Parameters
    ----------
    model
        A model file, or a result folder.
    rewards
        A reward table. Repeat the flag to add several up. By default the model's own rewards.
    out
        The folder for policy.csv, summary.json and a copy of the model.
    discount
        How much a step counts against the one before it.
    start
        A table of equally likely start states. By default, all states.
    """
    from fdbn.common.folders import check_folder, replacing_folder
    from fdbn.reading import read_rewards
    from fdbn.storage.models import load
    from spi.planning import solve
    from spi.results import folder

    check_folder(out, "plan", folder.FILES)
    loaded = load(model)
    if rewards:
        loaded = replace(loaded, rewards=read_rewards(rewards, loaded.space, loaded.actions))
    solution = solve(loaded, None, start, discount)
    summary = {
        "verdict": "unverified",
        "reason": "The model is taken as true, so the policy is only as good as the model.",
        "policy_value": solution.value,
        "standard_error": solution.standard_error,
        "start": "all states" if start is None else str(start),
        "discount": discount,
        "planner": "exact" if solution.exact else "approximate",
    }
    with replacing_folder(out, "plan", folder.FILES) as draft:
        folder.write_policy(solution.policy, draft)
        folder.write_json(summary, draft / folder.SUMMARY)
        loaded.save(draft / folder.MODEL)
    if solution.exact:
        print(f"Optimal value {solution.value:.6g}, on average over {summary['start']}.")
    else:
        print(
            f"Value {solution.value:.6g} ± {solution.standard_error:.2g}, by simulation. The "
            "states are too many to solve exactly, so the policy may not be the best."
        )
    print(f"{summary['reason']}\nWritten to {out}.")
