"""The linear form of a model of numbers, for pgmpy."""

from typing import Any

from fdbn.model import Model
from fdbn.slices import node_name


def gaussian_network(model: Model, action: int) -> Any:
    """The first slice's nodes are independent, each with its mean and spread in the log."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    responses = [model.response(name) for name in model.variables]
    names = [node_name(name, step) for step in (0, 1) for name in model.variables]
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(names)
    for x, response in enumerate(responses):
        intercept, *slopes = response.lines[action]
        arcs = {names[s]: slope for s, slope in zip(response.slots, slopes, strict=True) if slope}
        child, (mean, spread) = names[len(responses) + x], response.usual
        network.add_edges_from([(parent, child) for parent in arcs])
        weights = [intercept, *arcs.values()]
        network.cpds += [
            LinearGaussianCPD(names[x], [mean], spread),
            LinearGaussianCPD(child, weights, response.line_noise[action], list(arcs)),
        ]
    return network
