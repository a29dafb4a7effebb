"""The answer to "what would this policy have earned?"."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from spi.results.summary import Assessed

COLUMNS = ("verdict", "gain", "gain_low", "gain_high", "value", "evidence", "supported_share")


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """`policies` has each policy's summary by name. docs/assess.md describes the keys."""

    policies: dict[str, Assessed]
    several: bool

    @property
    def summary(self) -> Any:
        """The one policy's summary or, for a dict of policies, a dict of their summaries."""
        return self.policies if self.several else next(iter(self.policies.values()))

    def __getitem__(self, name: str) -> "Assessment":
        return Assessment({name: self.policies[name]}, False)

    def table(self) -> pd.DataFrame:
        """The policies side by side."""
        return pd.DataFrame.from_dict(self.policies, "index")[list(COLUMNS)]
