"""The scripts that CI relies on notice what they are there to notice."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_every_kind_of_skipped_test_is_listed_with_its_reason(build_dir, tmp_path):
    skipped = "import pytest\ndef test_a(): pytest.skip('it needs root')\n"
    (tmp_path / "test_all.py").write_text(skipped)
    (tmp_path / "test_some.py").write_text(skipped + "def test_b(): pass\n")
    (tmp_path / "CTestTestfile.cmake").write_text(f"""
        add_test(passing true)
        add_test(gtest "{build_dir}/tests/bin/skipping_sample")
        add_test(missing sh -c "echo not run: it needs a board; exit 77")
        add_test(silent sh -c "exit 77")
        add_test(all "{sys.executable}" -B -m pytest -p conftest -q -rs test_all.py)
        add_test(some "{sys.executable}" -B -m pytest -p conftest -q -rs test_some.py)
        set_tests_properties(missing silent all some PROPERTIES SKIP_RETURN_CODE 77)
    """)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    summary = run("ctest", "--output-junit", "results.xml", cwd=tmp_path, env=environment).stdout
    assert "all (Skipped)" in summary and "some (Skipped)" not in summary
    listed = run(sys.executable, ROOT / "scripts/list_not_run.py", "results.xml", "absent.xml", cwd=tmp_path)
    assert listed.stdout.splitlines() == [
        "Not run:",
        "  all: test_all.py:2: it needs root",
        "  gtest: it needs a GPU",
        "  missing: it needs a board",
        "  silent: it gave no reason",
        "  some: test_some.py:2: it needs root",
    ]


def compile_separately(tmp_path, files):
    if not shutil.which("clang++-22"):
        pytest.skip("it needs Clang 22")
    files["unity.cxx"] = "".join(f'#include "{tmp_path / name}"\n' for name in files if name.endswith(".cpp"))
    files["compile_commands.json"] = json.dumps([{"file": str(tmp_path / "unity.cxx"), "command": "c++"}])
    for folder in ("src", "scripts"):
        (tmp_path / folder).mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert run("clang++-22", "-std=c++20", "-fsyntax-only", tmp_path / "unity.cxx").returncode == 0
    script = shutil.copy(ROOT / "scripts/compile_separately.py", tmp_path / "scripts")
    return run(sys.executable, script, "clang++-22", tmp_path)


def test_an_include_that_unity_hides_is_noticed(tmp_path):
    files = {
        "src/own.hpp": "#pragma once\ninline int own() { return 1; }",
        "src/right.cpp": '#include <bit>\n#include "own.hpp"\nint a = own() + std::popcount(1U);',
        "src/lacks_own.cpp": "#include <bit>\nint b = own();",
        "src/lacks_standard.cpp": '#include "own.hpp"\nint c = std::popcount(1U);',
    }
    result = compile_separately(tmp_path, files)
    failed = [Path(line.split()[0]).name for line in result.stderr.splitlines() if "compile alone" in line]
    assert (result.returncode, failed) == (1, ["lacks_own.cpp", "lacks_standard.cpp"]), result.stderr


def test_a_template_that_only_unity_instantiates_is_noticed(tmp_path):
    files = {
        "src/own.hpp": "#pragma once\nnamespace clfit { template <class T> T twice(T); }",
        "src/defines.cpp": '#include "own.hpp"\ntemplate <class T> T clfit::twice(T x) { return x + x; }\n'
        "template int clfit::twice(int);",
        "src/uses.cpp": '#include "own.hpp"\nlong a = clfit::twice(1) + clfit::twice(1L);',
    }
    result = compile_separately(tmp_path, files)
    assert result.returncode == 1
    assert result.stderr == "No file defines long clfit::twice<long>(long) for the others.\n"
