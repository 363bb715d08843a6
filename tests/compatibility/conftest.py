import os
import shutil
import subprocess

import numpy as np
import pytest
from release import RELEASE


@pytest.fixture
def bash(build_dir, tmp_path):
    """Runs a script in the test's own folder, with today's command and the release's programs on the PATH."""
    (tmp_path / "examples").symlink_to(RELEASE / "examples")
    path = f"{build_dir / 'bin'}:{build_dir / 'tests' / 'released'}:{os.environ['PATH']}"

    def run(script, check=True, **environment):
        result = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path} | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        assert result.returncode == 0 or not check, f"{script}\n{result.stdout}{result.stderr}"
        return result

    return run


@pytest.fixture
def stored(tmp_path):
    """Puts the release's stored files into the test's own folder, with inputs for the recorded commands."""
    shutil.copytree(RELEASE / "stored", tmp_path, dirs_exist_ok=True)
    np.save(tmp_path / "a.npy", np.ones(65, np.float32))
    np.save(tmp_path / "image.npy", np.ones((96, 16), np.float32))
