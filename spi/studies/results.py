"""A study's results: one tidy table, its summary, and the folder that holds them."""

import json
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from fdbn.common.folders import replacing_folder
from fdbn.storage.tables import write_csv
from spi.studies.contestants import Row
from spi.studies.fingerprint import versions
from spi.studies.measures import MEASURES
from spi.studies.runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KIND = "study"
SETTING = ["domain", "algorithm", "episodes", "steps"]
COLUMNS = [*SETTING, "repetition", "seed", "transitions", "verdict", *MEASURES, "error"]
FIGURES = (*MEASURES, "calibration")
FILES = (
    "results.csv",
    "summary.csv",
    "calibration.csv",
    "study.json",
    *(f"{name}.png" for name in FIGURES),
)


def tidy(runs: list[Run], rows: dict[str, list[Row]]) -> pd.DataFrame:
    """One row per offline run and per checkpoint of an online one, in the order of `runs`."""
    identity = ("domain", "algorithm", "episodes", "repetition", "seed")
    table = pd.DataFrame(
        [
            {name: getattr(run, name) for name in identity} | row
            for run in runs
            for row in rows[run.key]
        ],
        columns=COLUMNS,
    )
    whole = dict.fromkeys(("episodes", "steps", "transitions", "harm"), "Int64")
    return table.astype(dict.fromkeys(MEASURES, float) | whole).round({"seconds": 4})


def pooled_tallies(runs: list[Run], rows: dict[str, list[Row]]) -> pd.DataFrame:
    """For each tenth of probability: the arcs of all runs, its mean, and the true share."""
    tenths = pd.DataFrame(
        [
            (run.domain, run.algorithm, tenth / 10, *counts)
            for run in runs
            for tenth, counts in enumerate(zip(*rows[run.key][0].get("tally", ()), strict=True))
        ],
        columns=["domain", "algorithm", "from", "arcs", "probability", "true_share"],
    )
    table = tenths.groupby(["domain", "algorithm", "from"], sort=False).sum().query("arcs > 0")
    means = {name: table[name] / table["arcs"] for name in ("probability", "true_share")}
    return table.assign(**means).reset_index()


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`table` is the content of results.csv, and `calibration` that of calibration.csv.

    `reused` counts the runs that were already done.
    """

    table: pd.DataFrame
    calibration: pd.DataFrame
    settings: dict[str, Any]
    reused: int = 0

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that raised an error."""
        return self.table.loc[self.table["error"].notna(), [*SETTING, "repetition", "error"]]

    def summary(self) -> pd.DataFrame:
        """For each setting and measure: the runs, their mean, and the 1% and 99% quantiles."""
        long = self.table.melt(SETTING, list(MEASURES), "measure", "figure").dropna(subset="figure")
        long = long.astype({"figure": float})
        groups = long.groupby([*SETTING, "measure"], sort=False, dropna=False)["figure"]
        columns = {"runs": groups.size(), "mean": groups.mean()}
        columns |= {"q01": groups.quantile(0.01), "q99": groups.quantile(0.99)}
        return pd.DataFrame(columns).reset_index()

    def figures(self) -> dict[str, "Figure"]:
        """One figure for each measure that the study has."""
        from spi.studies.figures import draw, draw_calibration

        summary = self.summary()
        figures = {name: draw(summary, name) for name in summary["measure"].unique()}
        if len(self.calibration):
            figures["calibration"] = draw_calibration(self.calibration, summary)
        return figures

    def save(self, out: str | PathLike[str]) -> None:
        """Write the tables, study.json and the figures, in place of earlier ones."""
        record = {"version": 1, "settings": self.settings, "versions": versions()}
        text = json.dumps(record, indent=2, ensure_ascii=False, default=_named, skipkeys=True)
        with replacing_folder(out, KIND, FILES) as draft:
            write_csv(self.table, draft / "results.csv")
            write_csv(self.summary(), draft / "summary.csv")
            if len(self.calibration):
                write_csv(self.calibration, draft / "calibration.csv")
            (draft / "study.json").write_text(f"{text}\n", encoding="utf-8")
            for name, figure in self.figures().items():
                figure.savefig(draft / f"{name}.png", dpi=110)

    def __repr__(self) -> str:
        summary, parts = self.summary(), []
        for (domain, online), rows in summary.groupby(
            ["domain", summary["steps"].notna()], sort=False
        ):
            ranked = (
                "regret",
                "reward",
                "gap_closed",
                "wrong_parents",
                "log_likelihood",
                "seconds",
            )
            name = next(name for name in ranked if name in set(rows["measure"]))
            size, rows = "steps" if online else "episodes", rows[rows["measure"] == name]
            means = rows.pivot_table("mean", "algorithm", size, sort=False).sort_index(axis=1)
            means = (
                means.iloc[:, ::-1]
                .iloc[:, :: -(-means.shape[1] // (6 if online else 10))]
                .iloc[:, ::-1]
            )
            text = (
                (means.round(2) + 0)
                .rename_axis(index=None, columns=None)
                .to_string(float_format=("{:.0f}" if online else "{:.2f}").format, na_rep="-")
            )
            parts.append(f"{domain}: mean {MEASURES[name]}, by {size}\n{text}")
        return "\n\n".join(parts) or "No run finished."


def _named(value: Any) -> Any:
    """What study.json says of a Python object."""
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, PathLike):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else f"<{type(value).__name__}>"
