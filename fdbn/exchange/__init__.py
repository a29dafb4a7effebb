"""Networks for and from other tools.

The readers and writers are our own, as pgmpy's rename labels, round numbers, misread what other
tools write and have no temporal forms. The tests hold them against both pgmpy and pyAgrum.
"""

from fdbn.exchange.exporting import export
from fdbn.exchange.importing import import_networks

__all__ = ["export", "import_networks"]
