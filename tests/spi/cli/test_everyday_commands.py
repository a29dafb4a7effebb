import pandas as pd
import pytest

import domains
import spi
from fdbn.errors import InputError
from spi.cli.explore import explore
from spi.cli.options import DomainOptions
from spi.cli.worlds import evaluate, simulate


def test_a_log_is_simulated_and_its_result_judged(tmp_path, capsys):
    options, world = DomainOptions(domain_seed=2), domains.make("dosing", seed=2)
    simulate("dosing", out=tmp_path / "log", seed=1, domain_options=options)
    assert [path.name for path in (tmp_path / "log").glob("[!.]*")] == ["log.csv"]
    written = pd.read_csv(tmp_path / "log/log.csv", dtype={"action": str})
    pd.testing.assert_frame_equal(written, world.table(seed=1), check_dtype=False)

    result = spi.improve(tmp_path / "log/log.csv")
    result.save(tmp_path / "result")
    capsys.readouterr()
    evaluate("dosing", tmp_path / "result", domain_options=options)
    figures = dict(line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert float(figures["gain"]) == pytest.approx(world.gain(result.policy).mean, abs=0.01)
    assert 0 < float(figures["gap closed"]) < 1


def test_a_study_judges_by_simulation():
    domain = {"name": "dosing", "seed": "repetition"}
    row = spi.study(domains=[domain], learners=["bayes"], episodes=[200], repetitions=1).table.iloc[
        0
    ]
    world = domains.make("dosing")
    today, best = world.value().mean, world.value(world.best).mean
    assert (row["verdict"], row["harm"]) == ("improved", 0)
    assert row["gap_closed"] == pytest.approx((row["value"] - today) / (best - today))
    assert pd.isna(row["missing_parents"])


@pytest.mark.parametrize(
    "job",
    [
        lambda: explore("ward"),
        lambda: spi.explore(domains.make("ward"), "thompson", 10),
        lambda: spi.solve(domains.make("ward")),
        lambda: spi.study(domains=["ward"], learners=[], agents=["thompson"], steps=[10]),
    ],
)
def test_what_needs_true_networks_says_so(job):
    with pytest.raises(InputError, match="everyday world"):
        job()
