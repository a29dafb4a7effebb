"""`fdbn explore`: let an agent learn while it acts."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fdbn.errors import InputError, TooLargeError, listing, typed, unknown
from spi.cli.options import DomainOptions, LearnerOptions, Options, given

if TYPE_CHECKING:
    from spi.agents.running import Exploration

KIND = "exploration"
FILES = ("log.csv", "rewards.csv", "progress.csv", "reward.png", "model.fdbn", "agent.fdbn")
STRETCHES = 6


@Parameter(name="*", group="Agent options")
@dataclass(frozen=True)
class AgentOptions(Options):
    """The agents' settings.

    Parameters
    ----------
    learner
        Replaces the agent's own learner: a name, or file.py:Class. For lse-rmax: sla or ssla.
    horizon
        T: how many steps ahead to plan. By default 20, and no end for thompson.
    receding
        Plan T steps ahead at every step (the default), or follow each plan to its end. For R-max.
    max_reward
        R_max: what an unknown step is taken to pay. By default the highest reward. For R-max.
    regular_phases
        φ: the regular phases before each exploratory one: 4 by default, or inf. For lse-rmax.
    discount
        What a reward one step later is worth. By default 0.99. For thompson.
    rewards
        A reward table to tell the agent. May be repeated. By default a domain's own.
    log
        A log of earlier experience to start from.
    """

    learner: str | None = None
    horizon: int | None = None
    receding: bool | None = None
    max_reward: float | None = None
    regular_phases: int | float | None = None
    discount: float | None = None
    rewards: Annotated[list[Path] | None, Parameter(consume_multiple=False)] = None
    log: Path | None = None


def explore(
    domain: str,
    /,
    *,
    agent: str | None = None,
    steps: int = 3000,
    seed: int = 0,
    out: Path = Path(KIND),
    resume: Path | None = None,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
    bins: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    episode_steps: int | None = None,
    learn_rewards: Annotated[bool, Parameter(negative=())] = False,
    agent_options: AgentOptions | None = None,
    learner_options: LearnerOptions | None = None,
    domain_options: DomainOptions | None = None,
) -> None:
    """Let an agent learn while it acts.

    Parameters
    ----------
    domain
        sysadmin, stock-trading, taxi, random, trap, or a Gymnasium id such as FrozenLake-v1.
    agent
        thompson (the default), rmax, factored-rmax, slf-rmax, met-rmax or lse-rmax.
    steps
        How many decisions the agent makes.
    seed
        Fixes the run.
    out
        The folder for the log, the plot, the model and the agent.
    resume
        The agent.fdbn of an earlier run, to go on with in a new episode.
    overwrite
        Replace an agent in the output folder that this run does not resume.
    bins
        Bin a Gymnasium Box: 4 (quantiles of every float), x0=4, or x0=-1,0,1 (edges). Repeatable.
    episode_steps
        The steps after which an episode is cut off. By default never, and 200 in taxi.
    learn_rewards
        Do not tell the agent a domain's rewards.
    """
    from fdbn.common.folders import check_folder
    from fdbn.common.registry import imported
    from spi import agents

    check_folder(out, KIND, FILES)
    saved = out / "agent.fdbn"
    if resume:
        resume = resume / "agent.fdbn" if resume.is_dir() else resume
    if saved.exists() and not overwrite and not (resume and resume.resolve() == saved.resolve()):
        raise InputError(
            f"{out} holds a saved agent. Go on with it by --resume {typed(out)}, choose another "
            "--out, or replace it by --overwrite."
        )
    world = _world(domain, given(domain_options))
    options = given(agent_options, learner_options)
    if "learner" in options:
        options["learner"] = imported(options["learner"])
    chosen: Any = agent or "thompson"
    if resume:
        # A saved agent holds no code, so a learner of the user's own is given again.
        own = options.pop("learner") if isinstance(options.get("learner"), type) else None
        extra = [*(["agent"] if agent else []), *(["learn_rewards"] * learn_rewards), *options]
        if extra:
            raise InputError(f"A resumed agent keeps its settings. Leave out {listing(extra)}.")
        chosen = agents.load_agent(resume, learner=own)
        seed += chosen.steps  # or the world would repeat the first run's luck
    binning: Any = int(bins[0]) if bins and len(bins) == 1 and bins[0].isdecimal() else bins
    options |= {"episode_steps": episode_steps, "learn_rewards": learn_rewards, "bins": binning}
    try:
        run = agents.explore(world, chosen, steps, seed, **options)
    except agents.Interrupted as stop:
        if not len(stop.run):
            raise
        _save(stop.run, out, domain)
        raise KeyboardInterrupt(f"Go on with --resume {typed(out)} --out {typed(out)}.") from None
    _save(run, out, domain)


def _save(run: "Exploration", out: Path, domain: str) -> None:
    from fdbn.common.folders import replacing_folder
    from spi import agents
    from spi.agents.saving import registered_name

    with replacing_folder(out, KIND, FILES) as draft:
        _write(run, draft, f"{registered_name(type(run.agent), agents.AGENTS)} in {domain}")
        names = sorted(path.name for path in draft.iterdir())
    print(_summary(run))
    print(f"Wrote {', '.join(names)} to {out}.")


def _world(name: str, options: dict[str, Any]) -> Any:
    import gymnasium

    import domains

    if name in domains.DOMAINS:
        return domains.make(name, **options)
    if ":" not in name and not any(name in (s.id, s.name) for s in gymnasium.registry.values()):
        raise unknown("domain", name, [*domains.DOMAINS, *gymnasium.registry])
    if options:
        raise InputError(f"{name} is a Gymnasium id, and takes no {listing(options)}.")
    return name


def _write(run: "Exploration", folder: Path, title: str) -> None:
    import pandas as pd

    from fdbn.storage.tables import reward_tables, write_csv

    # The agent's log also has what it started from, so a run resumed in place loses nothing.
    write_csv(run.agent.log.frame(), folder / "log.csv")
    if run.agent.rewards is not None:
        with suppress(TooLargeError):
            table = reward_tables(run.agent.rewards, run.agent.space, run.agent.log.actions)
            write_csv(table, folder / "rewards.csv")
    progress = pd.DataFrame({"step": range(1, len(run) + 1), "reward": run.reward})
    if run.regret is not None:
        progress["regret"] = run.regret
    write_csv(progress, folder / "progress.csv")
    run.plot(title).savefig(folder / "reward.png", dpi=110)
    run.agent.model.save(folder / "model.fdbn")
    run.agent.save(folder / "agent.fdbn")


def _summary(run: "Exploration") -> str:
    """Reward and regret in a few stretches of the run, and in all of it."""
    width = -(-len(run) // STRETCHES)
    stretches = [
        (f"{a + 1}-{min(a + width, len(run))}", a, a + width) for a in range(0, len(run), width)
    ]
    lines = [
        f"{'steps':<16}{'reward per step':>16}" + ("" if run.regret is None else f"{'regret':>12}")
    ]
    for name, first, last in [*stretches, ("all", 0, len(run))]:
        regret = "" if run.regret is None else f"{run.regret[first:last].sum():>12.1f}"
        lines.append(f"{name:<16}{run.reward[first:last].mean():>16.3f}{regret}")
    return "\n".join(lines)
