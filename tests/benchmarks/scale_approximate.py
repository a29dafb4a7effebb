"""The approximate path, judged in the true worlds.

    python tests/benchmarks/scale_approximate.py large
    python tests/benchmarks/scale_approximate.py SUITE ... [--alone] [--runs N] [--first N]

`large` runs `fdbn improve` on 30 and 50 machines. A SUITE of safety.py runs both planners on the
same logs.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from safety import HARM, trial
from scale_worlds import DATA, random_network, rules_of_thumb, thirty_machines, true_return
from speed_measure import command

from spi.results.policy_file import load_policy


def large():
    print("| machines | log | best rule of thumb | new policy | verdict | s | CPU s | peak MiB |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        fifty, own = random_network(), Path(folder) / "log.csv"
        fifty.simulate(500, seed=0).frame().to_csv(own, index=False)
        jobs = [(fifty, own)]
        if DATA.is_dir():
            jobs.insert(0, (thirty_machines(), DATA / "rddl_sysadmin_5" / "log_500.csv.gz"))
        for world, log in jobs:
            out = Path(folder) / "result"
            run = command("improve", log, "--baseline", "uniform", "--discount", 0.95, "--out", out)
            mean, error = true_return(world, load_policy(out))
            rule = max(true_return(world, rule)[0] for rule in rules_of_thumb(world).values())
            verdict = pd.read_json(out / "summary.json", typ="series").verdict
            print(
                f"| {len(world.space)} | {true_return(world, world.baseline)[0]:.0f} | {rule:.0f} "
                f"| {mean:.0f} ± {error:.0f} | {verdict} | {run.seconds:.0f} "
                f"| {run.cpu:.0f} | {run.peak:.0f} |",
                flush=True,
            )


def small(suites, runs, alone):
    print("| suite | runs | gap closed, exact | approximate | harm | worst loss | bound held |")
    print("|---|---|---|---|---|---|---|")
    for suite in suites:
        exact, rough = (
            pd.DataFrame([trial(suite, run, alone, planner) for run in runs])
            for planner in ("exact", "approximate")
        )
        print(
            f"| {suite} | {len(runs)} | {exact.gap.mean():.3f} | {rough.gap.mean():.3f} "
            f"| {(rough.loss > HARM).sum()} | {max(rough.loss.max(), 0) + 0:.1%} "
            f"| {rough.held.sum():.0f} of {rough.accepted.sum()} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--runs", type=int, default=90)
    parser.add_argument("--first", type=int, default=100_000)
    args = parser.parse_args()
    if args.suites == ["large"]:
        large()
    else:
        small(args.suites, range(args.first, args.first + args.runs), args.alone)
