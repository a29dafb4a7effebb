"""pgmpy's network, with a notebook display."""

from pgmpy.models import DiscreteBayesianNetwork

from fdbn.model import Model


class Network(DiscreteBayesianNetwork):
    """`origin` is the model and action that it came from, which hold the evidence to show."""

    origin: tuple[Model, int] | None = None

    def copy(self) -> "Network":
        """As pgmpy's, which would lose the display and the bin edges."""
        twin = super().copy()
        twin.__class__ = Network
        twin.graph.update(self.graph)
        twin.origin = self.origin
        return twin

    def _repr_html_(self) -> str | None:
        from fdbn.display import network_html

        return network_html(self, self.origin)
