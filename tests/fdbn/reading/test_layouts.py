"""One process, written in every layout and file type, gives the same transitions."""

import gzip
import json
import lzma
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fdbn import InputError, read_log

STATE = ["group", "mood", "level"]
COMPARED = [*STATE, "action", "reward", "next_mood", "next_level", "terminated"]


def process(seed, episodes=14):
    """Transitions of episodes that all terminate, with a fixed trait, a label and a number."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        length, group = rng.integers(2, 7), ["young", "old"][episode % 2]
        moods, levels = rng.choice(["calm", "sad", "wild"], 7), rng.normal(size=7).round(4)
        rows += [
            (
                episode,
                t,
                group,
                moods[t],
                levels[t],
                rng.choice(["none", "push"]),
                rng.integers(1, 99) / 4,
                moods[t + 1],
                levels[t + 1],
                int(t == length - 1),
            )
            for t in range(length)
        ]
    return pd.DataFrame(rows, columns=["episode", "step", *COMPARED])


def panel(frame):
    ends = frame[frame.terminated == 1]
    closing = ends[["episode", "group"]].assign(
        step=ends.step + 1, mood=ends.next_mood, level=ends.next_level
    )
    rows = pd.concat([frame.drop(columns=["next_mood", "next_level"]), closing])
    return rows.sort_values(["episode", "step"], ignore_index=True)


def payoff_in_closing_rows(frame):
    rows = panel(frame)
    last, closing = rows.terminated == 1, rows.action.isna()
    rows.loc[closing, "reward"] = rows.reward[last].to_numpy() - 0.125
    rows.loc[last, "reward"] = 0.125
    return rows.assign(terminated=closing)


def wide(frame, pattern):
    table = panel(frame).pivot(
        index=["episode", "group"], columns="step", values=["mood", "level", "action", "reward"]
    )
    table.columns = [pattern.format(stem, visit + 1) for stem, visit in table.columns]
    return table.dropna(axis=1, how="all").reset_index()


def dated(frame):
    rows = panel(frame)
    return rows.drop(columns="step").set_axis(
        pd.Timestamp("2024-02-27") + pd.to_timedelta(rows.step.to_numpy(), "D")
    )[::-1]


def late(frame):
    rows = panel(frame)
    return rows.assign(reward=rows.groupby("episode").reward.shift())


LAYOUTS = {
    "transitions": (lambda f: f, {}),
    "shuffled": (lambda f: f.sample(frac=1, random_state=0), {}),
    "flags alone": (lambda f: f.drop(columns=["episode", "step"]), {}),
    "steps alone": (lambda f: f.drop(columns=["episode", "terminated"]), {"ends": "terminated"}),
    "flag on every row": (lambda f: f.assign(terminated=f.episode % 2), {"ends": "terminated"}),
    "panel": (panel, {}),
    "panel without flags": (lambda f: panel(f).drop(columns="terminated"), {"ends": "terminated"}),
    "payoff in closing rows": (payoff_in_closing_rows, {}),
    "late rewards": (late, {"late_reward": True}),
    "time index": (dated, {}),
    "other names": (
        lambda f: f.rename(columns={"next_mood": "mood'", "next_level": "new_level"}),
        {},
    ),
    "named next": (lambda f: f.rename(columns={"next_mood": "m2"}), {"next": {"mood": "m2"}}),
    "cost": (lambda f: f.assign(reward=f.reward + 2 * f.step, fee=2 * f.step), {"cost": "fee"}),
    "cost alone": (lambda f: f.assign(fee=-f.reward).drop(columns="reward"), {"cost": "fee"}),
    "outcome": (
        lambda f: f.assign(y=f.episode, reward=f.reward - f.episode * f.terminated),
        {"outcome": "y"},
    ),
    "empty action": (
        lambda f: panel(f).replace({"action": {"none": None}}),
        {"empty_action": "none"},
    ),
    "wide": (lambda f: wide(f, "{}{}"), {"wide": True}),
    "wide by prefix": (lambda f: wide(f, "week{1}_{0}"), {"wide": True, "episode": "episode"}),
    "arrow": (pa.Table.from_pandas, {}),
    "arrow-backed": (
        lambda f: pa.table(
            f.assign(step=[pd.Timestamp(2024, 3, 1 + t).date() for t in f.step])
        ).to_pandas(types_mapper=pd.ArrowDtype),
        {},
    ),
}


def check(log, frame):
    assert log.frame()[COMPARED].to_dict("list") == frame[COMPARED].to_dict("list")
    assert log.step.tolist() == frame.step.tolist()
    assert (log.episodes, log.reward.sum()) == (frame.episode.nunique(), frame.reward.sum())


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32))
def test_every_layout_gives_the_same_transitions(layout, seed):
    frame, (write, options) = process(seed), LAYOUTS[layout]
    check(read_log(write(frame), **options), frame)


def one_file_each(frame, path):
    path.mkdir()
    (path / "README.txt").write_text("One file for each patient.")
    for episode, rows in panel(frame).groupby("episode"):
        rows.drop(columns=["episode", "step"]).to_csv(path / f"patient{episode}.csv", index=False)


def zipped(frame, path):
    one_file_each(frame, path.with_suffix(""))
    with zipfile.ZipFile(path, "w") as archive:
        for file in path.with_suffix("").iterdir():
            archive.write(file, f"export/{file.name}")


def numbered_parts(frame, path):
    path.mkdir()
    rows = panel(frame).drop(columns="step")
    for part, start in enumerate(range(0, len(rows), 5)):
        rows[start : start + 5].to_parquet(path / f"part.{part}.parquet", index=False)


def lines(frame):
    return "\n".join(map(json.dumps, frame.to_dict("records"))).encode()


FILES = {
    "log.jsonl": lambda f, p: p.write_bytes(lines(f)),
    "log.txt": lambda f, p: p.write_bytes(lines(panel(f))),
    "log.jsonl.gz": lambda f, p: p.write_bytes(gzip.compress(lines(f))),
    "records.json": lambda f, p: f.to_json(p, orient="records", indent=2),
    "columns.json": lambda f, p: f.to_json(p),
    "log.feather": lambda f, p: f.to_feather(p),
    "log.dta": lambda f, p: panel(f).fillna({"action": ""}).to_stata(p, write_index=False),
    "log.csv.xz": lambda f, p: p.write_bytes(lzma.compress(f.to_csv().encode())),
    "log.csv.zip": lambda f, p: f.to_csv(p, index=False),
    "spaces.txt": lambda f, p: panel(f).to_csv(p, sep=" ", index=False),
    "aligned.dat": lambda f, p: p.write_text(f.to_string(index=False)),
    "dates.csv": lambda f, p: dated(f).to_csv(p),
    "dates.parquet": lambda f, p: dated(f).rename_axis("seen").to_parquet(p),
    "patients": one_file_each,
    "patients.zip": zipped,
    "parts": numbered_parts,
    "by action": lambda f, p: panel(f).to_parquet(p, partition_cols=["action"], index=False),
}


@pytest.mark.parametrize("name", FILES)
def test_every_file_type_gives_the_same_transitions(tmp_path, name):
    frame = process(1)
    FILES[name](frame, tmp_path / name)
    check(read_log(tmp_path / name), frame)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.rstrip(),
        lambda text: text + b"\n",
        lambda text: b"Ward 3\n" + text,
        lambda text: text + b"Total,,99,,,\n",
        lambda text: text.decode().encode("utf-16"),
    ],
)
def test_one_odd_file_among_many_is_read_as_it_is_alone(tmp_path, change):
    frame = process(1)
    one_file_each(frame, tmp_path / "all")
    odd = tmp_path / "all/patient5.csv"
    odd.write_bytes(change(odd.read_bytes()))
    check(read_log(tmp_path / "all"), frame)


def test_a_fault_among_many_files_names_its_file_and_row(tmp_path):
    for k in range(12):
        (tmp_path / f"u{k}.csv").write_text(f"x,action,reward\na,go,1\nb,go,{'1z'[k == 10]}\n")
    with pytest.raises(InputError, match=r"u10\.csv, row 3, column 'reward'"):
        read_log(tmp_path)
    (tmp_path / "u10.csv").write_text("x,action,reward\na,go\nb,go,1\n")
    with pytest.raises(InputError, match=r"u10\.csv, row 2 has 2 cells"):
        read_log(tmp_path)


def test_a_sas_transport_file():
    log = read_log(Path(__file__).parents[2] / "fixtures/visits.xpt", terminated="dead")
    assert (log.actions, log.slots.tolist()) == (("0", "1"), [[0, 1], [1, -1], [0, -1]])
    np.testing.assert_equal(log.reward, [0, -2.5, np.nan])


def test_a_polars_table():
    polars, frame = pytest.importorskip("polars"), process(2)
    table = polars.from_pandas(frame).with_columns(polars.col("mood").cast(polars.Categorical))
    check(read_log(table), frame)


def test_partitions_that_split_an_episode_need_a_step(tmp_path):
    rows = panel(process(1)).drop(columns="step")
    rows.to_parquet(tmp_path / "split", partition_cols=["mood"])
    with pytest.raises(InputError, match=r"one episode has rows in mood=.*--step"):
        read_log(tmp_path / "split")
    rows.to_parquet(tmp_path / "whole", partition_cols=["group"], index=False)
    check(read_log(tmp_path / "whole"), process(1))


def test_decimal_and_binary_columns_give_plain_labels(tmp_path):
    cells = {"x": [Decimal("1.50"), Decimal("0.00"), Decimal("20.00")], "action": [b"go"] * 3}
    pq.write_table(pa.table(cells), tmp_path / "log.parquet")
    log = read_log(tmp_path / "log.parquet", episode="none")
    assert (log.space.variables[0].labels, log.actions) == (("0", "1.5", "20"), ("go",))


def test_counts_repeat_rows_or_whole_episodes():
    rows = pd.DataFrame({"x": list("aab"), "action": 0, "next_x": list("aba"), "n": [3, 0, 2]})
    log = read_log(rows, count="n")
    assert (log.slots.tolist(), log.follows.any()) == ([[0, 0]] * 3 + [[1, 0]] * 2, False)
    frame = process(3, episodes=2)
    log = read_log(frame.assign(n=frame.episode + 1), count="n", bins="level=2")
    check(log, pd.concat([frame, frame[frame.episode == 1].assign(episode=2)]))
    with pytest.raises(InputError, match="differs between the rows of one episode"):
        read_log(frame.assign(n=frame.step), count="n")
    with pytest.raises(InputError, match=r"'1\.5' is not a whole number"):
        read_log(rows.assign(n=1.5), count="n")


def test_single_decisions_and_series_without_any():
    rows = pd.DataFrame({"x": list("abb"), "action": ["none", "go", "none"], "reward": [0, 1, 2]})
    for log in (read_log(rows, episode="each"), read_log(rows.assign(terminated=1))):
        assert (log.episodes, log.terminated.all(), log.notes) == (3, True, ())
        assert (log.action.tolist(), log.next_state.max()) == ([1, 0, 1], -1)
    log = read_log(rows, episode="none", action="none")
    assert (log.actions, log.slots.tolist()) == (("step",), [[0, 1], [1, 1]])


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("L1 A1 L2 A2 Y", {}, [(0, 0), (2, 4)]),
        ("L0 A1 L1 A2 L2 Y", {}, [(0, 0), (2, 5)]),
        ("L0 L1 A1 L2 A2 Y", {"state": "L"}, [(1, 0), (3, 5)]),
        ("L1 A1 Y2 L2 A2 Y3", {}, [(0, 2), (3, 5)]),
        ("L1 A1 L2 A2 L3", {"reward": "L3"}, [(0, 0), (2, 4)]),
        ("L1 A1 A2 Y", {}, [(0, 0), (0, 3)]),
        ("L1 A1 L2 A2 L3", {"reward": "L"}, "--reward L3"),
        ("A1 L1 A2 L2 Y", {}, "'L1' comes after the first decision"),
    ],
)
def test_wide_columns_go_to_the_decisions_that_they_precede(header, options, expected):
    """Each cell holds its column's place, and `expected` has each step's L and reward."""
    row = pd.DataFrame([range(len(header.split()))], columns=header.split())
    options = {"wide": True, "action": "A", "reward": "Y", **options}
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_log(row, **options)
    else:
        frame = read_log(row, **options).frame()
        assert list(zip(frame.L, frame.reward, strict=True)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.pkl", b"\x80\x04", "a Python pickle"),
        ("log.rds", b"X", "an R data file"),
        ("log.csv", b"SQLite format 3\0", "sqlite"),
        ("log.csv", b"<?xml version='1.0'?>\n<log/>", "XML"),
        ("log.txt", b'[{"action": 1}]', "holds JSON"),
        ("log.jsonl", b'{"action": 1}\n{"action"', "line 2"),
        *(
            (f"log.{kind}", b"action\n1", "Cannot read")
            for kind in ("dta", "xpt", "sas7bdat", "zip", "xz", "json", "feather")
        ),
    ],
)
def test_other_files_are_refused_as_what_they_are(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / name)


@pytest.mark.parametrize("word", ["NA", "", "none"])
def test_a_column_of_measurements_with_a_late_gap(tmp_path, word):
    values = np.random.default_rng(0).normal(size=300)
    cells = [*map(repr, values.tolist()), word]
    pd.DataFrame({"x": cells, "action": 0}).to_csv(tmp_path / "log.csv", index=False)
    log = read_log(tmp_path / "log.csv", episode="each")
    np.testing.assert_equal(log.raw[0], [*values, np.nan])
