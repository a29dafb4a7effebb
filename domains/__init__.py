"""Benchmark worlds with known networks, rewards and baselines."""

from typing import Any

from domains.gym import register
from fdbn.common.registry import build
from fdbn.mdp import MDP

DOMAINS = {
    "sysadmin": "domains.sysadmin:sysadmin",
    "stock-trading": "domains.stock_trading:stock_trading",
    "taxi": "domains.taxi:taxi",
    "random": "domains.random_world:random_world",
    "trap": "domains.trap:trap",
}


def make(name: str, **options: Any) -> MDP:
    """A benchmark world by name."""
    return build("domain", name, DOMAINS, options)


register(DOMAINS)
