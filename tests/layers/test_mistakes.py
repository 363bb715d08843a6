"""Every case of case.h raises its finding, and every twin none."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("CLFIT_BUILD_DIR", ROOT / "build")) / "tests" / "bin" / "mistakes"
LISTED = [line.split("\t") for line in subprocess.check_output([PROGRAM, "--list"], text=True).splitlines()]
CASES = {
    name: (*finding.split(), mentions.split(";")) for name, finding, mentions in LISTED if " " in finding
}


@pytest.fixture(scope="module")
def runs(check):
    with ThreadPoolExecutor(min(8, os.cpu_count())) as pool:
        yield {name: pool.submit(check, name) for name in ["--twins", *CASES]}
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("name", CASES)
def test_the_mistake_is_named(runs, name):
    severity, finding_id, mentions = CASES[name]
    result = runs[name].result()
    named = [
        f for f in result.findings if f["id"] == finding_id and all(word in f["message"] for word in mentions)
    ]
    assert named, result.stderr
    assert severity in ("any", named[0]["severity"]), result.stderr
    assert named[0]["fix"]
    assert "_cases.c:" in named[0]["where"]
    assert (result.returncode == 3) == any(f["severity"] == "error" for f in result.findings)


def test_every_twin_is_silent(runs):
    result = runs["--twins"].result()
    assert (result.findings, result.returncode) == ([], 0), result.stderr


def test_every_id_of_the_layer_has_a_case():
    """Those of the board's layer are in tests/accel."""
    code = "".join(
        path.read_text()
        for folder in ("layers", "rules")
        for path in (ROOT / "src" / folder).rglob("*.cpp")
        if path.stem != "slicing" and not {"launcher", "board"} & set(path.parts)
    )
    documented = re.findall(r"^\| `([a-z0-9-]+)`", (ROOT / "docs" / "findings.md").read_text(), re.MULTILINE)
    raised = {name for name in documented if re.search(rf"FindingId::{name.replace('-', '_')}\b", code)}
    raised.remove("layout-unchecked")  # Only clfit's own launches know a struct of the host.
    of_the_command = Path(__file__).with_name("test_check.py").read_text()
    untested = {name for name in raised - {case[1] for case in CASES.values()} if name not in of_the_command}
    assert len(raised) > 35
    assert not untested
