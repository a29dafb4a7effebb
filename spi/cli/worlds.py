"""`fdbn simulate` and `fdbn evaluate`, the commands on benchmark domains."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from spi.cli.options import DomainOptions, given

if TYPE_CHECKING:
    from domains.everyday.process import Process
    from fdbn.mdp import MDP

FILES = ("log.csv", "baseline.csv", "rewards.csv", "parents.json")
EPISODES = 100
SIMULATED_CELLS = 2**30


def simulate(
    domain: str,
    /,
    *,
    out: Path,
    episodes: int | None = None,
    seed: int = 0,
    horizon: int | None = None,
    uniform: Annotated[bool, Parameter(negative=())] = False,
    domain_options: DomainOptions | None = None,
) -> None:
    """Write a log, baseline and rewards from a benchmark domain.

    Parameters
    ----------
    domain
        sysadmin, stock-trading, taxi, random, trap, or an everyday world such as ward.
    out
        The folder for log.csv, baseline.csv, rewards.csv and parents.json (the true parents).
        An everyday world has only log.csv.
    episodes
        How many episodes the baseline runs. By default 100, or an everyday world's usual number.
    seed
        Fixes the log.
    horizon
        The steps after which an episode is cut off. By default the domain's own.
    uniform
        Log the uniform policy, not the domain's baseline.
    """
    import domains
    from fdbn.common.folders import check_folder, replacing_folder
    from fdbn.common.settings import whole
    from fdbn.errors import listing
    from fdbn.storage.tables import write_csv
    from spi.results.folder import write_json

    whole("seed", seed, least=0)
    check_folder(out, "simulation", FILES)
    world, factored = domains.make(domain, **given(domain_options)), domain in domains.FACTORED
    if episodes is None:
        episodes = EPISODES if factored else world.episodes
    episodes = whole("episodes", episodes)
    horizon = whole("horizon", world.horizon if horizon is None else horizon)
    tables = (_factored_files if factored else _everyday_files)(
        world, episodes, seed, horizon, uniform
    )
    with replacing_folder(out, "simulation", FILES) as draft:
        for name, table in tables.items():
            write_csv(table, draft / name)
        if factored:
            write_json(world.model.structure(), draft / "parents.json")
    names = listing([*tables, "parents.json"] if factored else tables, 5)
    print(f"Wrote {len(tables['log.csv']):,} decisions in {episodes:,} episodes to {out}: {names}.")


def _require_room(cells: int) -> None:
    from fdbn import limits

    limits.require(cells, SIMULATED_CELLS, "cells in the log", "Simulate fewer episodes.")


def _everyday_files(
    world: "Process", episodes: int, seed: int, horizon: int, uniform: bool
) -> dict[str, Any]:
    _require_room(16 * world.cells(episodes, horizon))  # Raw numbers take far more than codes.
    return {"log.csv": world.table(episodes, seed, world.uniform if uniform else None, horizon)}


def _factored_files(
    world: "MDP", episodes: int, seed: int, horizon: int, uniform: bool
) -> dict[str, Any]:
    import pandas as pd

    from fdbn.policy import TablePolicy

    _require_room(episodes * horizon * (2 * len(world.space) + 5))
    policy = TablePolicy.uniform(world.space, world.actions) if uniform else world.baseline
    if isinstance(policy, TablePolicy) and not policy.scope:
        baseline = pd.DataFrame(policy.chances, columns=list(world.actions))
    else:
        baseline = policy.table()
    log = world.simulate(episodes, seed, policy, horizon)
    return {"log.csv": log.frame(), "baseline.csv": baseline, **_reward_files(world)}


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
    """Give a policy's true value in a benchmark domain: exact, or simulated in an everyday world.

    Parameters
    ----------
    domain
        sysadmin, stock-trading, taxi, random, trap, or an everyday world such as ward.
    policy
        A result folder or, except in an everyday world, a policy table.
    discount
        What a reward one step later is worth, from 0 to below 1. Under a deadline also 1.
    """
    import domains
    from spi.results.policy_file import load_policy

    world = domains.make(domain, **given(domain_options))
    if domain not in domains.FACTORED:
        print(_simulated_comparison(world, load_policy(policy), discount))
    else:
        print(comparison(world, load_policy(policy) if policy.is_dir() else policy, discount))


def _simulated_comparison(world: "Process", policy: Any, discount: float) -> str:
    from spi.planning import gap_closed

    gain, available = (world.gain(p, discount) for p in (policy, world.best))
    baseline = world.value(None, discount).mean
    figures = {
        "policy": baseline + gain.mean,
        "baseline": baseline,
        "reference": baseline + available.mean,
        "gap closed": gap_closed(gain.mean, 0, available.mean),
        "gain": gain.mean,
        "gain's s.e.": gain.error,
    }
    return _lines(figures)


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
    return _lines(figures)


def _lines(figures: dict[str, float]) -> str:
    return "\n".join(f"{name:<12}{round(figure, 6) + 0:>14.6f}" for name, figure in figures.items())
