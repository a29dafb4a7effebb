"""Gymnasium both ways: the domains as environments, and any discrete environment as a log."""

from collections.abc import Iterable
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from fdbn.common.arrays import Ints, Seed, choose
from fdbn.common.progress import track
from fdbn.common.settings import whole
from fdbn.environments import Environment, Simulation, make_world, seed_number
from fdbn.errors import InputError
from fdbn.experience import Experience
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.space import Variable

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
) -> Log:
    """A log of `episodes` in an environment, or in the one with this id.

    `policy` is "uniform", a policy table, a `Policy`, or a function from `{variable: value}` to an
    action. Episodes are cut off after `episode_steps`: by default the environment's own limit, or
    1,000 if it has none.
    """
    from fdbn.reading import read_policy

    world, seed = make_world(env), seed_number(seed)
    if episode_steps is None:
        spec = world.env.spec if isinstance(world, Environment) else None
        episode_steps = (spec and spec.max_episode_steps) or EPISODE_STEPS
    if isinstance(policy, Policy) or not callable(policy):
        policy = read_policy(policy, world.space, world.actions)
    rng, actions = np.random.default_rng([seed, 1]), Variable("action", world.actions)

    def act(state: Ints) -> int:
        if not isinstance(policy, Policy):
            return actions.code(policy(world.show(state)))
        if not policy.covers(state[None])[0]:
            raise InputError(f"The policy has no row for {world.space.describe(state)}. Add one.")
        return int(choose(policy(state[None]), rng)[0])

    seen, run = Experience(world.space, world.actions), world.run(act, seed, episode_steps)
    for _ in track(range(whole("episodes", episodes)), "Logging"):
        seen.add(*next(run))
        while seen.in_episode:
            seen.add(*next(run))
    return seen.log()
