"""`fdbn improve`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from spi.cli.log_options import LogOptions
from spi.cli.options import LearnerOptions, MethodOptions, given


def improve(
    log: Path,
    /,
    *,
    out: Path,
    baseline: str | None = None,
    rewards: Annotated[list[Path] | None, Parameter(consume_multiple=False)] = None,
    discount: float = 0.99,
    horizon: int | None = None,
    learner: str | None = None,
    method: str | None = None,
    confidence: float = 0.95,
    hidden_odds: float = 1.0,
    rules: int | None = None,
    never: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    at_most: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    seed: int = 0,
    planner: str = "auto",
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
        The folder for policy.csv, summary.json, model.fdbn and report.html.
    baseline
        The policy that made the log: a table, or uniform. By default it is estimated.
    rewards
        A reward table. May be repeated, and the tables add up. By default they are learned.
    discount
        What a reward one step later is worth, from 0 to 1. It may be 1 only if episodes end.
    horizon
        The process ends after this many decisions. By default it is read from the log.
    learner
        bayes (the default), or a paper's: flat, known-parents, sl, k-meteorologists, ssla or sla.
        Or pgmpy, or your own as file.py:Class. Any but the default gives an unverified result.
    method
        spibb (the default with a paper's learner), spibb-leq, soft-spibb, adv-soft-spibb or
        basic. Naming one gives an unverified result.
    confidence
        How sure the gain must be for the verdict improved.
    hidden_odds
        Let the bound allow for something unlogged that moves a decision's odds by this factor.
    rules
        Make the policy at most this many plain rules.
    never
        Forbid an action, as "drug WHEN egfr < 30". May be repeated.
    at_most
        Cap an action's share of the decisions, as call=0.1. May be repeated.
    seed
        Fixes every random step.
    planner
        auto, exact or approximate.
    """
    import spi
    from fdbn.common.registry import imported
    from spi.results.folder import check_out

    check_out(out)
    result = spi.improve(
        log,
        baseline=baseline,
        rewards=rewards,
        discount=discount,
        learner=imported(learner),
        method=method,
        confidence=confidence,
        horizon=horizon,
        hidden_odds=hidden_odds,
        rules=rules,
        never=never,
        at_most=at_most,
        seed=seed,
        planner=planner,
        **given(log_options, learner_options, method_options),
    )
    result.save(out)
    print(f"{result!r}\n\nWritten to {out}. Open {out / 'report.html'} for the details.")
