"""Time and peak memory of a call or of a whole process. Memory is read from Linux's /proc."""

import ctypes
import gc
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from reading_speed import memory

# Every call runs twice, so that loading and compiling are not counted, and a short one thrice.
REPEAT_BELOW = 2.0
# The child reads its own peak, as the one that its parent is told starts at the parent's.
REPORT = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""


@dataclass(frozen=True)
class Run:
    """`seconds` by the wall clock, `cpu` seconds, and the `peak` in MiB."""

    seconds: float
    cpu: float
    peak: float


def call(work):
    """The best of two or three calls. The peak is above what the process held before."""
    runs = []
    while len(runs) < 2 or (len(runs) < 3 and runs[-1].cpu < REPEAT_BELOW):
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before, start, cpu = memory("VmRSS"), time.perf_counter(), time.process_time()
        work()
        taken = time.perf_counter() - start, time.process_time() - cpu
        runs.append(Run(*taken, 1024 * (memory("VmHWM") - before)))
    return min(runs, key=lambda run: run.cpu)


def process(code, *arguments):
    """Python `code` in a new process, with its imports. The peak is the whole process's."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, before = time.perf_counter(), cpu()
    line = [sys.executable, "-c", REPORT + code, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, cwd=Path(__file__).parent)
    if done.returncode:
        raise RuntimeError(f"{line[3:]} failed: {done.stderr[-2000:]}")
    return Run(time.perf_counter() - start, cpu() - before, int(done.stdout.split()[-1]) / 1024)


def command(*arguments):
    """One `fdbn` command."""
    return process("from spi.cli import main; sys.exit(main())", *arguments)
