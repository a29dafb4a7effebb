"""What each correction to the networks' bound is worth: the safety suites with one left out.

python tests/benchmarks/left_out.py [--runs N] [--alone] SUITE ...
"""

import argparse
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd


def everywhere(self, states):
    return np.ones((len(states), len(self.baseline.actions)))


CORRECTIONS = {
    "nothing": {},
    "support": {
        "spi.constraints.Support.caps": everywhere,
        "spi.beliefs.estimated_baseline._suspicion": lambda log: (),
    },
    "hint": {"spi.improvement.hint.MOST_CORRELATION": 0},
    "hedge": {"spi.improvement.caution.HEDGE": 0},
    "caution": {"spi.improvement.caution.CAUTION": (0.0,)},
    "widening": {"spi.improvement.margin.WIDENING": 1},
    "exposure": {
        "spi.improvement.margin.CHARGE": 0,
        "spi.improvement.margin.CHARGE_WHEN_ESTIMATED": 0,
        "spi.improvement.margin.CHARGE_FOR_SECRETS": 0,
    },
    "secrets": {"spi.improvement.margin.CHARGE_FOR_SECRETS": 0},
    "shrinking": {"spi.improvement.margin.KEPT": 1, "spi.improvement.margin.DECAY": 0},
}


def without(*corrections):
    stack = ExitStack()
    for correction in corrections:
        for name, value in CORRECTIONS[correction].items():
            stack.enter_context(patch(name, value))
    return stack


def main():
    import safety

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--runs", type=int, default=36)
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--only", nargs="*", default=list(CORRECTIONS))
    args = parser.parse_args()
    print("| suite | left out | accepted | gap closed | harm | worst loss | bound held |")
    for suite in args.suites:
        for correction in args.only:
            with without(correction):
                runs = range(200_000, 200_000 + args.runs)
                table = pd.DataFrame(safety.trial(suite, run, args.alone, "auto") for run in runs)
            print(
                f"| {suite} | {correction} | {table.accepted.mean():.0%} | {table.gap.mean():.2f} "
                f"| {(table.loss > safety.HARM).sum()} | {max(table.loss.max(), 0) + 0:.1%} "
                f"| {table.held.astype(float).mean():.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
