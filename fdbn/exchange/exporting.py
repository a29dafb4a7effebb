"""Writing a model's networks to a folder."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from fdbn import reading
from fdbn.common.folders import replacing_folder
from fdbn.common.progress import track
from fdbn.errors import InputError, unknown
from fdbn.exchange.decisions import ACTION
from fdbn.exchange.formats import DYNAMIC, FORMATS
from fdbn.exchange.graphs import GRAPHS, graph_lines
from fdbn.exchange.joining import influence_diagram, join, join_steps
from fdbn.exchange.names import FILE_STEM, MAPPING, Names, safe
from fdbn.exchange.second_value import with_spare
from fdbn.model import Model
from fdbn.nodes import to_nodes
from fdbn.rewards import Rewards

COMBINED, DECISION = "combined", "decision"


def export(
    model: Model,
    out: str | PathLike[str],
    format: str = "xmlbif",
    *,
    combined: bool = False,
    dynamic: bool = False,
    decision: bool = False,
    rewards: Any = None,
) -> list[Path]:
    """Write a file per action, or one `combined` file, and return their paths.

    `dynamic` writes the format's own DBN form. `decision` writes one influence diagram, with
    `rewards` or the model's own. The files replace an earlier export of networks, or of the same
    kind of graph.
    """
    name = str(format).lower().removeprefix(".")
    name = "xmlbif" if name == "bifxml" else name
    if name not in (*DYNAMIC, *GRAPHS):
        raise unknown("format", format, [*DYNAMIC, *GRAPHS])
    dynamic = dynamic or name in DYNAMIC.keys() - FORMATS.keys()
    if decision and (dynamic or name in ("bif", *GRAPHS)):
        raise InputError(
            "An influence diagram is one step, in xmlbif, xdsl or net. Choose one of those, "
            "without --dynamic."
        )
    if rewards is not None and not decision:
        raise InputError("Only an influence diagram holds rewards. Add --decision.")
    if name in GRAPHS:
        if dynamic:
            raise InputError(f"{name} has no dynamic form. Leave out --dynamic.")
        return _export_graphs(model, out, name, combined)
    form = (DYNAMIC if dynamic else FORMATS)[name]
    if dynamic and combined:
        form = replace(form, variable=f"(?!(?i:{ACTION})$){form.variable}")
    names = Names.of(model, form, combined or decision)
    written = replace(model, space=names.written_space, actions=names.written_actions)
    if decision:
        networks = {DECISION: influence_diagram(written, _rewards(model, rewards))}
    elif combined:
        networks = {COMBINED: join_steps(written) if dynamic else join(written)}
    else:
        pairs = zip(written.actions, model.cpds, strict=True)
        networks = {action: to_nodes(written.space, cpds) for action, cpds in pairs}
    if not form.single_values:
        networks = {stem: list(map(with_spare, nodes)) for stem, nodes in networks.items()}
    files = [stem + form.suffixes[0] for stem in networks]
    with replacing_folder(out, "export", [*files, MAPPING]) as draft:
        names.write(draft)
        _write(draft, files, map(form.write, networks.values()))
    return [Path(out) / file for file in files]


def _rewards(model: Model, given: Any) -> Rewards:
    if given is not None:
        return reading.read_rewards(given, model.space, model.actions)
    if model.rewards is None:
        raise InputError("This model has no rewards of its own. Give a table with --rewards.")
    return model.rewards


def _export_graphs(model: Model, out: str | PathLike[str], form: str, combined: bool) -> list[Path]:
    stems = (COMBINED,) if combined else safe(model.actions, FILE_STEM)
    files = [f"{stem}.{form}" for stem in stems]
    actions = [None] if combined else list(model.actions)
    with replacing_folder(out, form, files) as draft:
        _write(draft, files, (graph_lines(model, action, form) for action in actions))
    return [Path(out) / file for file in files]


def _write(folder: Path, files: list[str], contents: Iterable[list[str]]) -> None:
    for file, lines in track(zip(files, contents, strict=True), "Exporting", len(files)):
        (folder / file).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
