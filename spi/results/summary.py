"""The records in summary.json. docs/improve.md describes their keys."""

from typing import Literal, NotRequired, TypedDict

from fdbn.assumptions.finding import Finding
from spi.methods.guarantee import Guarantee

Verdict = Literal["improved", "keep-baseline", "limited", "unverified"]


class ActionShare(TypedDict):
    action: str
    baseline: float
    policy: float


class Driver(TypedDict):
    variable: str
    importance: float


class ChangedState(TypedDict):
    state: dict[str, str]
    visits: float
    moved: float
    baseline: dict[str, float]
    policy: dict[str, float]


class Change(TypedDict):
    share_of_decisions: float
    as_today: float
    actions: list[ActionShare]
    variables: list[Driver]
    states: list[ChangedState]


class Need(TypedDict):
    state: dict[str, str]
    action: str
    uses: int
    visits: float
    reason: str


class Data(TypedDict):
    source: str
    transitions: int
    episodes: int
    variables: int
    states: int
    usual_values: dict[str, str]
    action_uses: dict[str, int]
    notes: list[str]


class LogCheck(TypedDict):
    gain: float
    low: float
    high: float


class RulesFound(TypedDict):
    rules: list[dict[str, str]]
    expected_gain: float
    improvement_lower_bound: float
    evidence: str


class LoggedOdds(TypedDict):
    variable: str
    odds: float


class Advantage(TypedDict):
    """By stretch of a number, whose middle is `at`: an action's lead over today's practice."""

    variable: str
    action: str
    at: list[float]
    lead: list[float]
    low: list[float]
    high: list[float]
    rows: list[int]
    uses: list[int]
    supported: list[float]


class Assessed(TypedDict):
    verdict: Literal["better", "worse", "unclear"]
    reason: str
    gain: float
    gain_low: float
    gain_high: float
    value: float
    baseline_value: float
    evidence: str
    supported_share: float
    unsupported: list[Need]
    model_gain: float
    log_check: LogCheck
    change: Change
    confidence: float
    hidden_odds: float
    discount: float
    horizon: int | None
    baseline: str
    data: Data


class Figures(TypedDict):
    """What a way of improving finds."""

    verdict: Verdict
    reason: str
    baseline_value: float
    policy_value: float
    expected_gain: float
    improvement_lower_bound: float | None
    confidence: float | None
    evidence: str | None
    model_gain: float
    log_check: LogCheck | None
    planner: str
    assumptions: list[Finding] | None
    needs_data: list[Need]
    rules: RulesFound | None
    hidden_odds: float | None
    tipping_odds: float | None
    strongest_logged: LoggedOdds | None
    advantages: list[Advantage]
    guarantee: NotRequired[Guarantee]


class Choices(TypedDict):
    learner: str
    method: str
    seed: int


class Summary(Figures, Choices):
    discount: float
    horizon: int | None
    restrictions: list[str]
    baseline: str
    rewards: str
    termination: str
    reward_terms: list[list[str]]
    known_share: float
    change: Change | None
    data: Data
    limits: list[str]
