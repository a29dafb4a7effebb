"""The network formats, and what each allows in a name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fdbn.exchange import text_formats, xml_formats
from fdbn.networks import Node

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
OR_INTEGER = f"{IDENTIFIER}|0|[1-9][0-9]{{0,8}}"
BIF_KEYWORDS = "network|variable|probability|property|type|discrete|table|default"


@dataclass(frozen=True)
class Format:
    """`variable` and `label` match the names that can be written as they are."""

    suffixes: tuple[str, ...]
    write: Callable[[Sequence[Node]], list[str]]
    read: Callable[[bytes], list[Node]]
    variable: str = IDENTIFIER
    label: str = OR_INTEGER
    single_values: bool = True


FORMATS = {
    "xmlbif": Format(
        (".bifxml", ".xmlbif", ".xml"), xml_formats.write_xmlbif, xml_formats.read_xmlbif
    ),
    "bif": Format(
        (".bif",),
        text_formats.write_bif,
        text_formats.read_bif,
        # pgmpy reads a name such as table2 as a table that holds a 2.
        variable=f"(?!.*(table|default)[0-9eE]){IDENTIFIER}",
        label=f"(?!({BIF_KEYWORDS})$)({OR_INTEGER})",
        single_values=False,
    ),
    "net": Format((".net",), text_formats.write_net, text_formats.read_net, single_values=False),
    "xdsl": Format(
        (".xdsl",),
        xml_formats.write_xdsl,
        xml_formats.read_xdsl,
        variable=f"(?!_){IDENTIFIER}",
        label=f"(?!_){IDENTIFIER}",
    ),
}
