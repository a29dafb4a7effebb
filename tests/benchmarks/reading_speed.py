"""Time and memory of reading a log: `python tests/benchmarks/reading_speed.py ROWS VARIABLES`.

The variables have three values or, with a further argument `floats`, are measurements.

Each source is read in a process of its own. Memory is the peak above what that process held
before, so a DataFrame's own size is not in it.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fdbn.reading import read_log

EPISODE = 40


def make(rows, variables, floats):
    rng = np.random.default_rng(0)
    states = {
        f"x{i}": rng.normal(size=rows + 1).round(6) if floats else rng.integers(3, size=rows + 1)
        for i in range(variables)
    }
    columns = {
        "episode": np.arange(rows) // EPISODE,
        "step": np.arange(rows) % EPISODE,
        **{name: values[:-1] for name, values in states.items()},
        "action": pd.array([f"act{i}" for i in range(10)]).take(rng.integers(10, size=rows)),
        "reward": rng.normal(size=rows).round(6),
        **{f"next_{name}": values[1:] for name, values in states.items()},
    }
    return pd.DataFrame(columns, copy=False)


def memory(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 2**20


def measure(source, label):
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, times = memory("VmRSS"), []
    while sum(times) < 2:  # A short read is repeated, so that imports do not count.
        start = time.process_time()
        shown = repr(read_log(source))
        times.append(time.process_time() - start)
    print(f"{label:10} {min(times):7.3f} s of CPU {memory('VmHWM') - before:5.2f} GiB  {shown}")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        measure(sys.argv[1], Path(sys.argv[1]).suffix)
        sys.exit()
    frame = make(int(sys.argv[1]), int(sys.argv[2]), "floats" in sys.argv)
    read_log(frame.head(100))
    measure(frame, "DataFrame")
    with tempfile.TemporaryDirectory() as folder:
        parquet, csv = Path(folder, "log.parquet"), Path(folder, "log.csv")
        frame.to_parquet(parquet)
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame), csv)
        del frame
        for path in (parquet, csv):
            subprocess.run([sys.executable, __file__, path], check=True)
