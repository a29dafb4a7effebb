"""Running an agent in a domain or a Gymnasium environment."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from fdbn import limits
from fdbn.bellman import policy_iteration
from fdbn.common.arrays import Bools, Floats, Ints, Seed
from fdbn.common.progress import track
from fdbn.common.registry import resolve, settings_of
from fdbn.common.settings import whole
from fdbn.environments import Simulation, seed_number
from fdbn.experience import Experience
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.reading.gymnasium_env import make_world
from fdbn.space import Variable
from fdbn.tabular import tabulate
from spi.agents import AGENTS
from spi.agents import agent as make_agent
from spi.agents.base import Agent
from spi.agents.inputs import same_variables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STEPS = 10**7
REGRET_DISCOUNT = 0.99


@dataclass(frozen=True, eq=False, repr=False)
class Exploration(Log):
    """The log of a run, with the `agent` as the run left it.

    `regret` (row,) is V*(s) − Q*(s, a) at discount 0.99, or None if the true model is not known.
    """

    agent: Any = None
    regret: Floats | None = None

    def take(self, rows: Ints | Bools | slice) -> "Exploration":
        part: Any = super().take(rows)
        return replace(part, regret=None if self.regret is None else self.regret[rows])

    def plot(self, title: str | None = None) -> "Figure":
        """Reward over time, and regret if it is known."""
        from spi.agents.plot import plot

        return plot(self.reward, self.regret, title)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in `explore`, with the `run` so far. Its agent can be saved, and then resumed."""

    def __init__(self, run: Exploration) -> None:
        super().__init__()
        self.run = run


def explore(
    world: Any,
    agent: Any = "thompson",
    steps: int = 3000,
    seed: Seed = 0,
    *,
    episode_steps: int | None = None,
    learn_rewards: bool = False,
    watch: Callable[[int, Any], object] | None = None,
    bins: Any = None,
    **options: Any,
) -> Exploration:
    """Let an agent act for `steps` in a domain (an `MDP`), or a Gymnasium environment or id.

    `agent` is a name or a class, which gets the `options`, or any object with `act` and `observe`.
    In a domain it is told the rewards unless `learn_rewards`, and the true parents if its learner
    needs them. Episodes are cut off after `episode_steps`; in a domain whose episodes can end, by
    default after its horizon. `watch(step, agent)` is called after each step, counted from 1.
    A float `Box` needs `bins`, unless the agent already has them. Ctrl-C raises `Interrupted`.
    """
    limits.require(whole("steps", steps), STEPS, "steps", "Run the agent again to go on.")
    seed = seed_number(seed)
    world = make_world(world, bins, agent.space if isinstance(agent, Agent) else None)
    mdp = world.mdp if isinstance(world, Simulation) else None
    if episode_steps is None and mdp and mdp.rewards.ends:
        episode_steps = mdp.horizon
    actions = Variable("action", world.actions)
    if isinstance(agent, str | type) or not hasattr(agent, "act"):
        told = _told(mdp, agent, options, learn_rewards) if mdp else {}
        options = (
            {"variables": world.space, "actions": actions.values, "seed": seed} | told | options
        )
    agent = make_agent(agent, **options)
    if isinstance(agent, Agent):
        same_variables(world.space, agent.space, "The world")
        agent.experience.cut_off()

    # A user's own agent need not tell a cut-off from any other step.
    told_of_cuts = "truncated" in settings_of(agent.observe)

    seen = Experience(world.space, world.actions)
    run = world.run(lambda state: actions.code(agent.act(world.show(state))), seed, episode_steps)

    def so_far() -> Exploration:
        log = world.with_numbers(seen.log())
        return Exploration(**{f.name: getattr(log, f.name) for f in fields(log)}, agent=agent)

    try:
        for step in track(range(1, steps + 1), "Exploring"):
            state, action, outcome = next(run)
            agent.observe(
                world.show(state),
                actions.values[action],
                outcome.reward,
                world.show(outcome.state),
                terminated=outcome.terminated,
                **({"truncated": outcome.truncated} if told_of_cuts else {}),
            )
            seen.add(state, action, outcome)
            if watch:
                watch(step, agent)
        done = so_far()
        return replace(done, regret=regret(mdp, done)) if mdp else done
    except KeyboardInterrupt:
        raise Interrupted(so_far()) from None


def regret(mdp: MDP, log: Log) -> Floats:
    """V*(s) − Q*(s, a) for each row of a log in the domain's own codes."""
    problem = tabulate(mdp.model, mdp.rewards, mdp.starts, mdp.space.states())
    q = policy_iteration(problem, REGRET_DISCOUNT).q
    return (q.max(axis=1, keepdims=True) - q)[mdp.space.index(log.state), log.action]


def _told(mdp: MDP, agent: Any, options: dict[str, Any], learn_rewards: bool) -> dict[str, Any]:
    """What the papers let an agent know about a domain."""
    told: dict[str, Any] = {} if learn_rewards else {"rewards": mdp.rewards}
    default = getattr(resolve("agent", agent, AGENTS), "default_learner", None)
    if (options.get("learner") or default) == "known-parents":
        told["parents"] = mdp.model.structure()
    return told
