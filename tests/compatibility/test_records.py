"""The flags, finding ids, exit statuses and environment variables of 0.1.0 keep their meaning."""

import hashlib
import re

import pytest
from release import BREAKS, RELEASE, recorded, upgraded

CHECKSUM = "8dd483ada98bbc3bd333ee1154c0bd51353ccb4bc2e7f23c7e1e16926a637459"
ENVIRONMENT = upgraded((RELEASE / "environment.sh").read_text())
VARIABLES = re.findall(r"^([A-Z_]+)\(\)", ENVIRONMENT, re.MULTILINE)


def test_the_release_is_unchanged():
    digest = hashlib.sha256()
    for path in sorted(path for path in RELEASE.rglob("*") if path.is_file()):
        digest.update(bytes(path.relative_to(RELEASE)) + path.read_bytes())
    assert digest.hexdigest() == CHECKSUM, f"{RELEASE} is frozen: restore it, and mend the product"


def test_each_break_is_of_a_recorded_line_and_is_in_the_changelog():
    changelog = " ".join((RELEASE.parents[2] / "CHANGELOG.md").read_text().split())
    lines = [line for path in RELEASE.glob("*.txt") for line in path.read_text().splitlines()]
    for line, (_, notice) in BREAKS.items():
        assert line in lines and notice in changelog, line


def broken_flags(then, now):
    """The lines of `clfit describe flags` by which a script that was written for `then` would fail."""
    then, now = set(then), set(now)
    # A script cannot tell that something is no longer required, but it fails on a new requirement.
    gone = [line for line in then - now if not line.endswith(": is required")]
    required = [line for line in now - then if line.endswith(": is required")]
    return sorted(gone + [line for line in required if re.split(" -| argument ", line)[0] in then])


def test_every_flag_is_as_it_was(clfit):
    assert broken_flags(recorded("flags.txt"), clfit("describe", "flags").stdout.splitlines()) == []


@pytest.mark.parametrize(
    ("removed", "added", "is_break"),
    [
        ("clfit run --rebase: takes no value", None, True),
        ("clfit blur --border: may be wrap", None, True),
        ("clfit tune --seconds: defaults to 120", "clfit tune --seconds: defaults to 60", True),
        (None, "clfit run --local: is required", True),
        ("clfit run --global: is required", None, False),
        (None, "clfit run --new: takes a value", False),
        (None, "clfit new argument 1: is required", False),
    ],
)
def test_a_changed_flag_is_noticed_and_an_addition_is_not(removed, added, is_break):
    then = recorded("flags.txt")
    assert removed is None or removed in then
    now = [line for line in [*then, added] if line not in (removed, None)]
    assert bool(broken_flags(then, now)) == is_break


def broken_findings(page):
    now = re.findall(r"^\| `([a-z0-9-]+)` \| (\w+) \|", page, re.MULTILINE)
    return [line for line in recorded("findings.txt") if tuple(line.split()) not in now]


def test_every_finding_keeps_its_id_and_severity(clfit):
    page = clfit("explain", "--markdown").stdout
    assert broken_findings(page) == []
    assert broken_findings(page.replace("`leak`", "`leaks`")) == ["leak warning"]
    assert broken_findings(page.replace("`leak` | warning", "`leak` | error")) == ["leak warning"]


@pytest.mark.parametrize("line", recorded("exit-statuses.txt"))
def test_an_exit_status_has_its_meaning(bash, stored, line):
    status, command = line.split(" ", 1)
    result = bash(f"exec {command}", check=False)
    assert result.returncode == int(status), result.stderr


@pytest.mark.parametrize("variable", VARIABLES)
def test_a_variable_has_its_meaning(bash, stored, variable):
    bash(f"{ENVIRONMENT}\n{variable}")


@pytest.mark.parametrize("variable", VARIABLES)
def test_a_command_that_ignored_the_variable_would_be_noticed(bash, stored, build_dir, tmp_path, variable):
    deaf = tmp_path / "deaf" / "clfit"
    deaf.parent.mkdir()
    # The other HOME keeps it out of the user's own cache.
    deaf.write_text(f'#!/bin/sh\nexec env -u {variable} HOME="$PWD" "{build_dir}/bin/clfit" "$@"\n')
    deaf.chmod(0o755)
    assert bash(f"{ENVIRONMENT}\nPATH=$PWD/deaf:$PATH\n{variable}", check=False).returncode != 0
