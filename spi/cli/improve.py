"""`fdbn improve`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from spi.cli.judging_options import JudgingOptions
from spi.cli.log_options import LogOptions
from spi.cli.options import LearnerOptions, MethodOptions, given


def improve(
    log: Path,
    /,
    *,
    out: Path,
    learner: str | None = None,
    method: str | None = None,
    rules: int | None = None,
    never: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    at_most: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    planner: str = "auto",
    judging_options: JudgingOptions | None = None,
    log_options: LogOptions | None = None,
    learner_options: LearnerOptions | None = None,
    method_options: MethodOptions | None = None,
) -> None:
    """Find a better policy from a log, safely.

    Parameters
    ----------
    log
        The log of decisions: one row for each, with or without next_ columns.
    out
        The folder for the policy, its rules, summary.json, model.fdbn and report.html.
    learner
        bayes (the default), or a paper's: flat, known-parents, sl, k-meteorologists, ssla or sla.
        Or pgmpy, or your own as file.py:Class. Any but the default gives an unverified result.
    method
        spibb (the default with a paper's learner), spibb-leq, soft-spibb, adv-soft-spibb or
        basic. Naming one gives an unverified result.
    rules
        Make the policy at most this many plain rules.
    never
        Forbid an action, as "drug WHEN egfr < 30". May be repeated.
    at_most
        Cap an action's share of the decisions, as call=0.1. May be repeated.
    planner
        auto, exact or approximate.
    """
    import spi
    from fdbn.common.registry import imported
    from spi.results.folder import check_out, written

    check_out(out)
    result = spi.improve(
        log,
        learner=imported(learner),
        method=method,
        rules=rules,
        never=never,
        at_most=at_most,
        planner=planner,
        **given(judging_options, log_options, learner_options, method_options),
    )
    result.save(out)
    print(f"{result!r}\n\n{written(out)}")
