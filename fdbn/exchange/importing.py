"""Reading a folder of two-slice networks, ours or another tool's."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from fdbn import limits
from fdbn.common.drafts import recover
from fdbn.common.progress import track
from fdbn.errors import InputError, blaming, listing
from fdbn.exchange.common import renamed
from fdbn.exchange.decisions import ACTION, rewards_of, split
from fdbn.exchange.formats import DYNAMIC, pyagrum_name
from fdbn.exchange.names import MAPPING, Names
from fdbn.exchange.second_value import without_spare
from fdbn.labels import label_order
from fdbn.model import Model
from fdbn.nodes import Node, from_nodes, space_of
from fdbn.slices import node_name

FILE_BYTES = 500_000_000
READERS = {suffix: form.read for form in DYNAMIC.values() for suffix in form.suffixes}


def import_networks(source: str | PathLike[str], action: str | None = None) -> Model:
    """A model from a folder with a network file per action, or from one file.

    A file's name is its action, unless it has a decision: the node `action`, or else a decision
    node or one called "action". Utility nodes become `model.rewards`. All rows count as known.
    """
    path = Path(source)
    recover(path)
    try:
        files = _files(path)
        names = Names.read(files[0].parent)
        networks, sources = _networks(files, action, names.written_space.names)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    absent = [name for name in names.written_actions if name not in networks]
    if absent and path.is_dir():
        raise InputError(
            f"{path} has no network for {listing(absent)}. Put it back, or remove that action "
            f"from {MAPPING}."
        )
    networks = {a: networks[a] for a in (*names.written_actions, *networks) if a in networks}
    chance = {a: [n for n in nodes if n.kind == "chance"] for a, nodes in networks.items()}
    first = next(iter(networks))
    with blaming(sources[first]):
        space = names.arranged(space_of(chance[first]))
    model = from_nodes(chance, space, sources)
    with blaming(path):
        return names.restored(replace(model, rewards=rewards_of(list(networks.values()), space)))


def _files(path: Path) -> list[Path]:
    path.stat()
    found = [f for f in path.iterdir() if not f.name.startswith(".")] if path.is_dir() else [path]
    files = [file for file in found if file.suffix.lower() in READERS]
    if not files:
        raise InputError(
            f"{path} holds no network. Give a folder of files that end in {listing(READERS)}."
        )
    return sorted(files, key=lambda file: label_order(file.stem))


def _networks(
    files: list[Path], decision: str | None, variables: tuple[str, ...]
) -> tuple[dict[str, list[Node]], dict[str, str]]:
    """Each action's nodes, and the file that they are from."""
    networks: dict[str, list[Node]] = {}
    sources: dict[str, str] = {}
    for file in track(files, "Importing"):
        with blaming(file):
            limits.require(file.stat().st_size, FILE_BYTES, "bytes", "Use smaller tables.")
            nodes = list(map(without_spare, READERS[file.suffix.lower()](file.read_bytes())))
            # Without the mapping, m1_0 and m1_t would be taken for a variable m1.
            slices = {pyagrum_name(x, k): node_name(x, k) for x in variables for k in (0, 1)}
            if slices.keys() <= {node.name for node in nodes}:
                slices |= {pyagrum_name(ACTION, k): node_name(ACTION, k) for k in (0, 1) if slices}
                nodes = renamed(nodes, slices)
            for action, own in (split(nodes, decision, variables) or {file.stem: nodes}).items():
                if action in networks:
                    raise InputError(f"{sources[action]} also holds {action!r}. Keep one of them.")
                networks[action], sources[action] = own, str(file)
            limits.require(len(networks), limits.ACTIONS, "actions", "Import fewer.")
    return networks, sources
