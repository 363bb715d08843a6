"""Runs the programs of case.h under clfit check."""

import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest


class Checker:
    def __init__(self, build_dir, folder):
        self.clfit = build_dir / "bin" / "clfit"
        self.mistakes = build_dir / "tests" / "bin" / "mistakes"
        self.newer_driver = build_dir / "tests" / "lib" / "libnewer_driver.so"
        self.folder = folder
        self.numbers = itertools.count()
        # Some programs leak on purpose, and some hand the driver what it then crashes on.
        # Oclgrind deletes its images as buffers.
        options = "detect_leaks=0:allocator_may_return_null=1:new_delete_type_mismatch=0"
        self.on_default_device = {**os.environ, "ASAN_OPTIONS": options}
        # Oclgrind builds a kernel 20 times faster than PoCL, and survives an overrun.
        # An empty path leaves it out.
        simulator = os.environ.get("CLFIT_OCLGRIND_ICD", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
        self.simulated = self.on_default_device | ({"OCL_ICD_VENDORS": simulator} if simulator else {})

    def command(self, command, options=(), env=None):
        """The finished process, with the JSON as `report` and its list as `findings`."""
        path = self.folder / f"{next(self.numbers)}.json"
        words = [self.clfit, "check", "--json", path, *options, "--", *command]
        result = subprocess.run(
            list(map(str, words)),
            env=env or self.simulated,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=240,
            check=False,
        )
        assert path.exists(), result.stderr
        result.report = json.loads(path.read_text())
        result.findings = result.report["findings"]
        result.ids = {finding["id"] for finding in result.findings}
        return result

    def __call__(self, *words, **settings):
        return self.command([self.mistakes, *words], **settings)


@pytest.fixture(scope="module")
def check(build_dir, tmp_path_factory):
    return Checker(build_dir, tmp_path_factory.mktemp("check"))


@pytest.fixture(scope="module")
def old_loader_folder(check, tmp_path_factory):
    """Holds a copy of the system's loader that ignores layers."""
    libraries = subprocess.check_output(["ldd", check.mistakes], text=True)
    loader = Path(re.search(r"libOpenCL\S* => (\S+)", libraries)[1]).read_bytes()
    old_loader = loader.replace(b"OPENCL_LAYERS", b"OPENCL_LAYERZ").replace(b"clInitLayer", b"clInitLayez")
    folder = tmp_path_factory.mktemp("old_loader")
    (folder / "libOpenCL.so.1").write_bytes(old_loader)
    return folder
