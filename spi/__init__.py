"""Planning with learned networks: safe policy improvement offline, and agents online."""

from fdbn.common.lazy import exports

_HOMES = {
    "Result": "spi.results.result",
    "agent": "spi.agents",
    "load": "spi.results.loading",
    "load_agent": "spi.agents",
    "explore": "spi.agents",
    "study": "spi.studies",
    "assess": "spi.improvement.assess",
    "improve": "spi.improvement.improve",
    "evaluate": "spi.planning",
    "solve": "spi.planning",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
