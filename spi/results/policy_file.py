"""A result folder's policy: `policy.fdbn`, with `policy.csv` as its view if it can be listed."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from fdbn import reading
from fdbn.common.drafts import recover
from fdbn.errors import InputError
from fdbn.policy import Policy, TablePolicy
from fdbn.rules import Rules
from fdbn.storage import archive, models, records
from fdbn.storage.tables import write_csv

POLICY, TABLE, MODEL = "policy.fdbn", "policy.csv", "model.fdbn"
RULES, SQL, STORED_RULES = "rules.csv", "rules.sql", "rules.fdbn"
# Format version 1 kept a policy's tables in these.
ROWS, BASELINE = "policy-rows.fdbn", "baseline.fdbn"
# The only things that a file can ask to have built.
RECORDS = {
    "table": "fdbn.policy:TablePolicy",
    "timed": "fdbn.policy:TimedPolicy",
    "rules": "fdbn.rules:Rules",
    "condition": "fdbn.conditions.condition:Condition",
    "limits": "spi.restrictions:Limits",
    "clock": "fdbn.log:Clock",
    "guarded": "spi.restrictions:Guarded",
    "fitted": "spi.improvement.fitted_policy:FittedPolicy",
    "brake": "spi.beliefs.brakes:Brake",
    "picker": "spi.improvement.picking:Picker",
    "practice": "spi.beliefs.practice:Practice",
    "fenced support": "spi.beliefs.holes:FencedSupport",
    "predictors": "spi.beliefs.predictors:Predictors",
    "expansion": "fdbn.learners.regression.expansion:Expansion",
    "curve": "fdbn.learners.regression.expansion:Curve",
    "surface": "fdbn.learners.regression.expansion:Surface",
    "forest": "fdbn.learners.forest:Forest",
    "rewards": "fdbn.rewards:Rewards",
    "term": "fdbn.rewards:Term",
    "support": "spi.constraints:Support",
    "estimate": "spi.beliefs.estimated_baseline:EstimatedBaseline",
    "action values": "spi.approximate.lookahead:ActionValues",
    "basis": "spi.approximate.basis:Basis",
    "greedy": "spi.approximate.policy:LookaheadPolicy",
    "lookahead": "spi.improvement.caution:CautiousPolicy",
    "doubts": "spi.improvement.caution:Doubts",
    "hint": "spi.improvement.hint:Hint",
}


def write_policy(policy: Policy, folder: Path) -> None:
    records.save_policy(policy, folder / POLICY, RECORDS)
    if policy.listable:
        write_csv(policy.table(), folder / TABLE)


def write_rules(rules: Rules, folder: Path) -> None:
    records.save_policy(rules, folder / STORED_RULES, RECORDS)
    write_csv(rules.file(), folder / RULES)
    (folder / SQL).write_text(f"{rules.sql()}\n", encoding="utf-8", newline="\n")


def load_policy(folder: str | PathLike[str]) -> Policy:
    """The policy of a result folder."""
    policy = stored_policy(folder)
    if policy is None:
        raise InputError(
            f"{folder} holds no policy. When the verdict is keep-baseline and no baseline was "
            "given, the answer is to change nothing: see summary.json."
        )
    return policy


def stored_policy(folder: str | PathLike[str]) -> Policy | None:
    """As `load_policy`, but None if the answer was to change nothing."""
    folder = Path(folder)
    recover(folder)
    if not (folder / MODEL).is_file():
        raise InputError(
            f"{folder} is not a result folder: it has no {MODEL}. "
            "Give the folder that `fdbn improve --out` wrote."
        )
    policy = records.load_policy(folder / POLICY, RECORDS) if (folder / POLICY).exists() else None
    if (folder / ROWS).exists() or policy is None:
        return _version_1(folder, policy)
    return policy


def _version_1(folder: Path, policy: Policy | None) -> Policy | None:
    """The tables that answer before `policy`."""
    model = models.load(folder / MODEL)
    for path in filter(Path.exists, (folder / BASELINE, folder / ROWS)):
        meta, arrays = archive.read_archive(path, "policy table")
        with archive.reading(path, "policy table"):
            for k, scope in reversed(list(enumerate(meta["scopes"]))):
                keys = arrays[f"keys{k}"]
                rows = arrays[f"chances{k}"].reshape(len(keys), len(model.actions))
                policy = TablePolicy(model.space, model.actions, tuple(scope), keys, rows, policy)
    if (folder / TABLE).exists():
        table = reading.read_policy(folder / TABLE, model.space, model.actions)
        return replace(table, otherwise=policy) if isinstance(table, TablePolicy) else table
    return policy
