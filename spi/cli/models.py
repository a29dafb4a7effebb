"""`fdbn learn` and `fdbn show`, the commands on model files."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fdbn.errors import listing, typed
from spi.cli.log_options import LogOptions
from spi.cli.options import LearnerOptions, given

if TYPE_CHECKING:
    from fdbn.model import Model


def learn(
    log: Path,
    /,
    *,
    out: Path,
    learner: str | None = None,
    seed: int = 0,
    log_options: LogOptions | None = None,
    learner_options: LearnerOptions | None = None,
) -> None:
    """Learn one network per action from a log.

    Parameters
    ----------
    log
        The log of decisions: one row for each, with or without next_ columns.
    out
        The model file to write, such as model.fdbn. It replaces only an earlier model.
    learner
        bayes (the default), or a paper's: flat, known-parents, sl, k-meteorologists, ssla or sla.
        Or pgmpy, or your own as file.py:Class.
    seed
        Fixes the learner's random steps, if it has any.
    """
    from fdbn import learners
    from fdbn.common.folders import check_folder
    from fdbn.common.registry import imported
    from fdbn.common.settings import whole
    from fdbn.reading import read_log
    from fdbn.storage import archive

    archive.check_target(out, "model")
    check_folder(out.parent)
    options = given(learner_options)
    name = learner or learners.default_learner(options)
    kind = imported(name)
    chosen = learners.make_learner(kind, **learners.seeded(kind, whole("seed", seed, 0)), **options)
    data = read_log(log, **given(log_options))
    model = learners.learn(data, chosen)
    model.save(out)
    print(f"Learned {len(model.actions)} networks from {len(data):,} transitions with {name}.")
    for note in data.notes:
        print(note)
    print(f"Written to {out}. See them with: fdbn show {typed(out)}")


def show(
    model: Path,
    /,
    *,
    action: str | None = None,
    variable: str | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Print a model's parents and tables.

    Parameters
    ----------
    model
        A model file, or a result folder.
    action
        Show this action alone.
    variable
        Show this variable alone, with its tables and the parent sets still in play.
    json
        Print the parents as {action: {variable: [parent, ...]}}, which --parents reads.
    """
    from fdbn.space import action_code
    from fdbn.storage.models import load

    loaded = load(model)
    actions, names = loaded.actions, loaded.variables
    if action is not None:
        actions = (actions[action_code(actions, action)],)
    if variable is not None:
        names = (names[loaded.space.position(variable)],)
    if json:
        parents = {a: {x: loaded.parents(a, x) for x in names} for a in actions}
        print(dumps(parents, indent=2, ensure_ascii=False))
    else:
        print(_text(loaded, actions, names, tables=variable is not None))


def _text(model: "Model", actions: tuple[str, ...], names: tuple[str, ...], tables: bool) -> str:
    learner = model.details.get("learner")
    lines = [
        f"{len(model.variables)} variables, {len(model.actions)} actions"
        + (f", learned by {learner}" if learner else "")
    ]
    for name in names:
        lines += ["", name]
        alike: dict[str, list[str]] = {}
        for action in actions:
            text = f"<- {', '.join(model.parents(action, name)) or '(no parents)'}"
            known = model.factor(action, name).known
            if not known.all():
                text += f"  [{known.sum():,} of {len(known):,} rows known]"
            if tables:
                text += f"\n{_table(model, action, name)}"
            alike.setdefault(text, []).append(action)
        for text, users in alike.items():
            who = "every action" if len(users) == len(model.actions) > 1 else listing(users, 40)
            lines.append(f"  {who}: {text}")
    if not tables:
        lines += ["", "Add --variable NAME for its tables."]
    return "\n".join(lines)


def _table(model: "Model", action: str, name: str, most: int = 64) -> str:
    """One CPD's rows: all of them, or the `most` with the most data."""
    from textwrap import indent

    import pandas as pd

    from fdbn.cpd import Doubt
    from fdbn.display.pages import DOUBTS
    from fdbn.display.tables import excerpt

    cpd, space = model.factor(action, name), model.space
    shown = excerpt(space, cpd, most)
    rows = shown.rows
    labels = [f"P({label})" for label in space.variables[cpd.variable].labels]
    parts = [
        pd.DataFrame(shown.labels, columns=list(model.parents(action, name))),
        pd.DataFrame(cpd.table[rows], columns=labels),
    ]
    if cpd.counts is not None:
        parts.append(pd.DataFrame({"count": cpd.counts[rows].sum(axis=1)}))
    if cpd.doubt is not None:
        parts.append(pd.DataFrame({"known": [DOUBTS[Doubt(d)] for d in cpd.doubt[rows]]}))
    lines = [pd.concat(parts, axis=1).to_string(index=False, float_format="{:.3f}".format)]
    if len(rows) < len(cpd.table):
        lines.append(f"and {len(cpd.table) - len(rows):,} more rows")
    candidates = model.candidates(action, name)
    if len(candidates) > 1:
        lines.append("in play: " + listing((f"({', '.join(c)})" for c in candidates), 6))
    return indent("\n".join(lines), "    ")
