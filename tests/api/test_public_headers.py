"""The public headers show nothing from `detail`, and docs/api.md has every name that they declare."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl", "VarTemplateDecl", "TypeAliasTemplateDecl"}
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl"}
# Clang's tree does not name a concept's namespace, so constraints and deduction guides are read as text.
CONSTRAINTS = re.compile(r"(?:\btemplate <[^>]*|\brequires\b(?:[^;{:]|::)*?|\)\s*-> [^;{]*)detail::\w+")
IGNORED = {"CXXDeductionGuideDecl", "StaticAssertDecl", "EmptyDecl", "UsingDirectiveDecl"}


@dataclass(frozen=True)
class Declaration:
    names: tuple  # Those of the scopes around it inside clfit, and then its own.
    types: str = ""


def public_declarations(node, scope):
    kind, name, members = node["kind"], node.get("name", ""), node.get("inner", [])
    if node.get("isImplicit") or not kind.endswith("Decl") or kind in IGNORED or name == "detail":
        return
    if kind in TEMPLATES or kind == "FriendDecl":
        # The parameters come before the declaration itself, and its instantiations after it.
        declared = [
            member for member in members if re.fullmatch(r"(?!\w*Parm)\w+Decl", member.get("kind", ""))
        ]
        for member in declared[:1]:
            yield from public_declarations(member, scope)
        return
    if kind == "CXXRecordDecl" and not node.get("completeDefinition"):
        return
    bases = [base["type"] for base in node.get("bases", []) if base["access"] != "private"]
    types = " ".join(part["qualType"] for part in [node.get("type", {}), *bases] if part)
    is_special = (
        kind in ("CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl") or name == "operator="
    )
    names = scope if is_special else (*scope, name.removeprefix("operator"))
    yield Declaration(names, types)
    is_public = node.get("tagUsed") != "class"
    for member in members if kind in SCOPES else []:
        if member.get("kind") == "AccessSpecDecl":
            is_public = member["access"] != "private"
        elif is_public and member:
            yield from public_declarations(member, names)


def read_headers(include_folder):
    headers = sorted(include_folder.glob("clfit/*.hpp"))
    command = [os.environ["CLFIT_CLANG"], "-std=c++20", "-fsyntax-only", "-Xclang", "-ast-dump=json"]
    command += ["-Xclang", "-ast-dump-filter=clfit", f"-I{include_folder}", "-x", "c++", "-"]
    program = "".join(f"#include <clfit/{path.name}>\n" for path in headers)
    dump = subprocess.run(command, input=program, stdout=subprocess.PIPE, text=True, check=True).stdout
    found = []
    for start in re.finditer(r"^\{", dump, re.MULTILINE):
        node = json.JSONDecoder().raw_decode(dump, start.start())[0]
        if node["kind"] == "NamespaceDecl" and node["name"] == "clfit":
            found += [one for member in node.get("inner", []) for one in public_declarations(member, ())]
    for path in headers:
        found += [
            Declaration((f"<clfit/{path.name}>",), text) for text in CONSTRAINTS.findall(path.read_text())
        ]
        macros = re.findall(r"^#define (?!CLFIT_DETAIL_)(\w+)", path.read_text(), re.MULTILINE)
        found += [Declaration((name,)) for name in [f"<clfit/{path.name}>", *macros]]
    return found


def leaks(declarations):
    return sorted({f"{'::'.join(one.names)}: {one.types}" for one in declarations if "detail::" in one.types})


def undocumented(declarations, page):
    """A member counts only on a line that names its type too. findings.md has the values of FindingId."""
    quoted = [re.findall(r"`(.+?)`", line) for line in page.splitlines()]
    lines = [{*spans, *re.findall(r"\w+", " ".join(spans))} for spans in quoted]
    wanted = {one.names[:1] if one.names[0] == "FindingId" else one.names for one in declarations}
    return sorted("::".join(names) for names in wanted if not any(set(names) <= words for words in lines))


@pytest.fixture(scope="module")
def declarations():
    found = read_headers(ROOT / "include")
    assert len(found) > 250
    return found


def test_no_public_signature_shows_a_private_type(declarations):
    if found := leaks(declarations):
        pytest.fail("\n".join(["Make these private, and befriend detail::Internals:", *found]), pytrace=False)


def test_the_reference_has_every_public_name(declarations):
    if found := undocumented(declarations, (ROOT / "docs" / "api.md").read_text()):
        pytest.fail("\n".join(["docs/api.md lacks, on a line with its type:", *found]), pytrace=False)


def sample(folder, code):
    (folder / "clfit").mkdir()
    private = "namespace detail { struct State {}; template <class T> concept Small = sizeof(T) < 9; }"
    (folder / "clfit" / "sample.hpp").write_text(f"namespace clfit {{ {private} {code} }}")
    return read_headers(folder)


@pytest.mark.parametrize(
    ("code", "is_leak"),
    [
        ("void run(const detail::State& state);", True),
        ("template <class T> detail::State* state_of(T);", True),
        ("struct Options { detail::State state; };", True),
        ("class Thing { public: explicit Thing(detail::State); };", True),
        ("template <class T> class Thing { public: const detail::State& state() const; };", True),
        ("class Thing : public detail::State {};", True),
        ("using State = detail::State;", True),
        (
            "class Thing { explicit Thing(detail::State); detail::State state_; friend detail::State; };",
            False,
        ),
        ("template <detail::Small T> void run(T);", True),
        ("template <class T> requires detail::Small<T> void run(T);", True),
        ("template <class T> struct Box {}; Box() -> Box<detail::State>;", True),
        ("template <class T> void run(T) { detail::State state; }", False),
    ],
)
def test_a_private_type_is_noticed_only_where_users_see_it(tmp_path, code, is_leak):
    assert len(leaks(sample(tmp_path, code))) == is_leak


def test_a_name_is_missed_unless_it_is_with_its_type(tmp_path):
    tile = sample(
        tmp_path, "template <class T> struct Tile { Tile(); int rows; int operator[](int) const; };"
    )
    assert undocumented(tile, "`<clfit/sample.hpp>`\n`Tile` has `rows` and `[]`.") == []
    page = "`Tile` has rows.\n`Grid` has `rows` and `[]`."
    assert undocumented(tile, page) == ["<clfit/sample.hpp>", "Tile::[]", "Tile::rows"]
