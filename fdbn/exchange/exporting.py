"""Writing a model's networks to a folder."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from fdbn.common.folders import replacing_folder
from fdbn.common.progress import track
from fdbn.errors import unknown
from fdbn.exchange.combined import join
from fdbn.exchange.formats import FORMATS
from fdbn.exchange.graphs import GRAPHS, graph_lines
from fdbn.exchange.names import FILE_STEM, MAPPING, Names, safe
from fdbn.exchange.second_value import with_spare
from fdbn.model import Model
from fdbn.networks import to_nodes

COMBINED = "combined"


def export(
    model: Model, out: str | PathLike[str], format: str = "xmlbif", *, combined: bool = False
) -> list[Path]:
    """Write a file per action, or one `combined` file, and return their paths.

    The files replace an earlier export of networks, or of the same kind of graph.
    """
    name = str(format).lower().removeprefix(".")
    name = "xmlbif" if name == "bifxml" else name
    if name not in (*FORMATS, *GRAPHS):
        raise unknown("format", format, [*FORMATS, *GRAPHS])
    if name in GRAPHS:
        stems = (COMBINED,) if combined else safe(model.actions, FILE_STEM)
        files = [f"{stem}.{name}" for stem in stems]
        actions = [None] if combined else list(model.actions)
        with replacing_folder(out, name, files) as draft:
            _write(draft, files, (graph_lines(model, action, name) for action in actions))
    else:
        form = FORMATS[name]
        names = Names.of(model, form, combined)
        written = replace(model, space=names.written_space, actions=names.written_actions)
        files = [stem + form.suffixes[0] for stem in ((COMBINED,) if combined else written.actions)]
        networks = [join(written)] if combined else [to_nodes(written.space, c) for c in model.cpds]
        if not form.single_values:
            networks = [list(map(with_spare, nodes)) for nodes in networks]
        with replacing_folder(out, "export", [*files, MAPPING]) as draft:
            names.write(draft)
            _write(draft, files, map(form.write, networks))
    return [Path(out) / file for file in files]


def _write(folder: Path, files: list[str], contents: Iterable[list[str]]) -> None:
    for file, lines in track(zip(files, contents, strict=True), "Exporting", len(files)):
        (folder / file).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
