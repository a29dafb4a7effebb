"""Notebook displays and plots. Matplotlib, pgmpy and networkx load only where they are used."""

from fdbn.common.lazy import exports

_HOMES = {
    "comparison_html": "fdbn.display.pages",
    "log_html": "fdbn.display.pages",
    "model_html": "fdbn.display.pages",
    "network_html": "fdbn.display.pages",
    "policy_html": "fdbn.display.pages",
    "rules_html": "fdbn.display.pages",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
