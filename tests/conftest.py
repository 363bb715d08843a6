"""Fixtures shared by the tests that run clfit as a user does."""

import os
import subprocess
from pathlib import Path

import pytest
from support import jobs


def pytest_sessionfinish(session):
    """A file whose tests were all skipped has not passed. tests/Testing.cmake knows the status."""
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if session.exitstatus == 0 and "skipped" in outcomes and "passed" not in outcomes:
        session.exitstatus = 77


@pytest.fixture(scope="module")
def build_dir():
    return Path(os.environ.get("CLFIT_BUILD_DIR", Path(__file__).parent.parent / "build")).resolve()


@pytest.fixture
def clfit(build_dir, tmp_path):
    """Runs the command in the test's own folder and checks its exit status."""

    def run(*arguments, status=0, env=None, **options):
        result = subprocess.run(
            [build_dir / "bin" / "clfit", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=240,
            check=False,
            **options,
        )
        assert result.returncode in ([status] if isinstance(status, int) else status), (
            result.stdout + result.stderr
        )
        return result

    return run


@pytest.fixture
def faulty(build_dir):
    """The environment for a run on tests/faults/faulty_device.cpp, such as faulty(memory=4096)."""

    def environment(**settings):
        layer = {"OPENCL_LAYERS": str(build_dir / "tests" / "lib" / "libfaulty_device.so")}
        return layer | {f"FAULTY_{name.upper()}": str(value) for name, value in settings.items()}

    return environment


@pytest.fixture
def network_files(build_dir):
    """The environment for a run on tests/faults/network_files.cpp, such as network_files("nfs")."""
    library = str(build_dir / "tests" / "lib" / "libnetwork_files.so")
    return lambda habit: {"LD_PRELOAD": library, "NETWORK_FILES": habit}


@pytest.fixture(params=jobs.KINDS)
def job(request, tmp_path):
    """Each kind of job in turn, with its inputs in the test's own folder."""
    return request.param(tmp_path)
