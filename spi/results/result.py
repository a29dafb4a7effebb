"""The answer to "can I do better?"."""

from dataclasses import dataclass
from os import PathLike

from fdbn.log import Log
from fdbn.model import Model
from fdbn.policy import Policy
from fdbn.rules import Rules
from spi.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`summary` is the content of summary.json; docs/improve.md describes its keys.

    `policy` is the baseline on `keep-baseline`, or None if the baseline was only estimated.
    `baseline` is the given or estimated one. A loaded result has neither that nor the `log`.
    `rules` state the change in a few lines, if those earned a bound of their own.
    """

    summary: Summary
    model: Model
    policy: Policy | None
    baseline: Policy | None
    log: Log | None
    rules: Rules | None = None

    def __repr__(self) -> str:
        from spi.results.text import answer

        return answer(self.summary)

    def _repr_html_(self) -> str:
        from spi.results.report import result_html

        return result_html(self)

    def save(self, out: str | PathLike[str]) -> None:
        """Write the result folder."""
        from spi.results.folder import save_result

        save_result(self, out)
