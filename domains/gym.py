"""Gymnasium both ways: the domains as environments, and an environment as a log."""

from collections.abc import Iterable
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from fdbn.common.arrays import Ints, Seed, choose
from fdbn.common.progress import track
from fdbn.common.settings import whole
from fdbn.environments import Simulation, seed_number
from fdbn.errors import InputError, listing
from fdbn.experience import Experience
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.situations import Situations
from fdbn.space import CODE, Variable

EPISODE_STEPS = 1000
# The horizons that are not the usual one. Registering must not have to build a domain.
HORIZONS = {"taxi": 200}


class DomainEnv(gymnasium.Env):
    """A domain, by name or as an `MDP`. Observations and actions are the places of their labels."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 4}  # type: ignore[misc]

    def __init__(self, domain: str | MDP, render_mode: str | None = None, **options: Any) -> None:
        from domains.catalogue import make

        self.mdp = domain if isinstance(domain, MDP) else make(domain, **options)
        self.render_mode = render_mode
        self.observation_space = MultiDiscrete(list(self.mdp.space.sizes))
        self.action_space = Discrete(len(self.mdp.actions))
        self._simulation = Simulation(self.mdp)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Ints, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulation.rng = self.np_random
        self._state = self._simulation.reset()
        return self._state.astype(np.int64), {}

    def step(self, action: Any) -> tuple[Ints, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(f"The action is {action!r}. It must be in {self.action_space}.")
        self._state, reward, terminated, _ = self._simulation.step(int(action))
        return self._state.astype(np.int64), reward, terminated, False, {}

    def render(self) -> Any:
        return self.mdp.space.describe(self._state) if self.render_mode else None


def register(names: Iterable[str]) -> None:
    """Register each domain as `fdbn/NAME-v0`, with episodes cut off at its horizon."""
    for name in names:
        if f"fdbn/{name}-v0" not in gymnasium.registry:
            gymnasium.register(
                f"fdbn/{name}-v0",
                "domains.gym:DomainEnv",
                max_episode_steps=HORIZONS.get(name, MDP.horizon),
                kwargs={"domain": name},
            )


def record(
    env: gymnasium.Env | str,
    episodes: int,
    policy: Any = "uniform",
    seed: Seed = 0,
    episode_steps: int | None = None,
    bins: Any = None,
) -> Log:
    """A log of `episodes` in an environment, or in the one with this id.

    `policy` is "uniform", a policy table, a `Policy`, or a function from `{variable: value}` to an
    action. Episodes are cut off after `episode_steps`: by default the environment's own limit, or
    1,000 if it has none. A float `Box` needs `bins`, unless a `Policy` brings its own.
    """
    from fdbn.reading import read_policy
    from fdbn.reading.gymnasium_env import Environment, make_world

    own = policy.space if isinstance(policy, Policy) else None
    world, seed = make_world(env, bins, own), seed_number(seed)
    if episode_steps is None:
        spec = world.env.spec if isinstance(world, Environment) else None
        episode_steps = (spec and spec.max_episode_steps) or EPISODE_STEPS
    # One that works with raw numbers, the time or today's practice is no table.
    asked = own is not None and (
        policy.defers or policy.clock or any(v.edges for v in own.variables)
    )
    if not asked and (own is not None or not callable(policy)):
        policy = read_policy(policy, world.space, world.actions)
    rng, actions = np.random.default_rng([seed, 1]), Variable("action", world.actions)

    def act(state: Ints) -> int:
        if not isinstance(policy, Policy):
            return actions.code(policy(world.show(state)))
        if asked:
            return actions.code(_ask(policy, world.show(state), seen.next_step, actions, rng))
        if not policy.covers(state[None])[0]:
            raise InputError(f"The policy has no row for {world.space.describe(state)}. Add one.")
        return int(choose(policy(state[None]), rng)[0])

    seen, run = Experience(world.space, world.actions), world.run(act, seed, episode_steps)
    for _ in track(range(whole("episodes", episodes)), "Logging"):
        seen.add(*next(run))
        while seen.in_episode:
            seen.add(*next(run))
    return world.with_numbers(seen.log())


def _ask(
    policy: Policy, shown: dict[str, Any], time: int, actions: Variable, rng: np.random.Generator
) -> str:
    """A policy's action. What it leaves to today's practice is played at random."""
    space = policy.space
    if lacking := [name for name in space.names if name not in shown]:
        raise InputError(f"The policy needs {listing(lacking)}, which the environment lacks.")
    codes = np.array([[v.find(shown[v.name]) for v in space.variables]], dtype=CODE)
    raw = {x: np.array([float(shown[v.name])]) for x, v in enumerate(space.variables) if v.edges}
    chances = policy.at(Situations(codes, space.values(codes, raw), np.array([time])))[0]
    rest = np.full(actions.size, max(1 - chances.sum(), 0) / actions.size)
    return (*policy.actions, *actions.labels)[choose(np.append(chances, rest)[None], rng)[0]]
