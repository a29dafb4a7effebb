"""How much faster a study runs with two jobs than with one. Run it on an idle machine.

python tests/benchmarks/study_jobs.py [REPETITIONS]

It times the whole command, start-up and figures included, on the literal-line-9 study.
"""

import subprocess
import sys
import tempfile
import time

import pandas as pd


def run(jobs, *options):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "spi.cli", "study", "literal-line-9", "--out", out]
        start = time.perf_counter()
        subprocess.run([*command, "--jobs", str(jobs), *options], check=True, capture_output=True)
        taken = time.perf_counter() - start
        return taken, pd.read_csv(f"{out}/results.csv", dtype=str).drop(columns="seconds")


if __name__ == "__main__":
    run(1, "--quick")  # so that neither timing includes compiling
    repetitions = sys.argv[1] if len(sys.argv) > 1 else "6"
    (one, first), (two, second) = (run(jobs, "--repetitions", repetitions) for jobs in (1, 2))
    print(f"one job {one:.1f} s, two jobs {two:.1f} s: {one / two:.2f} times as fast")
    print(f"the results are {'identical' if first.equals(second) else 'DIFFERENT'}")
