"""Full disks, read-only installs and labels that break lines."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fdbn
from fdbn.storage.tables import write_csv
from spi.cli import main

ROOT = Path(fdbn.__file__).parents[1]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_gets_one_line():
    with Path("/dev/full").open("w") as full:
        line = [sys.executable, "-m", "spi.cli", "--help"]
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    assert done.returncode == 2
    assert done.stderr == "fdbn: Cannot write the output: No space left on device.\n"


@pytest.mark.skipif(os.name != "posix", reason="needs user ids")
@pytest.mark.parametrize("private", [True, False])
def test_compiled_code_runs_with_a_read_only_install_and_home(tmp_path, private):
    shutil.copytree(ROOT / "fdbn", tmp_path / "fdbn", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops root too.
    for blocked in ("fdbn/__pycache__", "fdbn/common/__pycache__", "home"):
        (tmp_path / blocked).touch()
    cache = tmp_path / f"fdbn-numba-{os.getuid()}"
    if not private:
        cache.mkdir()
        cache.chmod(0o777)
    code = "import numpy, fdbn.counts as c; print(c.row_totals(numpy.ones((1, 3), int)))"
    settings = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    line = [sys.executable, "-c", code]
    done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path, env=settings)
    assert done.stdout == "[3]\n", done.stderr
    assert bool(list(cache.rglob("*.nbc"))) == private


@pytest.mark.parametrize("label", ["x\r=1+1", "x\n=1+1", "x\r\n=1+1"])
def test_a_line_break_in_a_label_stays_in_its_cell(tmp_path, label):
    path = tmp_path / "log.csv"
    table = pd.DataFrame({"x": [label, "y"], "action": ["a", label], "next_x": ["y", label]})
    write_csv(table, path)
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [list(table), *table.to_numpy().tolist()]
    assert set(fdbn.read_log(path).actions) == {"a", label}


def test_a_huge_network_is_refused_before_it_is_built(tmp_path, capsys):
    assert main(["simulate", "sysadmin", "--machines", "100000", "--out", str(tmp_path)]) == 2
    assert "100,000 machines" in capsys.readouterr().err
