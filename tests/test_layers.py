"""The layers of docs/architecture.md. Only a one-line convenience method may import upwards."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A module is in the row of its longest prefix, and may import its own row and those above it.
LAYERS = [
    "fdbn.errors fdbn.limits fdbn.common",
    "fdbn",
    "fdbn.networks fdbn.pgmpy_network fdbn.queries",
    "fdbn.operators fdbn.tabular fdbn.bellman fdbn.mdp fdbn.environments fdbn.experience",
    "fdbn.assumptions",
    "fdbn.reading",
    "fdbn.learners",
    "fdbn.storage",
    "fdbn.exchange fdbn.display",
    "spi spi.methods",
    "spi.approximate",
    "spi.beliefs",
    "spi.evaluation spi.planning",
    "spi.results",
    "spi.improvement",
    "spi.agents",
    "domains",
    "spi.studies",
    "spi.cli",
]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for package in ("fdbn", "spi", "domains")
    for path in (ROOT / package).rglob("*.py")
}


def layer(module):
    rows = {prefix: k for k, row in enumerate(LAYERS) for prefix in row.split()}
    return rows[max((p for p in rows if f"{module}.".startswith(f"{p}.")), key=len)]


def is_convenience(node):
    body = node.body[1:] if ast.get_docstring(node) else node.body
    return len(body) == 2 and isinstance(body[0], ast.ImportFrom)


def imported(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            inner = f"{node.module}.{alias.name}"
            yield inner if inner in TREES else node.module
    elif not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)):
        for child in ast.iter_child_nodes(node):
            method = isinstance(node, ast.ClassDef) and isinstance(child, ast.FunctionDef)
            if not (method and is_convenience(child)):
                yield from imported(child)


IMPORTS = {module: set(imported(tree)) & set(TREES) for module, tree in TREES.items()}


def test_imports_go_down_the_layers():
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []
    assert [pair for pair in pairs if pair[0].startswith("domains") and "spi" in pair[1]] == []


def test_there_is_no_import_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(TREES)


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_name_loads():
    import fdbn
    import spi

    for package in (fdbn, spi):
        for name in package.__all__:
            assert callable(getattr(package, name)), name


def test_importing_the_packages_loads_no_heavy_library():
    code = "import sys, fdbn, spi; print({'pgmpy', 'pandas', 'numba'} & set(sys.modules))"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert output.stdout.strip() == "set()"
