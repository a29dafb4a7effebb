"""Wall and CPU time of display, report and export, each in a new process, imports included.

python tests/benchmarks/display_speed.py [SEPSIS_FOLDER]
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import domains
import fdbn
import spi

OPEN = "import pickle; result = pickle.load(open('result.pickle', 'rb')); model = result.model; "
JOBS = {
    "display": "[x._repr_html_() for x in (result, result.log, model, "
    "model.cpd(model.actions[0], model.variables[1]))]",
    "display of a pgmpy network": "model.network(model.actions[0])._repr_html_()",
    "report": "import spi.results.report; spi.results.report.page(result)",
}


def seconds(arguments, folder):
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return f"{time.perf_counter() - start:5.2f} s, CPU {sum(os.times()[2:4]) - used:5.2f} s"


def measure(name, result):
    with tempfile.TemporaryDirectory() as folder:
        result.model.save(Path(folder) / "model.fdbn")
        bare = replace(result, policy=None, baseline=None, model=fdbn.load(f"{folder}/model.fdbn"))
        (Path(folder) / "result.pickle").write_bytes(pickle.dumps(bare))
        jobs = {job: ["-c", OPEN + code] for job, code in JOBS.items()}
        for form in ("xmlbif", "bif", "net", "xdsl"):
            jobs[f"export {form}"] = f"-m spi.cli export model.fdbn --out n --format {form}".split()
            jobs[f"import {form}"] = ["-m", "spi.cli", "import", "n", "--out", "back.fdbn"]
        for job, arguments in jobs.items():
            print(f"{name:12} {job:28} {seconds(arguments, folder)}", flush=True)


if __name__ == "__main__":
    for data in map(Path, sys.argv[1:]):
        tables = {"baseline": data / "baseline.csv", "rewards": data / "rewards.csv"}
        measure("sepsis", spi.improve(data / "log_2000.csv.gz", **tables))
    world = domains.make("sysadmin", machines=30)
    log = world.simulate(300, 0)
    measure("30 machines", spi.improve(log, baseline=world.baseline, rewards=world.rewards))
