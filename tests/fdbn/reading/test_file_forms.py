"""A file as people save it gives the clean file's log, or an error that names the cause."""

import gzip
import re

import gymnasium
import numpy as np
import pandas as pd
import pytest

from domains.gym import record
from fdbn import InputError, limits, read_log
from fdbn.policy import TablePolicy

CLEAN = """\
episode,step,mode,level,action,reward,terminated
0,0,café,0.5,wait,1250.5,0
0,1,idle,1.5,fix,-2,0
0,2,idle,1.5,wait,0.125,1
1,0,café,0.5,fix,3,0
1,1,café,1.5,fix,4,0
1,2,idle,0.5,wait,5,1
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = "Title\n\n" + CLEAN.replace("\n1,0", "\n \n\n1,0")
EXPECTED = {
    "mode": ["café", "idle", "idle", "café", "café", "idle"],
    "level": ["0.5", "1.5", "1.5", "0.5", "1.5", "0.5"],
    "action": ["wait", "fix", "wait", "fix", "fix", "wait"],
    "reward": [1250.5, -2, 0.125, 3, 4, 5],
    "terminated": [0, 0, 1, 0, 0, 1],
}


def check(source):
    log = read_log(source)
    assert log.space.names == ("mode", "level")
    assert log.frame()[list(EXPECTED)].to_dict("list") == EXPECTED
    return log


def saved(folder, content, name="log.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


FORMS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal comma": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "accountant": CLEAN.replace("-2", "(2)"),
    "minus sign": CLEAN.replace("-2", "\u22122"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": re.sub(r",([^,\n]+)", r', "\1"', CLEAN),
    "title": "Pump log, by episode\nexported: today\n\n" + CLEAN,
    "padded title": "Pump log,,,,,,\n,,,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "index": "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "r row names": HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS, 1)),
    "trailing separator": HEADER + "".join(row.replace("\n", ",\n") for row in ROWS),
    "empty rows": HEADER + "\n  \n,,,,,,\n".join(ROWS) + "\n\n",
    "joined files": HEADER + "".join(ROWS[:3]) + HEADER + "".join(ROWS[3:]),
    "units": HEADER + ",days,,m,,EUR,\n" + "".join(ROWS),
    "total": CLEAN + "Total,,,6,,1260.625,\n",
    "comments": "# made by hand\n" + CLEAN + "# done, at last\nSource: the plant\n",
    "shuffled": HEADER + "".join(ROWS[::-1]),
    "true and false": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",Yes\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, form):
    check(saved(tmp_path, FORMS[form]))


def test_a_clean_file_has_no_notes_of_its_form(tmp_path):
    log = check(saved(tmp_path, gzip.compress(CLEAN.encode()), "log.csv.gz"))
    assert log.notes == ("The next state is unknown in 2 rows that terminated.",)


def test_a_long_file_whose_only_accent_comes_late(tmp_path):
    rows = "".join(f"{i},a,go,b\n" for i in range(400_000))
    log = read_log(saved(tmp_path, f"episode,x,action,next_x\n{rows}0,é,go,a\n"))
    assert log.space.variables[0].labels == ("a", "b", "é")
    assert np.bincount(log.state[:, 0]).tolist() == [400_000, 0, 1]


def test_parquet_and_workbooks(tmp_path):
    frame = pd.read_csv(saved(tmp_path, CLEAN))
    frame.iloc[[3, 0, 1, 5, 2, 4]].to_parquet(tmp_path / "log.parquet")
    check(tmp_path / "log.parquet")
    dated = frame.assign(step=pd.Timestamp("2024-02-28") + pd.to_timedelta(frame["step"], "D"))
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"About": ["our pumps"]}).to_excel(book, sheet_name="cover")
        dated.to_excel(book, sheet_name="data", startrow=3, startcol=2)
    check(tmp_path / "log.xlsx")
    with pd.ExcelWriter(tmp_path / "log.xlsx", mode="a") as book:
        frame.head(2).to_excel(book, sheet_name="older")
    with pytest.raises(InputError, match=r"several sheets.*log\.xlsx#data"):
        read_log(tmp_path / "log.xlsx")
    check(f"{tmp_path}/log.xlsx#data")
    mixed = pd.DataFrame({"x": [1, True, 2.5, None, " 1"], "action": "go"})
    mixed.to_excel(tmp_path / "mixed.xlsx", index=False)
    log = read_log(tmp_path / "mixed.xlsx", episode="none")
    assert log.space.variables[0].labels == ("1", "2.5", "True")
    assert log.next_state[:, 0].tolist() == [2, 1, -1, 0]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "log.csv", "is empty"),
        (HEADER, "log.csv", "is empty"),
        (HEADER.strip(), "log.csv", "is empty"),
        (CLEAN + "2,0,idle\n", "log.csv", "row 8 has 3 cells, but the header has 7"),
        (CLEAN.replace("0,1,idle,1.5,fix,-2,0", "0;1;idle"), "log.csv", "row 3 has 1 cell,"),
        (CLEAN.replace("-2,0", '-2,"0'), "log.csv", "row 3.*quote"),
        (SPACED.replace(",4,", ",four,"), "log.csv", "row 10, column 'reward': 'four'"),
        ('x,action,reward,next_x\na,go,"1,250",b\n', "log.csv", "decimal comma or a thousands"),
        ("x,x,action,next_x\na,b,go,b\n", "log.csv", "two columns called 'x'"),
        (gzip.compress(CLEAN.encode())[:-12], "log.csv.gz", "Cannot read"),
        (bytes(range(256)) * 9, "log.csv", "not a table"),
        (CLEAN, "log.parquet", "Cannot read"),
        (CLEAN, "log.xlsx", "as a workbook"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message) as error:
        read_log(saved(tmp_path, content, name))
    assert name in str(error.value)


def test_absent_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="There is no file"):
        read_log(tmp_path / "log.csv")
    monkeypatch.setattr(limits, "ROWS", 5)
    with pytest.raises(InputError, match="Too large: 6 rows"):
        read_log(saved(tmp_path, CLEAN))


@pytest.mark.filterwarnings("ignore")
def test_minari(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from gymnasium import spaces
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = EpisodeBuffer(
        observations={"door": np.array([0, 1, 1]), "at": np.array([[0, 2], [1, 2], [1, 0]])},
        actions=np.array([1, 0]),
        rewards=[0.5, 2.0],
        terminations=[False, True],
        truncations=[False, False],
    )
    seen = spaces.Dict({"door": spaces.Discrete(2), "at": spaces.MultiDiscrete([3, 3])})
    data = minari.create_dataset_from_buffers(
        "maze/walk-v0", [episode] * 2, observation_space=seen, action_space=spaces.Discrete(2)
    )
    for source in (data, "minari:maze/walk-v0", tmp_path / "maze/walk-v0"):
        frame = read_log(source).frame()
        columns = ["episode", "door", "next_at_1", "action", "reward", "terminated"]
        assert frame[columns].to_numpy().tolist()[1:3] == [[0, 1, 0, 0, 2, 1], [1, 0, 2, 1, 0.5, 0]]
    with pytest.raises(InputError, match="Cannot read the Minari data set"):
        read_log("minari:maze/other-v0")


def recorded(env, name, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes, rng = [], np.random.default_rng(0)
    for seed in range(300):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not (steps and steps[-1][2]):
            action = int(rng.integers(2))
            state, reward, ended, cut, _ = env.step(action)
            seen.append(state)
            steps.append((action, reward, ended, cut))
        parts = dict(
            zip(
                ("actions", "rewards", "terminations", "truncations"),
                map(np.array, zip(*steps, strict=True)),
                strict=True,
            )
        )
        episodes.append(EpisodeBuffer(observations=tuple(np.array(seen).T), **parts))
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    return minari.create_dataset_from_buffers(name, episodes, **spaces)


@pytest.mark.filterwarnings("ignore")
def test_a_policy_from_a_minari_data_set_runs_in_its_environment(tmp_path, monkeypatch):
    env = gymnasium.make("Blackjack-v1")
    log = read_log(recorded(env, "cards/random-v0", tmp_path, monkeypatch))
    assert (log.space.names, log.raw) == (("state_0", "state_1", "state_2"), {})
    states = log.space.states()
    draws = log.space.frame(states).state_0.to_numpy() < 17
    policy = TablePolicy.over(log.space, log.actions, states, np.eye(2)[draws * 1])
    for given in (policy, policy.table()):
        played = record(env, 20, given).frame()
        assert played.action.tolist() == (played.x0 < 17).tolist()
    assert policy.probabilities(played)["1"].tolist() == played.action.tolist()
    assert log.space.encode({"x0": 12, "x1": 1, "x2": 0})[1:].tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore")
def test_minari_observations_keep_the_names_of_roles(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    seen = {"action": [2, 2, 0], "reward": [0, 1, 0], "step": [2, 1, 0]}
    episode = EpisodeBuffer(
        observations={name: np.array(values) for name, values in seen.items()},
        actions=np.array([1, 0]),
        rewards=[0.5, 2.0],
        terminations=[False, True],
        truncations=[False, False],
    )
    three = gymnasium.spaces.Discrete(3)
    spaces = {
        "observation_space": gymnasium.spaces.Dict(dict.fromkeys(seen, three)),
        "action_space": three,
    }
    log = read_log(minari.create_dataset_from_buffers("clash/keys-v0", [episode], **spaces))
    assert log.space.frame(log.state).to_dict("list") == {k: v[:2] for k, v in seen.items()}
    assert (log.action.tolist(), log.reward.tolist(), log.step.tolist()) == (
        [1, 0],
        [0.5, 2],
        [0, 1],
    )
