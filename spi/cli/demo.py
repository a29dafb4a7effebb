"""`fdbn demo`."""

from pathlib import Path

EPISODES = 30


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
    from spi.cli.worlds import comparison
    from spi.results.folder import check_out

    whole("seed", seed, least=0)
    if out is not None:
        check_out(out)
    world = domains.make("stock-trading")
    log = world.simulate(EPISODES, seed)
    print(
        f"A trader buys and sells three sectors of two stocks each. The log holds {len(log):,} of\n"
        f"the trader's decisions, in {EPISODES} episodes. Can we do better?\n",
        flush=True,
    )
    result = spi.improve(log, baseline=world.baseline, rewards=world.rewards, seed=seed)
    print(f"{result!r}\n\nThis market is simulated, so the answer can be checked. True values:")
    print(comparison(world, result.policy or world.baseline, 0.99))
    if out is not None:
        result.save(out)
        print(f"\nWritten to {out}. Open {out / 'report.html'} for the details.")
    print("\nOn your own log: fdbn improve LOG.csv --out result")
