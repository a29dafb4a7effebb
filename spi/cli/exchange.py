"""`fdbn export`, `fdbn import` and `fdbn plan`."""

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
) -> None:
    """Write a model's networks for other tools.

    Parameters
    ----------
    model
        A model file, or a result folder.
    out
        The folder for the files, one for each action. They replace only an earlier export.
    format
        xmlbif, bif, net (Hugin) or xdsl (GeNIe); or dot or graphml for the structure alone.
    combined
        Write one network, with the action as a node.
    """
    from fdbn.errors import listing
    from fdbn.storage.models import load

    files = load(model).export(out, format, combined=combined)
    print(f"Written to {out}: {listing(file.name for file in files)}.")


def import_(folder: Path, /, *, out: Path) -> None:
    """Make a model from a folder of networks.

    Parameters
    ----------
    folder
        Two-slice networks (.bifxml, .bif, .net or .xdsl), each named after its action. Or one file.
    out
        The model file to write, such as model.fdbn. It replaces only an earlier model.
    """
    from fdbn.errors import listing
    from fdbn.exchange import import_networks
    from fdbn.storage.archive import check_target

    check_target(out, "model")
    model = import_networks(folder)
    model.save(out)
    print(f"Variables: {listing(model.variables)}\nActions: {listing(model.actions)}")
    print(f"Written to {out}. Plan with: fdbn plan {out} --rewards REWARDS.csv --out plan")


def plan(
    model: Path,
    /,
    *,
    rewards: list[Path],
    out: Path,
    discount: float = 0.99,
    start: Path | None = None,
) -> None:
    """Find the optimal policy of a model taken as true.

    Parameters
    ----------
    model
        A model file, or a result folder.
    rewards
        A reward table. Repeat the flag to add several up.
    out
        The folder for policy.csv, summary.json and a copy of the model.
    discount
        How much a step counts against the one before it.
    start
        A table of equally likely start states. By default, all states.
    """
    from fdbn.common.folders import check_folder, replacing_folder
    from fdbn.storage.models import load
    from spi.offline import folder
    from spi.planning import solve

    check_folder(out, "plan", folder.FILES)
    loaded = load(model)
    solution = solve(loaded, rewards, start, discount)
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
