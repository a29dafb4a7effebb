import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"fdbn", "spi", "domains"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.split(".")[0]


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_packages_import_downwards_only(package):
    files = list((ROOT / package).rglob("*.py"))
    assert files
    for path in files:
        allowed = {"fdbn", package}
        if path.relative_to(ROOT).parts[:2] in (("spi", "cli"), ("spi", "studies")):
            allowed.add("domains")
        assert PACKAGES & set(imported(path)) <= allowed, path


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
