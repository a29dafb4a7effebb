"""The network formats, their dynamic forms, and what each allows in a name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fdbn.exchange import bif, hugin, xdsl, xmlbif
from fdbn.exchange.common import own_place, renamed
from fdbn.nodes import Node

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
OR_INTEGER = f"{IDENTIFIER}|0|[1-9][0-9]{{0,8}}"
BIF_KEYWORDS = "network|variable|probability|property|type|discrete|table|default"
NET_KEYWORDS = (
    "net|class|instance|temporal|node|discrete|continuous|decision|utility|function|potential"
)
# pyAgrum takes all the digits at a name's end for the slice, and pgmpy reads table0 as a table.
RUNS_ON = r"(\d|table|default)"


@dataclass(frozen=True)
class Format:
    """`variable` and `label` match the names that can be written as they are.

    A variable whose name ends in `closed` gets an underscore.
    """

    suffixes: tuple[str, ...]
    write: Callable[[Sequence[Node]], list[str]]
    read: Callable[[bytes], list[Node]]
    variable: str = IDENTIFIER
    label: str = OR_INTEGER
    single_values: bool = False
    closed: str = "(?!)"


def pyagrum_name(variable: str, step: int) -> str:
    return variable + "0t"[step]


def _for_pyagrum(form: Format) -> Format:
    def write(nodes: Sequence[Node]) -> list[str]:
        return form.write(renamed(nodes, {n.name: pyagrum_name(*own_place(n.name)) for n in nodes}))

    variable = f"(?!.*{RUNS_ON}_$){form.variable}"
    return replace(form, write=write, variable=variable, closed=RUNS_ON)


FORMATS = {
    "xmlbif": Format((".bifxml", ".xmlbif", ".xml"), xmlbif.write, xmlbif.read, single_values=True),
    "bif": Format(
        (".bif",),
        bif.write,
        bif.read,
        # pgmpy reads a name such as table2 as a table that holds a 2.
        variable=f"(?!.*(table|default)[0-9eE]){IDENTIFIER}",
        label=f"(?!({BIF_KEYWORDS})$)({OR_INTEGER})",
    ),
    "net": Format((".net",), hugin.write, hugin.read),
    "xdsl": Format(
        (".xdsl",), xdsl.write, xdsl.read, variable=f"(?!_){IDENTIFIER}", label=f"(?!_){IDENTIFIER}"
    ),
}
_CLASS = replace(
    FORMATS["net"], write=hugin.write_class, variable=f"(?!T_|({NET_KEYWORDS})$){IDENTIFIER}"
)
DYNAMIC = {
    "xmlbif": _for_pyagrum(FORMATS["xmlbif"]),
    "bif": _for_pyagrum(FORMATS["bif"]),
    "net": _CLASS,
    "oobn": replace(_CLASS, suffixes=(".oobn",)),
    "xdsl": replace(FORMATS["xdsl"], write=xdsl.write_plate),
}
