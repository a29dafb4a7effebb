"""Dynamic Bayesian networks, one per action, learned from a log of decisions."""

from fdbn.common.lazy import exports

_HOMES = {
    "InputError": "fdbn.errors",
    "Learner": "fdbn.learners",
    "Log": "fdbn.log",
    "MDP": "fdbn.mdp",
    "Model": "fdbn.model",
    "Policy": "fdbn.policy",
    "Space": "fdbn.space",
    "compare": "fdbn.comparison",
    "from_networks": "fdbn.networks",
    "import_networks": "fdbn.exchange",
    "inspect_log": "fdbn.reading",
    "learn": "fdbn.learners",
    "load": "fdbn.storage.models",
    "plot_arcs": "fdbn.display.plots",
    "plot_cpd": "fdbn.display.plots",
    "plot_effects": "fdbn.display.effects",
    "plot_elimination": "fdbn.display.plots",
    "plot_network": "fdbn.display.plots",
    "read_log": "fdbn.reading",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
