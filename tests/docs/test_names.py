"""The guide for contributors names only what exists."""

import re

from manual import ROOT


def test_the_guide_names_only_what_exists():
    quoted = re.findall(r"`([^`\s]+)`", (ROOT / "CONTRIBUTING.md").read_text())
    paths = [ROOT / word for word in quoted if "/" in word]
    assert len(paths) > 30
    assert [path for path in paths if not path.exists()] == []
    code = "".join(path.read_text() for path in paths if path.is_file() and path.suffix != ".md")
    assert [word for word in quoted if word.isidentifier() and not re.search(rf"\b{word}\b", code)] == []
