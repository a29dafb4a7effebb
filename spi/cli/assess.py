"""`fdbn assess`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fdbn.errors import InputError
from spi.cli.judging_options import JudgingOptions
from spi.cli.log_options import LogOptions
from spi.cli.options import given


def assess(
    log: Path,
    /,
    *,
    policy: Annotated[list[str], Parameter(consume_multiple=False)],
    out: Path,
    judging_options: JudgingOptions | None = None,
    log_options: LogOptions | None = None,
) -> None:
    """Estimate what a policy would have earned, with an interval.

    Parameters
    ----------
    log
        The log of decisions: one row for each, with or without next_ columns.
    policy
        A policy table, a rules file, a result folder or an action's name. Repeat it to compare.
    out
        The folder for summary.json and report.html.
    """
    import spi
    from spi.results.folder import check_assessment_out, written

    check_assessment_out(out)
    policies = _named(policy) if len(policy) > 1 else policy[0]
    found = spi.assess(log, policies, **given(judging_options, log_options))
    found.save(out)
    print(f"{found!r}\n\n{written(out)}")


def _named(policies: list[str]) -> dict[str, str]:
    """Each policy by its file's name or, if two have the same, as it was typed."""
    from spi.improvement.assess import name_of

    for twice in (policy for policy in policies if policies.count(policy) > 1):
        raise InputError(f"--policy {twice} is given twice. Give each policy once.")
    names = list(map(name_of, policies))
    return dict(zip(names if len(set(names)) == len(names) else policies, policies, strict=True))
