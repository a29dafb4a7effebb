"""Safe stand-ins for names and labels, one to one, and the file that maps them back."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fdbn.errors import InputError
from fdbn.exchange.formats import Format
from fdbn.exchange.second_value import SPARE
from fdbn.model import Model
from fdbn.space import Space, Variable
from fdbn.storage.models import pack_space, unpack_space

MAPPING, VERSION = "names.json", 1
# Windows keeps these for devices, with any suffix.
FILE_STEM = r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"
WORDS = {
    "<=": "le",
    ">=": "ge",
    "≤": "le",
    "≥": "ge",
    "<": "lt",
    ">": "gt",
    "+": "plus",
    "%": "pct",
}


def safe(names: Sequence[str], plain: str, *, cased: bool = False) -> tuple[str, ...]:
    """Distinct names that match `plain`. Unless `cased`, they differ in more than case."""
    taken: set[str] = set()
    kept = {}
    for name in names:
        if re.fullmatch(plain, name) and (cased or name.lower() not in taken):
            kept[name] = name
            taken.add(name.lower())
    tries: dict[str, int] = {}
    for name in names:
        if name not in kept:
            stem = _spelled(name)
            stem = candidate = stem if re.fullmatch(plain, stem) else f"s{stem}"
            while candidate.lower() in taken:
                tries[stem] = tries.get(stem, 1) + 1
                candidate = f"{stem}_{tries[stem]}"
            kept[name] = candidate
            taken.add(candidate.lower())
    return tuple(kept[name] for name in names)


def _spelled(name: str) -> str:
    """A readable likeness, in ASCII letters, digits and underscores, that starts with a letter."""
    text = re.sub("|".join(map(re.escape, WORDS)), lambda sign: f" {WORDS[sign[0]]} ", name)
    text = re.sub(r"(?<!\w)[-−](?=\d)", " minus ", text).replace("ß", "ss")
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = "".join(f"u{ord(c):x}" if c.isalnum() and not c.isascii() else c for c in letters)
    text = "_".join(re.findall("[A-Za-z0-9]+", re.sub("(table|default)", r"\1 ", text)))[:60]
    return text if text[:1].isalpha() else f"s{text}"


@dataclass(frozen=True)
class Names:
    """A model's `space` and `actions`, and how each is `written`: in the same order."""

    space: Space
    actions: tuple[str, ...]
    written_space: Space
    written_actions: tuple[str, ...]

    @classmethod
    def of(cls, model: Model, form: Format, combined: bool) -> "Names":
        """Actions are written as file names or, if `combined`, as the values of a node."""
        label = f"(?!{SPARE}$)({form.label})"
        variables = tuple(
            Variable(
                re.sub(f"{form.closed}$", r"\g<0>_", name), safe(variable.labels, label, cased=True)
            )
            for name, variable in zip(
                safe(model.variables, form.variable), model.space.variables, strict=True
            )
        )
        actions = safe(model.actions, label if combined else FILE_STEM, cased=combined)
        return cls(model.space, model.actions, Space(variables), actions)

    def write(self, folder: Path) -> None:
        pairs = zip(pack_space(self.space), self.written_space.variables, strict=True)
        data = {
            "version": VERSION,
            "actions": [
                {"name": name, "written": written}
                for name, written in zip(self.actions, self.written_actions, strict=True)
            ],
            "variables": [
                entry | {"written": written.name, "written_labels": written.labels}
                for entry, written in pairs
            ],
        }
        text = json.dumps(data, indent=1, ensure_ascii=False)
        (folder / MAPPING).write_text(f"{text}\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Names":
        """The folder's mapping, which is empty if there is none."""
        path = folder / MAPPING
        if not path.exists():
            return cls(Space(()), (), Space(()), ())
        try:
            data = json.loads(path.read_bytes())
            if data["version"] != VERSION:
                raise ValueError(f"it has version {data['version']}, and this fdbn reads {VERSION}")
            space = unpack_space(data["variables"])
            written = [Variable.of(v["written"], v["written_labels"]) for v in data["variables"]]
            for variable, twin in zip(space.variables, written, strict=True):
                bins = variable.size if variable.edges is None else len(variable.edges) + 1
                if not variable.size == twin.size == bins:
                    raise ValueError(f"the lists of {variable.name!r} differ in length")
            actions, stems = (
                Variable.of("action", [action[key] for action in data["actions"]]).labels
                for key in ("name", "written")
            )
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path} is not a usable mapping of names ({cause}). Export again, or remove it "
                "to keep the names that the networks use."
            ) from None
        return cls(space, actions, Space(tuple(written)), stems)

    def arranged(self, found: Space) -> Space:
        """The space of some networks, back in the exported order, which editors may not keep."""
        rest, variables = {variable.name: variable for variable in found.variables}, []
        for written in self.written_space.variables:
            if variable := rest.pop(written.name, None):
                variables.append(
                    written if set(written.labels) == set(variable.labels) else variable
                )
        return Space((*variables, *rest.values()))

    def restored(self, model: Model) -> Model:
        """The model under its own names. Whatever was added since the export keeps its name."""
        twins = zip(self.written_space.variables, self.space.variables, strict=True)
        known = {written.name: (written, own) for written, own in twins}
        variables = []
        for variable in model.space.variables:
            written, own = known.get(variable.name, (variable, variable))
            labels = dict(zip(written.labels, own.labels, strict=True))
            restored = Variable.of(own.name, [labels.get(x, x) for x in variable.labels])
            variables.append(own if restored.labels == own.labels else restored)
        if len({variable.name for variable in variables}) < len(variables):
            raise InputError(f"{MAPPING} gives two variables the same name. Rename one.")
        names = dict(zip(self.written_actions, self.actions, strict=True))
        actions = Variable.of("action", [names.get(a, a) for a in model.actions]).labels
        return replace(model, space=Space(tuple(variables)), actions=actions)
