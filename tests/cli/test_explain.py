"""clfit explain, its table, and the page that is made from it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "findings.md").read_text()
DOCUMENTED = re.findall(r"^\| `([a-z0-9-]+)`", PAGE, re.MULTILINE)


def test_the_page_is_the_table(clfit):
    assert clfit("explain", "--markdown").stdout == PAGE, "run clfit explain --markdown > docs/findings.md"


def test_the_table_has_each_finding_id_once_and_no_other():
    names = re.findall(r"^ +X\((\w+)\)", (ROOT / "include/clfit/finding_id.hpp").read_text(), re.MULTILINE)
    assert len(names) > 100
    assert sorted(DOCUMENTED) == sorted(name.replace("_", "-") for name in names), "edit explanations.txt"


def test_the_table_has_every_status_and_links_only_to_findings():
    statuses = re.findall(r'\{(-?\d+), "(CL_\w+)"\}', (ROOT / "src/base/opencl_names.cpp").read_text())
    assert len(statuses) > 60
    assert re.findall(r"^\| (-?\d+) `(CL_\w+)`", PAGE, re.MULTILINE) == statuses
    for row in re.findall(r"^\| (?:`|-?\d).*", PAGE, re.MULTILINE):
        cells = row.split(" | ")
        assert len(cells) == 4
        assert all(cells[1:3])
        assert "`CL_" not in cells[0] or set(re.findall("`(.*?)`", cells[3])) <= set(DOCUMENTED)


@pytest.mark.parametrize(
    "topic", ["-54", "54", "4294967242", "CL_INVALID_WORK_GROUP_SIZE", "invalid_work_group_size"]
)
def test_a_status_comes_with_the_findings_that_name_its_causes(clfit, topic):
    text = clfit("explain", topic).stdout
    assert text.startswith("CL_INVALID_WORK_GROUP_SIZE (-54)\n  cause: ")
    assert "cure: Round the global size up" in text
    assert "\nwork-group-too-large (error or warning)\n" in text


@pytest.mark.parametrize("topic", ["missing-sync", "error[missing-sync]:"])
def test_a_finding_has_a_cause_and_a_cure(clfit, topic):
    assert re.fullmatch(
        r"missing-sync .*\n  cause: Two commands.*\n  cure: .*wait list.*",
        clfit("explain", topic).stdout,
        re.DOTALL,
    )


@pytest.mark.parametrize(
    ("topic", "hint"),
    [
        ("mising-sync", "did you mean missing-sync"),
        ("-9999", "NVIDIA"),
        ("", "nothing to explain"),
        ("9" * 500, "--markdown"),
    ],
)
def test_anything_else_is_refused_with_a_hint(clfit, topic, hint):
    assert hint in clfit("explain", topic, status=2).stderr
