"""Which nodes of a two-slice network are the same variable, now and one step later."""

from collections.abc import Hashable, Mapping, Sequence

from fdbn.errors import InputError, listing

# How tools name a variable now and next. The first naming that fits all nodes and arcs is taken.
NAMINGS = (
    ("{}_0", "{}_1"),
    ("{}_t_1", "{}_t_0"),  # These count backwards from the later slice.
    ("{}_t0", "{}_t1"),
    ("{}_t1", "{}_t2"),
    ("{}_0", "{}_t"),
    ("{}0", "{}t"),
    ("{}[0]", "{}[1]"),
    ("{}#0", "{}#1"),
    ("{}_t", "{}_t1"),
    ("{}_t", "{}_t+1"),
    ("{}_t-1", "{}_t"),
    ("{}_t_1", "{}_t"),
    ("{}_1", "{}_2"),
    ("{}0", "{}1"),
    ("{}", "next_{}"),
    ("{}", "{}_next"),
    ("{}", "{}'"),
    ("{}", "{}_1"),
    ("prev_{}", "{}"),
    ("{}_prev", "{}"),
)
Places = dict[Hashable, tuple[str, int]]


def node_name(variable: str, step: int) -> str:
    return f"{variable}_{step}"


def places(parents: Mapping[Hashable, Sequence[Hashable]]) -> Places:
    """Each node's variable and slice (0 or 1), given each node's parents."""
    names = {node: _text(node) for node in parents}
    faults = []
    for now, later in NAMINGS:
        found = _pair(names, now, later)
        strays = [names[node] for node in names if node not in found]
        backward = [
            f"{names[parent]} -> {names[node]}"
            for node, (_, step) in found.items()
            for parent in parents[node]
            if parent in found and found[parent][1] > step
        ]
        if found and not strays and not backward:
            return found
        faults.append((strays, backward))
    strays, backward = min(faults, key=lambda fault: len(fault[0]))
    if backward and not strays:
        raise InputError(f"Arcs run back in time: {listing(backward, 4)}. Turn them round.")
    raise InputError(
        f"This is not a two-slice network: no variable pairs up {listing(strays, 6) or 'nothing'}. "
        "Give each variable x two nodes, x_0 for now and x_1 for the next step, and no others. "
        "If one of them is the decision, name it with --action."
    )


def _text(node: Hashable) -> str:
    # pgmpy's dynamic networks name a node by a pair.
    pair = node.to_tuple() if hasattr(node, "to_tuple") else node
    return node_name(*pair) if isinstance(pair, tuple) and len(pair) == 2 else str(node)


def _pair(names: Mapping[Hashable, str], now: str, later: str) -> Places:
    nodes = {name: node for node, name in names.items()}
    prefix, suffix = later.split("{}")
    found: Places = {}
    for name in sorted(nodes, key=len):
        variable = name.removeprefix(prefix).removesuffix(suffix)
        if not variable or later.format(variable) != name or nodes[name] in found:
            continue
        first = nodes.get(now.format(variable))
        if first is not None and first not in found:
            found |= {first: (variable, 0), nodes[name]: (variable, 1)}
        elif (now, later) == NAMINGS[0]:
            # A network built from its arcs has no first-slice node for a variable without children.
            found[nodes[name]] = (variable, 1)
    return found
