"""The result folder: writing it, and reading its policy back."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from fdbn import limits
from fdbn.common.folders import check_folder, replacing_folder
from fdbn.errors import InputError
from fdbn.model import Model
from fdbn.policy import Policy, TablePolicy
from fdbn.reading import read_policy
from fdbn.storage import archive, models
from fdbn.storage.tables import write_csv
from spi.offline.result import Result

KIND = "result"
TABLE, SUMMARY, MODEL, REPORT = "policy.csv", "summary.json", "model.fdbn", "report.html"
# A policy that cannot be listed: tables over some states or variables, then a function.
ROWS, FUNCTION = "policy-rows.fdbn", "policy.fdbn"
# The given baseline, which answers for states that policy.csv cannot match.
BASELINE = "baseline.fdbn"
FILES = (TABLE, SUMMARY, MODEL, REPORT, ROWS, FUNCTION, BASELINE)


def check_out(out: str | PathLike[str]) -> None:
    """Refuse a folder that a result could not be saved in, before the work is done."""
    check_folder(out, KIND, FILES)


def save_result(result: Result, out: str | PathLike[str]) -> None:
    """Write a result in place of any earlier one. Files that are not a result's stay."""
    from spi.report import page

    with replacing_folder(out, KIND, FILES) as draft:
        if result.policy is not None:
            write_policy(result.policy, draft)
        if (draft / TABLE).exists() and result.summary.get("baseline") == "given":
            _write_tables(result.baseline, draft / BASELINE)
        write_json(result.summary, draft / SUMMARY)
        result.model.save(draft / MODEL)
        (draft / REPORT).write_text(page(result), encoding="utf-8")


def write_json(data: Any, path: Path) -> None:
    text = json.dumps(data, indent=2, ensure_ascii=False, default=archive.plain)
    path.write_text(f"{text}\n", encoding="utf-8")


def write_policy(policy: Policy, folder: Path) -> None:
    """Write policy.csv or, if the states are too many to list, what `load_policy` needs."""
    if policy.space.size <= limits.LISTED_STATES:
        write_csv(policy.table(), folder / TABLE)
        return
    rest = _write_tables(policy, folder / ROWS)
    if rest is not None:
        from spi.approximate import save_policy

        save_policy(rest, folder / FUNCTION)


def _write_tables(policy: Policy | None, path: Path) -> Policy | None:
    """Store the tables that `policy` starts with, and return what answers after them."""
    tables: list[TablePolicy] = []
    while isinstance(policy, TablePolicy):
        tables.append(policy)
        policy = policy.otherwise
    if tables:
        meta = {"scopes": [table.scope for table in tables], "continues": policy is not None}
        arrays: archive.Arrays = {f"keys{k}": table.keys for k, table in enumerate(tables)}
        arrays |= {f"chances{k}": table.chances for k, table in enumerate(tables)}
        archive.write_archive(path, "policy table", meta, arrays)
    return policy


def load_policy(folder: str | PathLike[str]) -> Policy:
    """The policy of a result folder."""
    folder = Path(folder)
    if not (folder / MODEL).is_file():
        raise InputError(
            f"{folder} is not a result folder: it has no {MODEL}. "
            "Give the folder that `fdbn improve --out` wrote."
        )
    if (folder / TABLE).exists():
        model = models.load(folder / MODEL)
        policy = read_policy(folder / TABLE, model.space, model.actions)
        if isinstance(policy, TablePolicy) and (folder / BASELINE).exists():
            return replace(policy, otherwise=_load_tables(folder / BASELINE, model))
        return policy
    if (folder / ROWS).exists():
        return _load_tables(folder / ROWS, models.load(folder / MODEL), folder / FUNCTION)
    if (folder / FUNCTION).exists():
        return _load_function(folder / FUNCTION)
    raise InputError(
        f"{folder} holds no policy. When the verdict is keep-baseline and no baseline was given, "
        f"the answer is to change nothing: see {SUMMARY}."
    )


def _load_tables(path: Path, model: Model, rest: Path | None = None) -> Policy:
    meta, arrays = archive.read_archive(path, "policy table")
    with archive.reading(path, "policy table"):
        policy = _load_function(rest) if rest and meta["continues"] else None
        for k, scope in reversed(list(enumerate(meta["scopes"]))):
            keys = arrays[f"keys{k}"]
            chances = arrays[f"chances{k}"].reshape(len(keys), len(model.actions))
            policy = TablePolicy(model.space, model.actions, tuple(scope), keys, chances, policy)
        if policy is None:
            raise ValueError("expected a table")
    return policy


def _load_function(path: Path) -> Policy:
    from spi.approximate import load_policy

    return load_policy(path)
