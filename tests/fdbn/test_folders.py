from pathlib import Path

import pytest

from fdbn.common.folders import check_folder, replacing_folder
from fdbn.errors import InputError


def write(out, kind="result", names=(), **files):
    with replacing_folder(out, kind, names) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_earlier_files_of_the_same_kind_go_and_all_others_stay(tmp_path):
    out = tmp_path / "a" / "b"
    write(out, policy="old", summary="old")
    write(out, "simulation", log="rows")
    (out / "notes").write_text("mine")
    write(out, summary="new")
    assert contents(out) == {"summary": "new", "log": "rows", "notes": "mine"}


@pytest.mark.parametrize("files", [{"policy": "new"}, {"summary": "new"}])
def test_a_file_that_is_not_ours_stops_the_writing(tmp_path, files):
    (tmp_path / "policy").write_text("mine")
    with pytest.raises(InputError, match="policy was not written by fdbn"):
        write(tmp_path, names=["policy"], **files)
    assert [path.name for path in tmp_path.iterdir()] == ["policy"]


def test_an_edited_file_is_the_users(tmp_path):
    write(tmp_path, policy="old", summary="old")
    (tmp_path / "policy").write_text("edited")
    with pytest.raises(InputError, match="has been changed"):
        write(tmp_path, policy="new", summary="new")
    assert contents(tmp_path) == {"policy": "edited", "summary": "old"}


def test_a_failure_changes_nothing(tmp_path):
    write(tmp_path / "old", policy="old")
    for out in (tmp_path / "old", tmp_path / "new" / "deep"):
        with pytest.raises(ZeroDivisionError), replacing_folder(out, "result") as draft:
            (draft / "policy").write_text(str(1 / 0))
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert contents(tmp_path / "old") == {"policy": "old"}


def test_a_write_that_was_cut_short_can_be_repeated(tmp_path, monkeypatch):
    write(tmp_path, policy="old", summary="old")
    move = Path.replace

    def cut_short(path, target):
        if path.name == "summary":
            raise KeyboardInterrupt
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", cut_short)
        write(tmp_path, policy="half", summary="half")
    assert contents(tmp_path) == {"policy": "half"}
    write(tmp_path, policy="new", summary="new")
    assert contents(tmp_path) == {"policy": "new", "summary": "new"}


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "log").write_text("rows")
    for out in (tmp_path / "log", tmp_path / "log" / "inside"):
        with pytest.raises(InputError, match="not a folder"):
            check_folder(out)
