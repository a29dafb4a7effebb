"""Every command and public function, timed beside pgmpy, pyAgrum and QuantEcon. Prints Markdown.

    python tests/benchmarks/speed.py [WORD ...] [--huge] [--cpu]

Only rows whose name or input holds one of the WORDs are run.
"""

import argparse
import sys
import tempfile
import traceback
from pathlib import Path

from speed_rows import rows


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def line(row, clock):
    ours = row.ours()
    peers = {name: peer() for name, peer in row.peers().items()}
    seconds = getattr(ours, clock)
    ratios = [
        f"{getattr(peers[name], clock) / seconds:.1f}× ({peers[name].peak:.0f})"
        if name in peers
        else ""
        for name in ("pgmpy", "pyAgrum", "QuantEcon")
    ]
    return [shown(seconds), f"{ours.peak:.0f}", *ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--huge", action="store_true", help="add the rows that take minutes")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    args = parser.parse_args()
    print("| job | input | time | peak MiB | pgmpy | pyAgrum | QuantEcon |")
    print("|---|---|--:|--:|--:|--:|--:|")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), args.huge):
            if args.words and not any(word in f"{row.name} {row.size}" for word in args.words):
                continue
            try:
                cells = line(row, "cpu" if args.cpu else "seconds")
            except Exception:
                traceback.print_exc()
                cells, failed = ["failed", "", "", "", ""], True
            print("|", " | ".join([f"`{row.name}`", row.size, *cells]), "|", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
