"""Reading a result folder back, as a result or as a policy to judge."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from fdbn.errors import InputError
from fdbn.log import Log
from fdbn.policy import AS_TODAY, Policy
from fdbn.reading.judged import policy_for
from fdbn.storage import models, records
from spi.results.folder import SUMMARY
from spi.results.policy_file import MODEL, RECORDS, STORED_RULES, stored_policy
from spi.results.result import Result


def load(folder: str | PathLike[str]) -> Result:
    """What `Result.save` wrote. The log and an estimated baseline are not stored."""
    folder = Path(folder).expanduser()
    policy = stored_policy(folder)
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {folder / SUMMARY}: {error}. Save it again.") from None
    if not isinstance(summary, dict) or not {
        "data",
        "change",
        "confidence",
        "expected_gain",
    } <= set(summary):
        raise InputError(f"{folder} was not written by `fdbn improve` or `Result.save`.")
    summary, rules = _migrated(summary), None
    model = models.load(folder / MODEL)
    if (folder / STORED_RULES).exists():
        rules = records.load_policy(folder / STORED_RULES, RECORDS)
    return Result(summary, model, policy, None, None, rules)  # type: ignore[arg-type]


def _migrated(summary: dict[str, Any]) -> dict[str, Any]:
    """With the keys that format version 1 lacks. Its bounds stood on the model alone."""
    lacking: dict[str, Any] = dict.fromkeys(
        ["log_check", "rules", "horizon", "hidden_odds", "tipping_odds", "strongest_logged"]
    )
    lacking |= {
        "evidence": None if summary["confidence"] is None else "model",
        "model_gain": summary["expected_gain"],
        "restrictions": [],
        "advantages": [],
    }
    change = summary["change"] and {"as_today": 0.0} | summary["change"]
    return (
        summary
        | {key: summary.get(key, value) for key, value in lacking.items()}
        | {"change": change}
    )


def any_policy(source: Any, log: Log) -> Policy:
    """Anything that `assess` takes as a policy, over the space, actions and clock of `log`."""
    if isinstance(source, Result):
        source = source.policy or AS_TODAY
    elif _is_folder(source, log):
        source = stored_policy(Path(source).expanduser()) or AS_TODAY
    return policy_for(source, log)


def _is_folder(source: Any, log: Log) -> bool:
    named = isinstance(source, PathLike) or (isinstance(source, str) and source not in log.actions)
    return named and Path(source).expanduser().is_dir()
