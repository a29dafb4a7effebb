"""`fdbn demo`."""

from pathlib import Path


def demo(*, out: Path | None = None, seed: int = 0) -> None:
    """Improve a policy on a built-in example.

    Parameters
    ----------
    out
        A folder to keep the result in. By default nothing is written.
    seed
        Fixes the simulated log and every random step.
    """
    import domains
    import spi
    from fdbn.common.settings import whole
    from spi.results.folder import check_out, written

    whole("seed", seed, least=0)
    if out is not None:
        check_out(out)
    world = domains.make("wear")
    log = world.simulate(seed=seed)
    print(
        "A crew reads five sensors, and lets a machine run or services it. Failures are dear.\n"
        f"The log holds {len(log):,} decisions on {log.episodes} machines. Can we do better?\n",
        flush=True,
    )
    result = spi.improve(log, seed=seed)
    print(f"{result!r}\n\nThese machines are simulated, so the answer can be checked. True gains:")
    policies = {"rules": result.rules, "full policy": result.policy, "best known": world.best}
    for name, policy in policies.items():
        if policy:
            print(f"{name:<16}{world.gain(policy).mean:+.1f}")
    if out is not None:
        result.save(out)
        print(f"\n{written(out)}")
    print("\nOn your own log: fdbn improve LOG.csv --out result")
