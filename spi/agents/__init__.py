"""Agents that learn while they act, by name."""

from typing import TYPE_CHECKING, Any

from fdbn.common.lazy import exports
from fdbn.common.registry import build

if TYPE_CHECKING:
    from spi.agents.base import Agent

AGENTS = {
    "thompson": "spi.agents.thompson:Thompson",
    "rmax": "spi.agents.rmax:RMax",
    "factored-rmax": "spi.agents.rmax:FactoredRMax",
    "slf-rmax": "spi.agents.rmax:SLFRMax",
    "met-rmax": "spi.agents.rmax:MetRMax",
    "lse-rmax": "spi.agents.lse:LSERMax",
}
_HOMES = {
    "Agent": "spi.agents.base",
    "Exploration": "spi.agents.running",
    "Interrupted": "spi.agents.running",
    "explore": "spi.agents.running",
    "load_agent": "spi.agents.saving",
}
__all__ = ["AGENTS", "agent", *_HOMES]
__getattr__ = exports(__name__, _HOMES)


def agent(name: Any = "thompson", **options: Any) -> "Agent":
    """An agent from its name or class, with `act(state)` and `observe(...)`.

    It takes `variables={name: values}`, `actions=[...]`, and optionally `rewards` (tables), `seed`,
    a `log` to start from, a `learner`, and the options of the agent and its learner.
    """
    return build("agent", name, AGENTS, options)
