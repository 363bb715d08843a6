"""Fixtures for the tests of clfit accel."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="module")
def examples():
    return Path(__file__).parents[2] / "examples" / "accel"


@pytest.fixture
def units(build_dir, examples, tmp_path):
    """The examples' unit table, in the test's folder."""
    path = tmp_path / "units.json"
    environment = {**os.environ, "CLFIT": str(build_dir / "bin" / "clfit")}
    subprocess.run([examples / "make-table.sh", path], env=environment, check=True)
    return path


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    """The library of the real almaif driver, in the run of the tests that uses it. Others use the layer."""
    library = os.environ.get("CLFIT_ALMAIF_OPENCL") if os.environ.get("CLFIT_TEST_REAL_DRIVER") else None
    if library is None:
        monkeypatch.delenv("CLFIT_ALMAIF_OPENCL", raising=False)
    return library


@pytest.fixture
def host(build_dir):
    return build_dir / "tests" / "bin" / "host_cases"


@pytest.fixture
def example(build_dir):
    def path_of(name):
        path = build_dir / "examples" / name
        if not path.exists():
            pytest.skip("the examples were not built")
        return path

    return path_of


class ArgumentFiles:
    """The files through which the case "launch" of host_cases takes and returns a kernel's arguments."""

    def __init__(self, folder):
        self.folder, self.saved = folder, {}

    def save(self, **values):
        """Returns the words for the command line."""
        for name, value in values.items():
            (self.folder / name).write_bytes(value.tobytes())
        self.saved |= values
        return [name if value.ndim else f"={name}" for name, value in values.items()]

    def load(self, name):
        return np.fromfile(self.folder / name, self.saved[name].dtype).reshape(self.saved[name].shape)


@pytest.fixture
def files(tmp_path):
    return ArgumentFiles(tmp_path)


@pytest.fixture
def run_board(clfit, driver, tmp_path):
    """Runs a command on a table's board, with these settings. Returns its result and the board's report."""

    def run(path, flags, *command, status=0, **settings):
        table = json.loads(path.read_text())
        table["board"].update(settings)
        path.write_text(json.dumps(table))
        clfit("accel", "pack", path, "-o", "program.bin")
        # A sanitized program wants its runtime loaded first, and would report the runtimes' leaks.
        environment = {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
        if driver:
            environment["POCL_CACHE_DIR"] = str(tmp_path / "cache")
        words = ["accel", "board", path, *flags, "--report", "board.json", "--", *command]
        result = clfit(*words, status=status, env=environment)
        return result, json.loads((tmp_path / "board.json").read_text())

    return run


@pytest.fixture
def on_board(run_board, units, examples):
    """The same for the examples' table and Verilog."""

    def run(*command, flags=(), **options):
        return run_board(units, ["--rtl", examples / "verilog", *flags], *command, **options)

    return run
