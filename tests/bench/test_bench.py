"""clfit-bench at a small scale. It is judged by its results, never by its times."""

import json
import os
import subprocess

import pytest

SUITES = {
    "sparse": [],
    "gemm": ["--case", "f32 100"],
    "blur": [],
    "stream": [],
}


@pytest.fixture
def bench(build_dir, tmp_path):
    def run(suite, **environment):
        line = [
            build_dir / "bin" / "clfit-bench",
            suite,
            "--scale",
            "0.001",
            "--json",
            "rows.json",
            *SUITES[suite],
        ]
        return subprocess.run(
            line,
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=500,
            check=False,
        )

    return run


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_gives_rows_whose_results_are_right(bench, tmp_path, suite):
    result = bench(suite)
    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert rows
    for row in rows:
        assert row["clfit_seconds"] > 0 and row["peer_seconds"] > 0
        assert row["error"] < (5e-3 if row["case"].startswith("u8") else 1e-5)


@pytest.mark.parametrize("suite", SUITES)
def test_a_wrong_result_fails_the_suite_and_gives_no_rows(bench, build_dir, tmp_path, suite):
    result = bench(suite, LD_PRELOAD=str(build_dir / "tests" / "lib" / "libidle_device.so"))
    assert result.returncode == 1 and "clfit gave a wrong" in result.stderr, result.stderr
    assert not (tmp_path / "rows.json").exists()
