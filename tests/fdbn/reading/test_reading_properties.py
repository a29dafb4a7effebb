"""What must hold for every log and every file."""

import contextlib
import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdbn
from fdbn import InputError, Space
from fdbn.labels import escape, label_key, unescape
from fdbn.policy import TablePolicy
from fdbn.reading import read_inputs, read_policy, read_rewards, read_states
from fdbn.rewards import Rewards, Term
from fdbn.storage.tables import reward_tables, write_csv

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


def both_forms(seed):
    """The same episodes, with some cells empty, as a shuffled panel and as transitions."""
    rng = np.random.default_rng(seed)
    panel, transitions = [], []
    for episode in range(rng.integers(2, 6)):
        length = rng.integers(2, 7)
        states = [
            {
                "u": rng.choice(["p", "q", "r"]),
                "v": rng.choice([0, 1, None], p=[0.45, 0.45, 0.1]),
                "w": rng.normal(),
            }
            for _ in range(length + 1)
        ]
        for step in range(length):
            ends = step == length - 1 and rng.random() < 0.5
            row = {
                "episode": episode,
                "step": step,
                **states[step],
                "action": rng.choice(["a", "b"]),
            }
            panel.append(row | {"reward": rng.normal(), "terminated": ends})
            transitions.append(panel[-1] | {f"next_{k}": v for k, v in states[step + 1].items()})
        panel.append({"episode": episode, "step": length, **states[length]})
    return pd.DataFrame(panel).sample(frac=1, random_state=rng), pd.DataFrame(transitions)


def tensor(log):
    return fdbn.learn(log, learner="flat").transition_tensor()


@quick
@given(seeds)
def test_a_panel_and_its_transitions_give_one_model(seed):
    panel, transitions = (fdbn.read_log(frame, bins={"w": 3}) for frame in both_forms(seed))
    assert panel.space == transitions.space
    pd.testing.assert_frame_equal(panel.frame(), transitions.frame())
    assert np.array_equal(panel.starts, transitions.starts)
    assert np.array_equal(tensor(panel), tensor(transitions))


@quick
@given(seeds, st.permutations(["NA", "007", "=1+1", "-4", 'é, "x"', "None"]), st.data())
def test_renaming_and_reordering_change_only_names(path, seed, words, data):
    frame = both_forms(seed)[1].drop(columns=["w", "next_w"])
    names = dict(zip("pqrab", words, strict=False))
    # Beside nothing but numbers, NA would be a gap.
    names = {old: new.replace("NA", "NA.") for old, new in names.items()}
    write_csv(frame.replace(names)[data.draw(st.permutations(list(frame)))], path)
    before, after = fdbn.read_log(frame).frame(), fdbn.read_log(path).frame()
    assert before.astype(str).replace(names).equals(after[list(before)].astype(str))


labels = st.text("=+-@'\",;\t\n 01.eaéNA#", min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(quick, max_examples=60)
@given(
    st.lists(labels, min_size=1, max_size=4, unique_by=label_key),
    st.lists(labels, min_size=1, max_size=3, unique_by=label_key),
    seeds,
)
def test_what_we_write_is_inert_and_reads_back(path, values, actions, seed):
    space, actions = Space.of({"=x": values, "y": [-1, 2.5]}), tuple(actions)
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(len(actions)), space.size)
    write_csv(TablePolicy.over(space, actions, space.states(), chances).table(), path)
    for cell in (cell for row in csv.reader(io.StringIO(path.read_text("utf-8"))) for cell in row):
        assert not cell.startswith(("=", "+", "-", "@")) or not np.isnan(float(cell))
    assert np.array_equal(read_policy(path, space, actions)(space.states()), chances)
    assert np.array_equal(read_states(path, space), space.states())

    terms = [
        Term((0,), rng.normal(size=(len(actions), len(values)))),
        Term((3,), np.array([[1, -2]])),
    ]
    rewards = Rewards(tuple(terms), (Term((1,), np.array([[0, 0.25]])),))
    write_csv(reward_tables(rewards, space, actions), path)
    again, slots = read_rewards(path, space, actions), space.combinations(range(4))
    arguments = space, slots, rng.integers(len(actions), size=len(slots))
    assert np.array_equal(again.paid(*arguments), rewards.paid(*arguments))
    assert np.array_equal(again.survival(*arguments), rewards.survival(*arguments))


@quick
@given(st.text("'=-+@1a \t", max_size=4))
def test_the_escape_is_reversible(text):
    assert unescape(escape(text)) == text


FILES = {
    "log": "episode,step,x,action,reward,terminated\n0,0,1,a,1,0\n0,1,2,b,2,0\n1,0,2,a,0,1\n",
    "transitions": "episode,step,x,action,reward,next_x\n0,0,1,a,1,2\n0,1,2,b,2,1\n",
    "baseline": "x,a,b\n1,0.5,0.5\n2,0.25,0.75\n",
    "rewards": "x,action,reward,terminated\n1,a,1,0\n1,b,2,0\n2,a,3,1\n2,b,4,0\n",
    "states": "x\n1\n2\n",
}
DAMAGE = [*',;"\n\r\t\0 #-%(é', "", "NA", "1e999", "2024-01-31", "1/2/24", "x", "action", "\ufeff"]


@settings(quick, max_examples=300)
@given(
    st.sampled_from(list(FILES)),
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 3), st.sampled_from(DAMAGE)), max_size=4),
    st.sampled_from([None, "x=2"]),
)
def test_every_reader_gives_a_result_or_a_clear_error(path, kind, edits, bins):
    text = FILES[kind]
    for place, cut, insert in edits:
        text = text[: place % len(text)] + insert + text[place % len(text) + cut :]
    path.write_bytes(text.encode())
    log = pd.read_csv(io.StringIO(FILES["log"]))
    with contextlib.suppress(InputError):
        if kind == "states":
            assert set(read_states(path, Space.of({"x": [1, 2]})).ravel()) <= {0, 1}
        elif kind == "baseline":
            assert read_inputs(log, path, bins=bins).baseline.chances.sum(axis=1) == pytest.approx(
                1
            )
        elif kind == "rewards":
            assert np.isfinite(read_inputs(log, None, path).rewards.terms[0].table).all()
        else:
            read = fdbn.read_log(path, bins=bins)
            assert len(read) and (read.slots < np.tile(read.space.sizes, 2)).all()
