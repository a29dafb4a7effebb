"""Time and memory of reading a log: `python tests/benchmarks/reading_speed.py ROWS VARIABLES`.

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


def make(rows, variables, dtype):
    rng = np.random.default_rng(0)
    states = {f"x{i}": rng.integers(3, size=rows + 1, dtype=dtype) for i in range(variables)}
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
    before, start = memory("VmRSS"), time.process_time()
    log = read_log(source)
    seconds, peak = time.process_time() - start, memory("VmHWM") - before
    print(f"{label:10} {seconds:6.2f} s of CPU {peak:5.2f} GiB  {log}")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        measure(sys.argv[1], Path(sys.argv[1]).suffix)
        sys.exit()
    frame = make(int(sys.argv[1]), int(sys.argv[2]), np.int64)
    read_log(frame.head(100))
    measure(frame, "DataFrame")
    with tempfile.TemporaryDirectory() as folder:
        parquet, csv = Path(folder, "log.parquet"), Path(folder, "log.csv")
        frame.to_parquet(parquet)
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame), csv)
        del frame
        for path in (parquet, csv):
            subprocess.run([sys.executable, __file__, path], check=True)
