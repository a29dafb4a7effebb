"""The records in summary.json. docs/improve.md describes their keys."""

from typing import Literal, NotRequired, TypedDict

from fdbn.assumptions.finding import Finding
from spi.methods.guarantee import Guarantee

Verdict = Literal["improved", "keep-baseline", "unverified"]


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


class Figures(TypedDict):
    """What a way of improving finds."""

    verdict: Verdict
    reason: str
    baseline_value: float
    policy_value: float
    expected_gain: float
    improvement_lower_bound: float | None
    confidence: float | None
    planner: str
    assumptions: list[Finding] | None
    needs_data: list[Need]
    guarantee: NotRequired[Guarantee]


class Choices(TypedDict):
    learner: str
    method: str
    seed: int


class Summary(Figures, Choices):
    discount: float
    baseline: str
    rewards: str
    termination: str
    reward_terms: list[list[str]]
    known_share: float
    change: Change | None
    data: Data
    limits: list[str]
