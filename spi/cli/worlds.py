"""`fdbn simulate` and `fdbn evaluate`, the commands on benchmark domains."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from spi.cli.options import DomainOptions, given

if TYPE_CHECKING:
    from fdbn.mdp import MDP

FILES = ("log.csv", "baseline.csv", "rewards.csv", "parents.json")
SIMULATED_CELLS = 2**30


def simulate(
    domain: str,
    /,
    *,
    out: Path,
    episodes: int = 100,
    seed: int = 0,
    horizon: int | None = None,
    uniform: Annotated[bool, Parameter(negative=())] = False,
    domain_options: DomainOptions | None = None,
) -> None:
    """Write a log, baseline and rewards from a benchmark domain.

    Parameters
    ----------
    domain
        sysadmin, stock-trading, taxi, random or trap.
    out
        The folder for log.csv, baseline.csv, rewards.csv and parents.json (the true parents).
    episodes
        How many episodes the baseline runs.
    seed
        Fixes the log.
    horizon
        The steps after which an episode is cut off. By default 40, and 200 in taxi.
    uniform
        Log the uniform policy, not the domain's baseline.
    """
    import pandas as pd

    import domains
    from fdbn import limits
    from fdbn.common.folders import check_folder, replacing_folder
    from fdbn.common.settings import whole
    from fdbn.errors import listing
    from fdbn.policy import TablePolicy
    from fdbn.storage.tables import write_csv
    from spi.results.folder import write_json

    whole("seed", seed, least=0)
    check_folder(out, "simulation", FILES)
    world = domains.make(domain, **given(domain_options))
    steps = whole("episodes", episodes) * whole(
        "horizon", world.horizon if horizon is None else horizon
    )
    cells = steps * (2 * len(world.space) + 5)
    limits.require(cells, SIMULATED_CELLS, "cells in the log", "Simulate fewer episodes.")
    policy = TablePolicy.uniform(world.space, world.actions) if uniform else world.baseline
    if isinstance(policy, TablePolicy) and not policy.scope:
        baseline = pd.DataFrame(policy.chances, columns=list(world.actions))
    else:
        baseline = policy.table()
    log = world.simulate(episodes, seed, policy, horizon)
    tables = {"log.csv": log.frame(), "baseline.csv": baseline, **_reward_files(world)}
    with replacing_folder(out, "simulation", FILES) as draft:
        for name, table in tables.items():
            write_csv(table, draft / name)
        write_json(world.model.structure(), draft / "parents.json")
    names = listing([*tables, "parents.json"], 5)
    print(f"Wrote {len(log):,} decisions in {log.episodes:,} episodes to {out}: {names}.")


def _reward_files(world: "MDP") -> dict[str, Any]:
    """The reward as one table or, if that is too large, as one table per term."""
    from fdbn.errors import TooLargeError
    from fdbn.rewards import Rewards
    from fdbn.storage.tables import reward_tables

    try:
        return {"rewards.csv": reward_tables(world.rewards, world.space, world.actions)}
    except TooLargeError:
        parts = [Rewards((term,)) for term in world.rewards.terms]
        parts += [Rewards((), (end,)) for end in world.rewards.ends]
        return {
            f"rewards-{k}.csv": reward_tables(part, world.space, world.actions)
            for k, part in enumerate(parts, start=1)
        }


def evaluate(
    domain: str,
    policy: Path,
    /,
    *,
    discount: float = 0.99,
    domain_options: DomainOptions | None = None,
) -> None:
    """Give a policy's exact value in a benchmark domain.

    Parameters
    ----------
    domain
        sysadmin, stock-trading, taxi, random or trap.
    policy
        A policy table, or a result folder.
    discount
        What a reward one step later is worth, from 0 to below 1.
    """
    import domains
    from spi.results.policy_file import load_policy

    world = domains.make(domain, **given(domain_options))
    print(comparison(world, load_policy(policy).table() if policy.is_dir() else policy, discount))


def comparison(world: "MDP", policy: Any, discount: float) -> str:
    """A policy's true value beside the baseline's and the optimum, as lines of text."""
    from spi.planning import evaluate, gap_closed, solve

    value, baseline = (evaluate(world, p, discount=discount) for p in (policy, world.baseline))
    best = solve(world, discount=discount).value
    figures = {
        "policy": value,
        "baseline": baseline,
        "optimal": best,
        "gap closed": gap_closed(value, baseline, best),
    }
    return "\n".join(f"{name:<12}{round(figure, 6) + 0:>14.6f}" for name, figure in figures.items())
