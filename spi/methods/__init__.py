"""The methods, by name. Each turns an estimated problem and a baseline into a policy."""

from typing import Any

from fdbn.common.registry import build
from spi.methods.base import Method, pair_counts, plan_with

METHODS = {
    "spibb": "spi.methods.bootstrapping:SPIBB",
    "spibb-leq": "spi.methods.bootstrapping:SPIBBLeq",
    "soft-spibb": "spi.methods.soft:SoftSPIBB",
    "adv-soft-spibb": "spi.methods.soft:AdvSoftSPIBB",
    "basic": "spi.methods.basic:Basic",
}

__all__ = ["METHODS", "Method", "make_method", "pair_counts", "plan_with"]


def make_method(method: str | type[Method] | Method = "spibb", **options: Any) -> Method:
    """A method from its name or class."""
    return build("method", method, METHODS, options)
