"""Labels, gaps, bins and identifiers."""

import numpy as np
import pandas as pd
import pytest

from fdbn import InputError, limits, read_log
from fdbn.errors import TooLargeError
from fdbn.reading import read_inputs, read_states


def run(values, name="x", **columns):
    return pd.DataFrame({"episode": 0, name: values, "action": "go", **columns})


def labels(values, **options):
    return read_log(run(values), state="x", **options).space.variables[0].labels


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["m10", "m2", "m1"], ("m1", "m2", "m10")),
        (["1.0", "1", 1, " 2 ", "-3"], ("-3", "1", "2")),
        ([10**12 + 126, 10**12, 10**12], ("1000000000000", "1000000000126")),
        ([130, 120, 129], ("120", "129", "130")),
        ([1.0, np.nan, 0.0], ("0", "1")),
        (np.array([0.1, 0.5], dtype=np.float32), ("0.1", "0.5")),
        (["007", "7", "07"], ("7", "007", "07")),
        (["TRUE", "true", "0", "False", 1], ("0", "1")),
        (["NA", "EU", "None", "null"], ("EU", "NA", "None", "null")),
        (["1", "NA", "2", "#N/A"], ("1", "2")),
        (["1", "None", "2"], ("1", "2", "None")),
        (["1,1", "1,10", "2,1"], ("1,1", "1,10", "2,1")),
        (["caf\u00e9", "cafe\u0301", "tea"], ("caf\u00e9", "tea")),
        (["a", "A", "a"], ("A", "a")),
        (pd.Categorical(["hi", "lo", "hi"], ["lo", "mid", "hi"]), ("lo", "hi")),
    ],
)
def test_labels(values, expected):
    assert labels(values) == expected


@pytest.mark.parametrize(
    "form", ["${:,.0f}", "£ {:,.2f}", "{:.1f}\u00a0€", "USD {:.2f}", "{}kg/m²"]
)
def test_amounts_with_a_currency_or_a_unit_are_numbers(form):
    amounts = np.arange(0, 1200, 30)
    cells = [form.format(x) for x in amounts]
    frame = pd.DataFrame({"x": cells, "next_x": cells, "reward": cells, "action": "$5"})
    log = read_log(frame)
    assert log.values[:, 0].tolist() == log.reward.tolist() == amounts.tolist()
    assert log.actions == ("$5",)


@pytest.mark.parametrize("form", ["{}/80", "{}B", "{:,} mg"])
def test_what_only_starts_like_a_number_stays_a_label_with_a_note(form):
    cells = [form.format(x) for x in range(1000, 1100)]
    log = read_log(pd.DataFrame({"x": cells, "next_x": cells, "action": "go"}), state="x")
    assert log.space.sizes[0] == 100 and "as labels with no order" in log.notes[0]


def test_na_is_a_gap_in_a_file_that_puts_it_among_numbers_unless_a_table_lists_it():
    frame = run(["EU", "NA", "EU"], reward=["1", "NA", "2"])
    assert read_log(frame).space.variables[0].labels == ("EU",)
    assert read_log(frame, missing="none").space.variables[0].labels == ("EU", "NA")
    baseline = pd.DataFrame({"x": ["EU", "NA"], "go": 1})
    assert read_inputs(frame, baseline).log.state[:, 0].tolist() == [0, 1]
    assert labels([1, -99, 2], missing="-99") == ("1", "2")


def test_a_rare_respelling_is_refused():
    with pytest.raises(InputError, match="row 20, column 'x': 'Normal' is nearly 'normal'"):
        labels(["normal"] * 20 + ["Normal"])


def test_edges_take_in_their_upper_end_and_raw_numbers_read_later():
    log = read_log(run([5, 10, 10.5, 20, 21, 0]), bins="x=10,20")
    assert log.space.variables[0].labels == ("up to 10", "10 to 20", "over 20")
    assert log.state[:, 0].tolist() == [0, 0, 1, 1, 2]
    states = pd.DataFrame({"x": [-1e9, "10 to 20", 1e9, "20"]})
    assert read_states(states, log.space)[:, 0].tolist() == [0, 1, 2, 1]


def test_quantiles_share_out_what_a_common_value_leaves():
    rng = np.random.default_rng(0)
    log = read_log(run(rng.lognormal(8, 2, 5000) * (rng.random(5000) < 0.3)), bins={"x": 4})
    shares = np.bincount(log.state[:, 0]) / len(log)
    assert shares == pytest.approx([0.7, 0.1, 0.1, 0.1], abs=0.015)
    assert all(float(f"{edge:.3g}") == edge for edge in log.space.variables[0].edges)


def test_a_table_of_bins_sets_the_edges():
    baseline = pd.DataFrame({"x": ["up to -1.5", "-1.5 to 3", "over 3"], "go": 1})
    log = read_inputs(run([-2, 0, 7, 1]), baseline).log
    assert log.space.variables[0].edges == (-1.5, 3)


@pytest.mark.parametrize("bins", ["x", "x=1", "x=3,2", "x=a", "x=2,y=3", {"x": [np.nan]}])
def test_bad_bins(bins):
    with pytest.raises(InputError, match="Cannot read --bins"):
        labels([1, 2, 3], bins=bins)


def walk(successors, rng, size):
    values = [0]
    for choice in rng.integers(successors.shape[1], size=size):
        values.append(successors[values[-1], choice])
    return np.array(values)


def many_numbers():
    rng = np.random.default_rng(1)
    size = 6000
    drift = np.zeros(size)
    for t in range(1, size):
        drift[t] = 0.9 * drift[t - 1] + rng.normal()
    return {
        "states of a sparse process": (walk(rng.integers(200, size=(200, 4)), rng, size), False),
        "ages": (rng.integers(18, 90, size=400), True),
        "stock": (walk((np.arange(60)[:, None] + [-2, -1, -1, 3]).clip(0, 59), rng, size), True),
        "days since a repair": (
            walk(np.minimum(np.arange(200)[:, None] + 1, 199) * (np.arange(30) > 0), rng, size),
            True,
        ),
        "running hours": (np.cumsum(rng.integers(100, 200, size)) % 2500, True),
        "step counts": (rng.lognormal(5, 1, size).round() * (rng.random(size) < 0.6), True),
        "sparse codes": (rng.choice(rng.integers(10**4, 10**5, 700), size), False),
        "cells of a grid": (np.cumsum(rng.choice([1, -1, 28, -28], size)) % 700, False),
        "scores": ((500 + 20 * drift).round().astype(int), True),
        "independent scores": (rng.normal(100, 15, size).round(), True),
        "amounts": (rng.integers(10**6, size=size), True),
        "temperatures": (rng.normal(size=size).round(1), True),
    }


@pytest.mark.parametrize(("kind", "case"), many_numbers().items(), ids=many_numbers())
def test_only_measurements_are_binned_by_default(kind, case):
    values, measured = case
    log = read_log(run(values))
    assert log.space.sizes == (5 if measured else len(set(values)),)
    assert any("look like codes" in note for note in log.notes) != measured
    assert sorted(log.raw) == ([0, 1] if measured else [])
    if measured:
        assert np.array_equal(log.raw[0], values[:-1]) and np.array_equal(log.raw[1], values[1:])


def test_raw_numbers_are_filled_from_neighbours_and_survive_a_round_trip():
    frame = run([1.5, np.nan, 7.25], next_x=[4.5, np.nan, np.nan], pscore=[0.5, np.nan, 1])
    log = read_log(frame, bins="x=2,5")
    again = read_log(log.frame(), bins="x=2,5")
    for read in (log, again, read_inputs(log, pd.DataFrame({"go": [1], "stay": [0]})).log):
        np.testing.assert_equal(dict(read.raw), {0: [1.5, 4.5, 7.25], 1: [4.5, 7.25, np.nan]})
        np.testing.assert_equal(read.propensity, [0.5, np.nan, 1])
        assert read.slots.tolist() == [[0, 1], [1, 2], [2, -1]]


def test_propensities():
    assert read_log(run([0, 1], p=["25%", ""]), propensity="p").propensity.tolist() == [0.25]
    log = read_log(run([0, 1], propensity_score=[25, 50]), propensity="none")
    assert (log.propensity, log.space.names) == (None, ("x",))
    for wrong in (0, 25, -0.1):
        with pytest.raises(InputError, match=r"row 0, column 'pscore'.*not the chance"):
            read_log(run([0, 1], pscore=[wrong, 0.5]))


def test_what_a_baseline_lists_is_never_binned():
    values = many_numbers()["scores"][0]
    baseline = pd.DataFrame({"x": np.unique(values), "go": 1})
    assert read_inputs(run(values), baseline).log.space.sizes == (len(baseline),)


@pytest.mark.parametrize(
    "extra",
    [
        {"row": np.arange(60) + 1000},
        {"visit": [f"v{i:x}" for i in range(60)]},
        {"patient": np.repeat(np.arange(20) * 37, 3)},
        {"Remarks": "checked"},
        {"seen": "2024-01-05"},
    ],
)
def test_identifiers_are_left_out_of_a_panel_and_noted(extra):
    frame = run([0, 1] * 30, **extra).assign(episode=np.arange(60) // 3, step=np.arange(60) % 3)
    log = read_log(frame)
    assert log.space.names == ("x",)
    assert any(f"Left {next(iter(extra))!r} out of the state" in note for note in log.notes)


def test_a_doubtful_identifier_is_asked_about():
    with pytest.raises(InputError, match=r"'nurse_id'.*identifier.*--state"):
        read_log(run([0, 1] * 100, nurse_id=np.arange(200) % 40))


def test_limits(monkeypatch):
    with pytest.raises(TooLargeError, match="distinct actions in column 'action'"):
        read_log(run(0, action=np.linspace(0, 1, 2000)), bins="action=none")
    with pytest.raises(TooLargeError, match="distinct values in column 'x'"):
        labels(np.arange(40_000), bins="x=none")
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(TooLargeError, match="3 rows"):
        labels([1, 2, 3])
