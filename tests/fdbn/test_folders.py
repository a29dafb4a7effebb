import itertools
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

import domains
import fdbn
from fdbn.common.drafts import recover
from fdbn.common.folders import LEDGER, check_folder, replacing_folder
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


OLD, NEW = (
    {"policy": "old", "rules": "old", "same": ""},
    {"policy": "new", "page": "new", "same": ""},
)
CHANGES = ("replace", "rename", "unlink", "rmdir", "mkdir")


def before_each_change(patch, do):
    """Call `do(number, path)` before every change to the file system's names."""
    numbers = itertools.count()

    def change(real, path, *arguments, **options):
        do(next(numbers), path)
        return real(path, *arguments, **options)

    for name in CHANGES:
        patch.setattr(os, name, partial(change, getattr(os, name)))


def assert_whole(folder):
    assert contents(folder) in (OLD | {"notes": "mine"}, NEW | {"notes": "mine"})


def assert_no_draft_stays(folder):
    write(folder, **OLD)
    assert {path.name for path in folder.iterdir()} == {*OLD, "notes", LEDGER}


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "out", **OLD)
    (tmp_path / "out" / "notes").write_text("mine")
    return tmp_path / "out"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, PermissionError, OSError])
def test_after_a_failure_at_any_point_the_old_or_the_new_output_is_whole(out, monkeypatch, failure):
    for point in itertools.count():
        reached = []

        def fail(number, path, point=point, reached=reached):
            if number == point:
                reached.append(path)
                raise failure

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt, InputError):
            before_each_change(patch, fail)
            write(out, **NEW)
        assert_whole(out)
        assert_no_draft_stays(out)
        if not reached:
            break
    assert point > 10


def snapshots(folder, work, monkeypatch):
    """Copies of the folder as a kill would leave it, at each point of `work`."""
    copies, copying = [], []

    def copy(number, path):
        if not copying:
            copying.append(True)
            copies.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{number}")))
            copying.clear()

    with monkeypatch.context() as patch:
        before_each_change(patch, copy)
        work(folder)
    return copies


def test_a_kill_at_any_point_even_of_the_recovery_mixes_and_loses_nothing(out, monkeypatch):
    killed = snapshots(out, lambda folder: write(folder, **NEW), monkeypatch)
    killed += [copy for folder in killed[::3] for copy in snapshots(folder, recover, monkeypatch)]
    assert len(killed) > 30
    for folder in killed:
        assert not {"old", "new"} <= set(contents(folder).values())
        check_folder(folder, "result", [*OLD, *NEW])
        assert_whole(folder)
        assert_no_draft_stays(folder)


def test_a_file_that_is_held_open_is_named_and_the_old_output_stays(out, monkeypatch):
    def refuse(number, path):
        if Path(path) == out / "rules":
            raise PermissionError(13, "It is in use", str(path))

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Cannot replace rules"):
        before_each_change(patch, refuse)
        write(out, **NEW)
    assert contents(out) == OLD | {"notes": "mine"}


def test_a_draft_that_is_being_written_is_left_alone(out):
    with replacing_folder(out, "result") as draft:
        (draft / "policy").write_text("slow")
        write(out, "simulation", log="rows")
    assert contents(out) == {"policy": "slow", "log": "rows", "notes": "mine"}


def test_readers_recover_a_folder_first(tmp_path, monkeypatch):
    old, new = (domains.make("sysadmin", machines=n).model for n in (1, 2))

    def save(folder, model=new):
        with replacing_folder(folder) as draft:
            model.save(draft / "model.fdbn")

    for name in ("", "model.fdbn"):
        save(out := tmp_path / f"out{name}", old)
        found = {len(fdbn.load(copy / name).space) for copy in snapshots(out, save, monkeypatch)}
        assert found == {1, 2}


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "log").write_text("rows")
    for out in (tmp_path / "log", tmp_path / "log" / "inside"):
        with pytest.raises(InputError, match="not a folder"):
            check_folder(out)
