"""Reading a folder of two-slice networks, ours or another tool's."""

from os import PathLike
from pathlib import Path

from fdbn import limits
from fdbn.common.progress import track
from fdbn.errors import InputError, blaming, listing
from fdbn.exchange.combined import split
from fdbn.exchange.formats import FORMATS
from fdbn.exchange.names import MAPPING, Names
from fdbn.exchange.second_value import without_spare
from fdbn.labels import label_order
from fdbn.model import Model
from fdbn.networks import Node, from_nodes, space_of

FILE_BYTES = 500_000_000
READERS = {suffix: form.read for form in FORMATS.values() for suffix in form.suffixes}


def import_networks(source: str | PathLike[str]) -> Model:
    """A model from a folder with a network file per action, or from one file.

    A file's name is its action, unless it has a node called `action`. All rows count as known.
    """
    path = Path(source)
    try:
        files = _files(path)
        names = Names.read(files[0].parent)
        networks, sources = _networks(files)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    absent = [action for action in names.written_actions if action not in networks]
    if absent and path.is_dir():
        raise InputError(
            f"{path} has no network for {listing(absent)}. Put it back, or remove that action "
            f"from {MAPPING}."
        )
    order = [action for action in (*names.written_actions, *networks) if action in networks]
    with blaming(sources[order[0]]):
        space = names.arranged(space_of(networks[order[0]]))
    model = from_nodes({action: networks[action] for action in order}, space, sources)
    with blaming(path):
        return names.restored(model)


def _files(path: Path) -> list[Path]:
    path.stat()
    found = [f for f in path.iterdir() if not f.name.startswith(".")] if path.is_dir() else [path]
    files = [file for file in found if file.suffix.lower() in READERS]
    if not files:
        raise InputError(
            f"{path} holds no network. Give a folder of files that end in {listing(READERS)}."
        )
    return sorted(files, key=lambda file: label_order(file.stem))


def _networks(files: list[Path]) -> tuple[dict[str, list[Node]], dict[str, str]]:
    """Each action's nodes, and the file that they are from."""
    networks: dict[str, list[Node]] = {}
    sources: dict[str, str] = {}
    for file in track(files, "Importing"):
        with blaming(file):
            limits.require(file.stat().st_size, FILE_BYTES, "bytes", "Use smaller tables.")
            nodes = list(map(without_spare, READERS[file.suffix.lower()](file.read_bytes())))
            for action, own in (split(nodes) or {file.stem: nodes}).items():
                if action in networks:
                    raise InputError(f"{sources[action]} also holds {action!r}. Keep one of them.")
                networks[action], sources[action] = own, str(file)
            limits.require(len(networks), limits.ACTIONS, "actions", "Import fewer.")
    return networks, sources
