"""Lists the tests that did not run, with their reasons: list_not_run.py RESULTS.xml...

The files are those of `ctest --output-junit`. One that does not exist, as after a failed build, is skipped.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# How each kind of test says why it did not run.
REASONS = [
    r"^not run: (.*)",  # clfit_missing_test
    r"^SKIPPED \[\d+\] (.*)",  # pytest -rs
    r"^\S+: Skipped\n(.+)",  # GoogleTest
]


def not_run(results: Path) -> Iterator[str]:
    for test in ElementTree.parse(results).iter("testcase"):
        output = test.findtext("system-out", "")
        reasons = [reason for pattern in REASONS for reason in re.findall(pattern, output, re.MULTILINE)]
        if not reasons and test.get("status") in ("notrun", "disabled"):
            reasons = ["it gave no reason"]
        yield from (f"{test.get('name')}: {reason}" for reason in reasons)


if __name__ == "__main__":
    files = [path for path in map(Path, sys.argv[1:]) if path.exists()]
    lines = sorted({line for path in files for line in not_run(path)})
    print(
        "Not run:" if lines else "No test was skipped." if files else "No test was run.", *lines, sep="\n  "
    )
