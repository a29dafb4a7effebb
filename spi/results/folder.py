"""The folders that a result and an assessment are saved in."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from fdbn.common.folders import check_folder, replacing_folder
from fdbn.storage.archive import plain
from spi.results.assessment import Assessment
from spi.results.policy_file import (
    BASELINE,
    MODEL,
    POLICY,
    ROWS,
    RULES,
    SQL,
    STORED_RULES,
    TABLE,
    write_policy,
    write_rules,
)
from spi.results.report import assessment_page, page
from spi.results.result import Result

KIND, ASSESSMENT = "result", "assessment"
SUMMARY, REPORT = "summary.json", "report.html"
FILES = (TABLE, SUMMARY, MODEL, REPORT, ROWS, POLICY, BASELINE, RULES, SQL, STORED_RULES)


def check_out(out: str | PathLike[str]) -> None:
    """Refuse a folder that a result could not be saved in, before the work is done."""
    check_folder(out, KIND, FILES)


def save_result(result: Result, out: str | PathLike[str]) -> None:
    """Write a result in place of any earlier one. Files that are not a result's stay."""
    with replacing_folder(out, KIND, FILES) as draft:
        if result.policy is not None:
            write_policy(result.policy, draft)
        if result.rules is not None:
            write_rules(result.rules, draft)
        write_json(result.summary, draft / SUMMARY)
        result.model.save(draft / MODEL)
        (draft / REPORT).write_text(page(result), encoding="utf-8")


def check_assessment_out(out: str | PathLike[str]) -> None:
    check_folder(out, ASSESSMENT, (SUMMARY, REPORT))


def save_assessment(found: Assessment, out: str | PathLike[str]) -> None:
    with replacing_folder(out, ASSESSMENT) as draft:
        write_json(found.summary, draft / SUMMARY)
        (draft / REPORT).write_text(assessment_page(found), encoding="utf-8")


def written(out: Path) -> str:
    return f"Written to {out}. Open {out / REPORT} for the details."


def write_json(data: Any, path: Path) -> None:
    text = json.dumps(data, indent=2, ensure_ascii=False, default=plain)
    path.write_text(f"{text}\n", encoding="utf-8")
