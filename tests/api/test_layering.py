"""The source follows the layout and the rules of docs/architecture.md."""

import os
import re
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# A layer runs inside other people's programs, so it takes only these parts of what lies below it.
LAYERS_MAY_USE = ("base", "model", "frontend", "rules", "device", "io/json", "process")
# Imports within a level: src/process guards the files of the program that it starts.
SIDEWAYS = {"process": "src/io/file"}
# Folders of tests/ that test no single module.
OTHER_TESTS = set("bench cli compatibility docs faults fuzz install runtimes scripts support".split())
# These need no folder in tests/: the tests of device/ and exec/, of plan/, and of layers/ cover them.
TESTED_THROUGH_USERS = {"memory", "model", "process"}
# It reads the journals of 0.1.0, which name flags.
MAY_NAME_FLAGS = Path("src/checkpoint/identity_migration.cpp")
# What the library and its parser, a program of its own, both need to know.
SHARED_WITH_PARSER = {
    Path(f"src/frontend/{name}.hpp")
    for name in ("clang/directives", "clang/protocol", "tree/encoding", "tree/tree")
}

TOKENS = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<number>\b\d[\w']*)|'(?:\\.|[^'\\\n])+'"""
    r"""|(?P<string>R"(?P<end>\w*)\(.*?\)(?P=end)"|"(?:\\.|[^"\\\n])*")""",
    re.DOTALL,
)


def read_levels():
    """Each module's level, counted upward, from the folders that begin the lines of the first diagram."""
    diagram = (ROOT / "docs" / "architecture.md").read_text().split("```text")[1].split("```")[0]
    rows = [re.findall(r"(\w+)/", re.match(r"(\w+/\s*)*", line)[0]) for line in diagram.splitlines()]
    return {module: level for level, row in enumerate(reversed(rows)) for module in row}


LEVELS = read_levels()


def module_of(path):
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


class File:
    """A source file, with its code apart from its comments and string literals."""

    def __init__(self, root, path):
        self.root, self.path, self.module = root, path, module_of(path)
        text = (root / path).read_text()
        self.include_names = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE)
        self.strings = [token["string"] for token in TOKENS.finditer(text) if token["string"]]
        self.code = TOKENS.sub(" ", text)

    @cached_property
    def includes(self):
        """The project's own files that it includes."""
        bases = (self.path.parent, Path("src"), Path("include"), Path("apps"), Path())
        choices = ([Path(os.path.normpath(base / name)) for base in bases] for name in self.include_names)
        found = (next((path for path in paths if (self.root / path).is_file()), None) for paths in choices)
        return list(filter(None, found))


class Tree:
    def __init__(self, root):
        self.root = root
        paths = (
            path
            for top in ("accel", "apps", "firmware", "include", "src")
            for path in (root / top).rglob("*")
        )
        sources = sorted(
            path.relative_to(root) for path in paths if path.suffix in (".c", ".cpp", ".h", ".hpp", ".inc")
        )
        self.files = {path: File(root, path) for path in sources}

    def under(self, folder):
        return [file for path, file in self.files.items() if path.is_relative_to(folder)]

    def reached_from(self, path):
        """The file and all that it includes, directly or not."""
        reached, waiting = set(), [path]
        while waiting:
            if (path := waiting.pop()) not in reached and path in self.files:
                reached.add(path)
                waiting += self.files[path].includes
        return reached


def may_import(tree, module, header):
    other = module_of(header)
    if other == module:
        return True
    if other == "include":
        # Public headers give every module its plain types. Those that lead to an Engine begin with memory/.
        has_engine = Path("include/clfit/engine.hpp") in tree.reached_from(header)
        return module != "firmware" and (
            not has_engine or (module != "layers" and LEVELS[module] >= LEVELS["memory"])
        )
    if module == "include" or other == "firmware":
        return module == "accel"
    if module == "layers":
        return any(header.is_relative_to(f"src/{folder}") for folder in LAYERS_MAY_USE)
    is_sideways = module in SIDEWAYS and header.is_relative_to(SIDEWAYS[module])
    return is_sideways or (other in LEVELS and LEVELS[other] < LEVELS[module])


def imports_run_downward(tree):
    for path, file in tree.files.items():
        if file.module not in (*LEVELS, "include"):
            yield f"{path}: the diagram in docs/architecture.md lacks {file.module}/"
            continue
        for header in file.includes:
            if not may_import(tree, file.module, header):
                yield f"{path}: {file.module} may not include {header}"


def front_ends_use_the_public_api(tree):
    for file in tree.under("apps"):
        for header in file.includes:
            if file.path.is_relative_to("apps/clang") and header in SHARED_WITH_PARSER:
                continue
            if header.parent != Path("include/clfit") and header.parts[:2] != file.path.parts[:2]:
                yield f"{file.path}: {header} is not a public header"
        if re.search(r"\bdetail\s*::|\bnamespace\s+(clfit::)?detail\b", file.code):
            yield f"{file.path}: clfit::detail is private"


def only_the_parser_uses_clang(tree):
    for path, file in tree.files.items():
        names = [name for name in file.include_names if re.fullmatch(r"(clang|llvm)(-c)?/.*\.h", name)]
        if names and not path.is_relative_to("apps/clang"):
            yield f"{path}: only apps/clang may include {names[0]}"


def only_device_calls_opencl(tree):
    for path, file in tree.files.items():
        if file.module == "device":
            continue
        if "CL/opencl.hpp" in file.include_names or re.search(r"\bcl::", file.code):
            yield f"{path}: only src/device may use CL/opencl.hpp"
        for member, name in sorted(set(re.findall(r"(\.|->)?\s*\b(cl[A-Z]\w+)\s*\(", file.code))):
            # A layer forwards calls through the next layer's table, and exports the loader's layer interface.
            if file.module != "layers" or not (member or "Layer" in name):
                yield f"{path}: only src/device may call {name}"


def ranges_are_planned_from_access_summaries(tree):
    for file in tree.under("src/plan/range"):
        for header in sorted(tree.reached_from(file.path)):
            is_other_planner = module_of(header) == "plan" and not header.is_relative_to("src/plan/range")
            if is_other_planner or header.name in ("window.hpp", "index.hpp", "blur.hpp"):
                yield f"{file.path}: it knows of {header}, and should read only model/access_summary.hpp"


def flags_named_in(file):
    return {flag for text in file.strings for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)}


def the_library_names_no_flag(tree):
    """Other programs' flags, such as a compiler's, are allowed."""
    command_flags = set().union(*map(flags_named_in, tree.under("apps")))
    for file in tree.under("src") + tree.under("include"):
        for flag in sorted(flags_named_in(file) & command_flags) if file.path != MAY_NAME_FLAGS else []:
            yield f"{file.path}: a string names {flag}; give the fix an Option instead"


def each_module_has_its_tests(tree):
    def folders(top):
        return {path.name for path in (tree.root / top).glob("*") if any(path.rglob("*.[cp][py]*"))}

    modules = folders("src") | {top for top in ("accel", "firmware") if (tree.root / top).is_dir()}
    tested = folders("tests") - OTHER_TESTS - {"__pycache__"}
    yield from (f"tests/{name} is the folder of no module" for name in sorted(tested - modules))
    yield from (f"tests/{name} is missing" for name in sorted(modules - tested - TESTED_THROUGH_USERS))


RULES = [
    imports_run_downward,
    front_ends_use_the_public_api,
    only_the_parser_uses_clang,
    only_device_calls_opencl,
    ranges_are_planned_from_access_summaries,
    the_library_names_no_flag,
    each_module_has_its_tests,
]


@pytest.fixture(scope="module")
def project():
    return Tree(ROOT)


@pytest.mark.parametrize("rule", RULES)
def test_the_project_keeps_the_rule(project, rule):
    if violations := list(rule(project)):
        pytest.fail("\n".join(violations), pytrace=False)


def test_the_files_that_the_rules_name_exist(project):
    assert any("--memory" in flags_named_in(file) for file in project.under("apps"))
    summary = Path("src/model/access_summary.hpp")
    assert any(summary in project.reached_from(file.path) for file in project.under("src/plan/range"))
    assert {MAY_NAME_FLAGS, Path("include/clfit/engine.hpp"), Path("src/model/index.hpp")} <= set(
        project.files
    )


def count_violations(rule, folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return len(list(rule(Tree(folder))))


HEADERS = dict.fromkeys(
    [f"src/{folder}/b.hpp" for folder in "base device exec io/json io/npy layers plan plan/launch".split()]
    + [f"include/clfit/{name}.hpp" for name in ("engine", "limits", "window", "detail/b")]
    + ["apps/cli/b.hpp", "accel/b.hpp", "firmware/b.hpp", "src/model/access_summary.hpp"],
    "",
) | {
    "include/clfit/gemm.hpp": '#include "clfit/engine.hpp"',
    "src/model/hull.hpp": '#include "clfit/window.hpp"',
}


@pytest.mark.parametrize(
    ("rule", "path", "allowed", "forbidden"),
    [
        (imports_run_downward, "src/plan/a.cpp", '"base/b.hpp"', '"exec/b.hpp"'),
        (imports_run_downward, "src/plan/a.cpp", '"../base/b.hpp"', '"../exec/b.hpp"'),
        (imports_run_downward, "src/plan/a.cpp", '"plan/b.hpp"', "<device/b.hpp>"),
        (imports_run_downward, "src/plan/a.cpp", '"clfit/limits.hpp"', '"clfit/gemm.hpp"'),
        (imports_run_downward, "src/layers/a.cpp", '"io/json/b.hpp"', '"io/npy/b.hpp"'),
        (imports_run_downward, "src/layers/a.cpp", '"device/b.hpp"', '"plan/b.hpp"'),
        (imports_run_downward, "src/api/a.cpp", '"layers/b.hpp"', '"cli/b.hpp"'),
        (imports_run_downward, "src/api/a.cpp", '"exec/b.hpp"', '"firmware/b.hpp"'),
        (imports_run_downward, "firmware/a.hpp", '"firmware/b.hpp"', '"base/b.hpp"'),
        (imports_run_downward, "include/clfit/a.hpp", '"clfit/detail/b.hpp"', '"base/b.hpp"'),
        (front_ends_use_the_public_api, "apps/cli/a.cpp", '"clfit/gemm.hpp"', '"base/b.hpp"'),
        (front_ends_use_the_public_api, "apps/cli/a.cpp", '"cli/b.hpp"', '"clfit/detail/b.hpp"'),
        (front_ends_use_the_public_api, "apps/cli/a.cpp", "<fmt/format.h>", '"accel/b.hpp"'),
        (only_the_parser_uses_clang, "src/frontend/a.cpp", '"clang/client.hpp"', "<clang/AST/Expr.h>"),
        (only_device_calls_opencl, "src/exec/a.cpp", "<CL/cl.h>", "<CL/opencl.hpp>"),
        (
            ranges_are_planned_from_access_summaries,
            "src/plan/range/a.cpp",
            '"base/b.hpp"',
            '"model/hull.hpp"',
        ),
        (
            ranges_are_planned_from_access_summaries,
            "src/plan/range/a.cpp",
            '"base/b.hpp"',
            '"plan/launch/b.hpp"',
        ),
    ],
)
def test_a_forbidden_include_is_noticed(tmp_path, rule, path, allowed, forbidden):
    assert count_violations(rule, tmp_path, HEADERS | {path: f"#include {allowed}\n"}) == 0
    assert count_violations(rule, tmp_path, HEADERS | {path: f"#include {forbidden}\n"}) == 1


@pytest.mark.parametrize(
    ("rule", "path", "allowed", "forbidden"),
    [
        (front_ends_use_the_public_api, "apps/cli/a.cpp", "// In detail::", "detail::state_of(engine);"),
        (only_device_calls_opencl, "src/exec/a.cpp", 'check(status, "clFinish(queue)");', "clFinish(queue);"),
        (only_device_calls_opencl, "src/exec/a.cpp", "device::finish(queue);", "driver.clFinish(queue);"),
        (only_device_calls_opencl, "src/exec/a.cpp", "cl_mem buffer;", "cl::Buffer buffer;"),
        (only_device_calls_opencl, "src/layers/a.cpp", "next.clFinish(queue);", "clFinish(queue);"),
        (
            the_library_names_no_flag,
            "src/io/a.cpp",
            "--size; // --memory",
            "f(1'000, '\"', \"raise --memory\");",
        ),
        (the_library_names_no_flag, "src/io/a.cpp", 'f("--include x--");', 'f(R"(a "b" --rebase)");'),
    ],
)
def test_forbidden_code_is_noticed(tmp_path, rule, path, allowed, forbidden):
    assert count_violations(rule, tmp_path, {"apps/cli/flags.cpp": '"--memory,--rebase"', path: allowed}) == 0
    assert count_violations(rule, tmp_path, {path: forbidden}) == 1


@pytest.mark.parametrize(
    ("rule", "stray"),
    [
        (imports_run_downward, "src/unlisted/a.cpp"),
        (each_module_has_its_tests, "src/io/a.cpp"),
        (each_module_has_its_tests, "tests/unlisted/test_a.py"),
    ],
)
def test_a_stray_folder_is_noticed(tmp_path, rule, stray):
    assert count_violations(rule, tmp_path, {"src/plan/a.cpp": "", "tests/plan/a_test.cpp": ""}) == 0
    assert count_violations(rule, tmp_path, {stray: ""}) == 1
