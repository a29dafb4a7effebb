import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import domains
import fdbn
from fdbn.errors import InputError, TooLargeError
from fdbn.storage import archive, models

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1" / "model.fdbn"


def test_a_version_1_file_opens():
    model = fdbn.load(VERSION_1)
    assert model.structure() == {
        "wait": {"pump": ["pump"], "heat": ["next_pump"]},
        "kick": {"pump": ["pump"], "heat": []},
    }
    assert model.space.variables[1].edges == (37.5,)
    assert model.sharing("pump") == [("wait", "kick")]
    assert model.candidates("kick", "pump") == [("pump",), ("heat",)]
    assert model.known(model.space.states())[:, 0].tolist() == [True, True, False, False]
    np.testing.assert_allclose(model.transition_tensor()[0, 0], [0.75, 0, 0.05, 0.2])


def test_shared_cpds_stay_shared_and_equal_models_give_equal_bytes(tmp_path):
    model = domains.make("sysadmin", machines=4).model
    model.save(tmp_path / "new" / "a.fdbn")
    loaded = fdbn.load(tmp_path / "new" / "a.fdbn")
    assert loaded.factor("noop", "m1") is loaded.factor("reboot0", "m1")
    loaded.save(tmp_path / "b.fdbn")
    assert (tmp_path / "b.fdbn").read_bytes() == (tmp_path / "new" / "a.fdbn").read_bytes()


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    model, log = fdbn.load(VERSION_1), tmp_path / "log.csv"
    log.write_text("a,b\n")
    archive.write_archive(tmp_path / "agent", "agent", {}, {})
    for target in (log, tmp_path / "agent", tmp_path):
        with pytest.raises(InputError, match="left alone"):
            model.save(target)
    assert log.read_text() == "a,b\n"
    domains.make("taxi").model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    assert fdbn.load(tmp_path / "model").actions == model.actions


@given(st.integers(0, VERSION_1.stat().st_size - 1), st.integers(0, 255))
def test_a_cut_or_altered_file_is_refused_or_unharmed(tmp_path, place, change):
    data = bytearray(VERSION_1.read_bytes())
    data[place] ^= change
    (tmp_path / "model").write_bytes(data if change % 4 else data[:place])
    try:
        model = fdbn.load(tmp_path / "model")
    except InputError as error:
        assert str(tmp_path / "model") in str(error)
    else:
        np.testing.assert_equal(models.pack_model(model), models.pack_model(fdbn.load(VERSION_1)))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda meta, arrays: meta.pop("actions"),
        lambda meta, arrays: meta["networks"][0].reverse(),
        lambda meta, arrays: meta["cpds"][0].update(parents=[7]),
        lambda meta, arrays: meta["cpds"][0].update(parents=[3]),
        lambda meta, arrays: arrays.update({"cpd0.table": np.ones((2, 2))}),
        lambda meta, arrays: arrays.update({"cpd0.table": np.full((2, 2), np.nan)}),
        lambda meta, arrays: arrays.update({"cpd0.doubt": np.zeros(3)}),
        lambda meta, arrays: arrays.pop("cpd0.counts"),
    ],
)
def test_content_that_is_no_model_is_refused(tmp_path, spoil):
    meta, arrays = archive.read_archive(VERSION_1, "model")
    spoil(meta, arrays)
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        header = json.loads(old.read(archive.HEADER)) | {"meta": meta}
        new.writestr(archive.HEADER, json.dumps(header))
        for name, array in arrays.items():
            with new.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    with pytest.raises(InputError, match="damaged"):
        fdbn.load(tmp_path / "model")


def test_other_files_are_named_for_what_they_are(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n")
    np.savez(tmp_path / "arrays.npz", a=[1])
    archive.write_archive(tmp_path / "agent", "agent", {}, {})
    with zipfile.ZipFile(tmp_path / "newer", "w") as zipped:
        zipped.writestr(archive.HEADER, json.dumps({"kind": "model", "version": 3}))
    messages = {
        "log.csv": "not a model",
        "arrays.npz": "not a model",
        "agent": "holds a saved agent",
        "newer": "version 3.*Upgrade",
        "absent": "No such file",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            fdbn.load(tmp_path / name)


def test_a_file_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    archive.write_archive(tmp_path / "model", "model", {}, {"zeros": np.zeros(10**5)})
    monkeypatch.setattr(archive, "UNPACKED_BYTES", 10**5)
    assert (tmp_path / "model").stat().st_size < 10**5
    with pytest.raises(TooLargeError, match="once unpacked"):
        fdbn.load(tmp_path / "model")
