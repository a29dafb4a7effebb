"""Groups of flags that several commands share. A flag that is left out keeps its default."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter


class Options:
    """A dataclass of flags, all None unless given."""

    def keywords(self) -> dict[str, Any]:
        """The flags that were given, as Python options."""
        return {name: value for name, value in vars(self).items() if value is not None}


@Parameter(name="*", group="Learner options", negative=())
@dataclass(frozen=True)
class LearnerOptions(Options):
    """The learners' settings. Which learner to use is each command's own flag.

    Parameters
    ----------
    min_count
        m: an estimate is known once this many transitions are behind it. For the papers' learners.
    in_degree
        d: the size of the candidate parent sets. For sl and k-meteorologists.
    tolerance
        ε₁: how far apart (L1) two estimates may be and still agree. For sl and k-meteorologists.
    mismatches
        c: how often two candidates differ before the worse is dropped. For k-meteorologists.
    parents
        A JSON file {action: {variable: [parent, ...]}}. For known-parents, which it selects.
    accuracy
        ε: take the thresholds from the theory, so that what is known is this close to the truth.
    risk
        δ: the chance that the theory's accuracy fails. Goes with --accuracy.
    order
        A JSON file with the order in which to try parents: a list, or one per variable. For ssla.
    alike
        Learn one structure for variables that are alike. For ssla and sla.
    extension
        The most variables that are added to a parent set at once. For sla.
    false_alarm
        ρ: the allowed chance of taking in a variable that is no parent. For ssla and sla.
    require
        An arc that must be there, as parent->child. May be repeated. For bayes.
    forbid
        An arc that must not be there, as parent->child. May be repeated. For bayes.
    same_slice
        Whether variables that move together may be joined. By default they may. For bayes, pgmpy.
    search
        hill-climb (the default), ges or pc. For pgmpy.
    score
        bic (the default), aic, k2, bdeu, bds, bic-g, aic-g, bic-cg or aic-cg; with pc, chi_square
        (the default), g_sq, pearsonr or fisher_z. For pgmpy.
    """

    min_count: int | None = None
    in_degree: int | None = None
    tolerance: float | None = None
    mismatches: int | None = None
    parents: Path | None = None
    accuracy: float | None = None
    risk: float | None = None
    order: Path | None = None
    alike: bool | None = None
    extension: int | None = None
    false_alarm: float | None = None
    require: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    forbid: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    same_slice: Annotated[bool | None, Parameter(negative="--no-same-slice")] = None
    search: str | None = None
    score: str | None = None


@Parameter(name="*", group="Method options")
@dataclass(frozen=True)
class MethodOptions(Options):
    """The methods' settings.

    Parameters
    ----------
    soft_epsilon
        ε: each state's budget of change, for soft-spibb and adv-soft-spibb. By default 1.
    soft_delta
        δ in those methods' error bounds. By default 0.05.
    """

    soft_epsilon: float | None = None
    soft_delta: float | None = None


@Parameter(name="*", group="Domain options")
@dataclass(frozen=True)
class DomainOptions(Options):
    """The benchmark domains' settings.

    Parameters
    ----------
    machines
        For sysadmin. By default 9.
    topology
        For sysadmin: bidirectional-ring (the default), ring, star or grid.
    sectors
        For stock-trading. By default 3.
    stocks
        For stock-trading: the stocks in each sector. By default 2.
    rain
        For taxi: moves slip sideways one time in five.
    temperature
        Of the softmax baseline, for sysadmin (3), stock-trading (2) and taxi (2).
    variables
        For random (7) and trap (6).
    actions
        For random and trap. By default 4.
    values
        For random and trap: each variable's number of values. By default 2.
    shared
        For random: whether actions share most of their CPDs. By default they do.
    quality
        For random and trap: where the baseline is between uniform (0) and optimal (1): 0.5.
    conditions
        For trap: how many variables decide whether the tempting action ruins. By default 2.
    chance
        For trap: how often the baseline takes it there. By default 0.002.
    domain_seed
        For random, trap and the everyday worlds: which world to draw. By default 0.
    hidden_odds
        For referral and follow-up: how far something unlogged moves a decision's odds: 2.
    effect
        For referral and follow-up: what treatment truly adds to the reward: -0.1.
    """

    machines: int | None = None
    topology: str | None = None
    sectors: int | None = None
    stocks: int | None = None
    rain: Annotated[bool | None, Parameter(negative=())] = None
    temperature: float | None = None
    variables: int | None = None
    actions: int | None = None
    values: int | None = None
    shared: bool | None = None
    quality: float | None = None
    conditions: int | None = None
    chance: float | None = None
    domain_seed: int | None = None
    hidden_odds: float | None = None
    effect: float | None = None

    def keywords(self) -> dict[str, Any]:
        """The flags that were given, as options for `domains.make`."""
        return {name.removeprefix("domain_"): value for name, value in super().keywords().items()}


def given(*groups: Any) -> dict[str, Any]:
    """The keywords of several groups of flags. A group of which none was given is None."""
    return {name: value for group in groups if group for name, value in group.keywords().items()}
