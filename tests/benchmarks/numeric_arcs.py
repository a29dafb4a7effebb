"""Arcs among numbers: ours beside linear BIC and tigramite's PCMCI, and their calibration.

python tests/benchmarks/numeric_arcs.py [rivals] [nonlinear] [fifty] [calibration] [large]
Tigramite is for this file alone: pip install tigramite.
"""

import sys
import time

import numpy as np
import pandas as pd

import domains
import fdbn
from fdbn import assumptions
from spi.studies.measures import calibration

SIZES = (300, 1000, 5000)


def ours(table, names):
    model = fdbn.learn(table)
    return {(p, x) for x in names for p in model.parents("step", x)}


def linear_bic(table, names):
    """Add or drop the parent that lowers the BIC most, until none does."""
    now, arcs = table[names].to_numpy() - table[names].to_numpy().mean(axis=0), set()
    gram = now.T @ now
    for x in names:
        target = table[f"next_{x}"].to_numpy() - table[f"next_{x}"].mean()
        moments = now.T @ target

        def bic(parents, target=target, moments=moments):
            at = sorted(parents)
            left = target @ target - moments[at] @ np.linalg.solve(
                gram[np.ix_(at, at)], moments[at]
            )
            return len(now) * np.log(left) + len(at) * np.log(len(now))

        parents = set()
        while bic(best := min((parents ^ {j} for j in range(len(names))), key=bic)) < bic(parents):
            parents = best
        arcs |= {(names[j], x) for j in parents}
    return arcs


def pcmci(table, names, nonlinear=False):
    """Arcs at the level 0.01."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    if nonlinear:
        from tigramite.independence_tests.gpdc import GPDC
    test = GPDC() if nonlinear else ParCorr()
    search = PCMCI(DataFrame(table[names].to_numpy()), test, verbosity=0)
    found = search.run_pcmci(tau_min=1, tau_max=1, pc_alpha=0.05)["p_matrix"][:, :, 1]
    return {(names[i], names[j]) for i, j in np.argwhere(found < 0.01)}


def gpdc(table, names):
    return pcmci(table, names, nonlinear=True)


def compare(methods, sizes, seeds, **options):
    rows = []
    for size in sizes:
        for seed in seeds:
            world = domains.make("curves", seed=seed, **options)
            table = world.table(1, seed, horizon=size)
            true = {(p, x) for x, parents in world.structure()["step"].items() for p in parents}
            for method in methods:
                start = time.process_time()
                wrong = len(method(table, world.names) ^ true)
                rows.append((size, method.__name__, wrong, time.process_time() - start))
    table = pd.DataFrame(rows, columns=["rows", "method", "wrong arcs", "seconds"])
    summary = table.groupby(["method", "rows"]).agg({"wrong arcs": "mean", "seconds": "median"})
    print(options, summary.unstack().round(3), sep="\n")


def rivals():
    for curved in (1 / 3, 0):
        compare((ours, linear_bic, pcmci), SIZES, range(100, 120), curved=curved)


def nonlinear():
    compare((ours, gpdc), SIZES[:1], range(100, 102))


def fifty():
    compare((ours, linear_bic, pcmci), SIZES[1:2], range(100, 102), variables=50)


def calibrated():
    worlds = {
        "labels": ("random", {"variables": 8, "actions": 3}, (3, 10, 30)),
        "curves": ("curves", {}, (2, 6, 20)),
        "weak lines": ("curves", {"curved": 0, "weakest": 0}, (2, 6, 20)),
        "curves, 3 actions": ("curves", {"actions": 3}, (2, 6, 20)),
    }
    for label, (name, options, sizes) in worlds.items():
        total = np.zeros((3, 10))
        for seed in range(100, 130):
            world = domains.make(name, seed=seed, **options)
            truth = getattr(world, "model", world).structure()
            for size in sizes:
                total += calibration(fdbn.learn(world.simulate(size, seed)), truth)["tally"]
        arcs, given, true = total.reshape(3, 5, 2).sum(axis=2)
        shares = {"arcs": arcs, "probability": given / arcs, "true": true / arcs}
        print(label, pd.DataFrame(shares).T.round(2), sep="\n")


def large():
    for variables, rows in ((10, 500), (30, 10_000), (20, 1_000_000)):
        log = domains.make("curves", variables=variables, actions=3).simulate(rows // 50)
        start = time.process_time()
        model = fdbn.learn(log)
        middle = time.process_time()
        found = assumptions.check(log, model)
        print(
            f"{rows:,} rows of {variables} numbers: learning {middle - start:.2f} s, "
            f"tests {time.process_time() - middle:.2f} s, {len(found)} findings"
        )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (rivals, nonlinear, fifty, large)}
    ours(domains.make("curves").table(2), [])  # Imports and compiled code load once.
    for name in sys.argv[1:] or [*jobs, "calibration"]:
        (jobs | {"calibration": calibrated})[name]()
