"""The answer to "what would this policy have earned?"."""

from dataclasses import dataclass
from os import PathLike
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

    def __repr__(self) -> str:
        from spi.results.text import assessed

        return assessed(self.policies)

    def _repr_html_(self) -> str:
        from spi.results.report import assessment_html

        return assessment_html(self)

    def save(self, out: str | PathLike[str]) -> None:
        """Write summary.json and report.html to a folder."""
        from spi.results.folder import save_assessment

        save_assessment(self, out)

    def table(self) -> pd.DataFrame:
        """The policies side by side."""
        return pd.DataFrame.from_dict(self.policies, "index")[list(COLUMNS)]
