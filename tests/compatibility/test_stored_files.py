"""Files that 0.1.0 wrote still open, and today's JSON has all that its JSON had."""

import json
import re
import shutil

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from release import RELEASE, upgraded

# Every journal holds this many finished slices.
FINISHED_SLICES = 2


def load(name):
    if name.endswith(".pgm"):
        return np.fromfile(name, np.uint8)[-128 * 32 :].reshape(128, 32).astype(float)
    return np.load(name).astype(float)


# What each job of journals/ computes, in the current folder.
RESULTS = {
    "run": lambda: load("b.npy") + 3 * load("a.npy")[:-1] + load("a.npy")[1:],
    "run-merge": lambda: np.bincount(np.load("keys.npy")),
    "gemm": lambda: 2 * load("a.npy") @ load("b.npy").T - load("c.npy"),
    "spmv": lambda: scipy.sparse.load_npz("a.npz") @ load("x.npy"),
    "blur": lambda: scipy.ndimage.gaussian_filter(load("a.npy"), (0.5, 1), mode="nearest"),
    "blur-image": lambda: scipy.ndimage.gaussian_filter(load("a.pgm"), 0.75),
}


@pytest.fixture(params=RESULTS)
def resume(request, bash, tmp_path, monkeypatch):
    """Finishes a job, judges its result, and returns how many slices it did not run again."""
    shutil.copytree(RELEASE / "journals" / request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(**environment):
        bash(". ./command.sh", **environment)
        (output,) = tmp_path.glob("o.*")
        tolerance = 0.501 if output.suffix == ".pgm" else 1e-4
        np.testing.assert_allclose(load(output.name), RESULTS[request.param](), rtol=0, atol=tolerance)
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["slices"] > 0
        return report["resumed_slices"]

    return run


# A journal names its device. The basic driver has another name than that on every machine.
@pytest.mark.parametrize("driver", ["pthread", "basic"])
def test_a_journal_resumes(resume, driver):
    assert resume(POCL_DEVICES=driver) == FINISHED_SLICES


def test_a_finished_slice_that_was_run_again_would_be_noticed(resume, tmp_path):
    (journal,) = tmp_path.glob("*.journal")
    journal.write_bytes(journal.read_bytes()[:-1])
    assert resume() == FINISHED_SLICES - 1


def test_the_tuning_file_is_used(bash, stored, tmp_path):
    name = json.loads(bash("clfit devices --json").stdout)["devices"][0]["name"]
    path = tmp_path / "tuning.txt"
    text = re.sub(r"(?<=\[device ).*(?=\])", lambda _: name, path.read_text())
    path.write_text(text)
    entries = {tuple(line.split()) for line in text.splitlines() if "=" in line}

    def in_use(file):
        lines = bash("clfit tune --show --device 0", CLFIT_TUNING_FILE=file).stdout.splitlines()
        return {entry for entry in entries if any(set(entry) <= set(line.split()) for line in lines)}

    assert in_use("") < in_use(str(path)) == entries
    job = bash("clfit blur image.npy -o o.npy --sigma 1 --device 0", CLFIT_TUNING_FILE=str(path))
    assert "warning" not in job.stderr
    np.testing.assert_allclose(np.load(tmp_path / "o.npy"), 1, rtol=1e-6)


def test_the_profile_sets_the_limits_of_a_check(bash, stored, tmp_path):
    check = "clfit check --like profile.json -- blocks app"
    bash(check)
    path = tmp_path / "profile.json"
    path.write_text(re.sub(r'"max_alloc_bytes": \d+', '"max_alloc_bytes": 16', path.read_text()))
    assert bash(check, check=False).returncode == 3


def test_the_unit_table_packs_into_the_same_binary(bash, stored):
    bash("clfit accel pack units.json -o new.bin; cmp new.bin program.bin")
    bash("sed -i s/vector_add/vector_sum/ units.json; clfit accel pack units.json -o new.bin")
    assert bash("cmp new.bin program.bin", check=False).returncode == 1


def keys(value, path=""):
    """The path and JSON type of each value. All the items of a list have one path."""
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, member in value.items():
            yield from keys(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")


def lost_keys(then, now):
    present = set(keys(now))
    # A reader of fractions also takes whole numbers.
    present |= {key.removesuffix("int") + "float" for key in present if key.endswith(": int")}
    changed = [name for name in ("format", "version") if then.get(name) != now.get(name)]
    return sorted(set(keys(then)) - present) + changed


def test_json_keeps_every_key_and_its_type(bash, stored, faulty, tmp_path):
    script = upgraded((RELEASE / "stored" / "write.sh").read_text())
    bash(f"rm *.json\n{script}", FAULTY_LAYER=faulty()["OPENCL_LAYERS"])
    lost = {
        path.name: lost_keys(json.loads(path.read_text()), json.loads((tmp_path / path.name).read_text()))
        for path in (RELEASE / "stored").glob("*.json")
    }
    assert len(lost) == 8
    assert lost == {name: [] for name in lost}


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ('"failure"', '"error"', [".devices[].failure: str"]),
        ('"slices": 4', '"slices": 4.0', [".slices: int"]),
        ('"limit": "host"', '"limit": 3', [".limit: str"]),
        ('"version": 1', '"version": 2', ["version"]),
        ('"version": 1', '"version": 1, "more": []', []),
    ],
)
def test_a_changed_key_is_noticed_and_an_addition_is_not(old, new, lost):
    text = (RELEASE / "stored" / "report.json").read_text()
    assert old in text
    assert lost_keys(json.loads(text), json.loads(text.replace(old, new))) == lost
