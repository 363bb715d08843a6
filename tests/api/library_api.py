"""Lists what the public headers declare, a line for each thing that a user's program can rely on.

Clang finds the declarations, and each is given as it is written, less its parameters' names and its body.
"""

import json
import re
import subprocess

FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}
FUNCTIONS |= {"CXXDeductionGuideDecl"}
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl"}
# Installed only because a public header includes them.
PRIVATE_HEADERS = {"communicator.hpp", "reflection.hpp", "storage.hpp"}


def offset(place):
    return place.get("expansionLoc", place)["offset"]


def span(node):
    last = node["range"]["end"]
    return offset(node["range"]["begin"]), offset(last) + last.get("expansionLoc", last)["tokLen"]


def children(node, *kinds):
    return [child for child in node.get("inner", []) if child.get("kind") in kinds]


class Header:
    """The declarations of one header."""

    def __init__(self, source):
        self.source = source
        self.lines = []

    def text(self, begin, end, unnamed=()):
        code = bytearray(self.source[begin:end])
        for node in unnamed:
            if "name" in node:
                start = offset(node["loc"]) - begin
                code[start : start + len(node["name"])] = b" " * len(node["name"])
        words = re.sub(r"//[^\n]*|/\*.*?\*/|\[\[.*?\]\]|\binline\b", " ", code.decode(), flags=re.DOTALL)
        return re.sub(r" (?=[,)])|(?<=\() ", "", " ".join(words.split()))

    def add_function(self, scope, node, begin):
        end = span(node)[1]
        for body in children(node, "CompoundStmt"):
            # A defaulted function gets a body once it is used.
            end = self.source.index(b";", begin) if "explicitlyDefaulted" in node else span(body)[0]
        text = self.text(begin, end, children(node, "ParmVarDecl"))
        # A constructor's initialisers start at the first lone colon.
        self.lines.append(f"{scope}: {text.split(' : ')[0]}")

    def add_class(self, scope, node, begin):
        if not node.get("completeDefinition"):
            return
        self.lines.append(f"{scope}: {self.text(begin, self.source.index(b'{', offset(node['loc'])))}")
        scope = f"{scope}::{node.get('name', '')}"
        is_public = node["tagUsed"] != "class"
        fields = 0
        for member in node.get("inner", []):
            if member["kind"] == "AccessSpecDecl":
                is_public = member["access"] == "public"
            elif is_public and member["kind"] == "FieldDecl":
                # Designated initialisers must follow this order.
                fields += 1
                self.lines.append(f"{scope}: member {fields}: {self.text(*span(member))}")
            elif is_public:
                self.add(scope, member)

    def add(self, scope, node, begin=None):
        kind = node["kind"]
        if node.get("isImplicit") or kind.endswith("Comment") or kind in ("StaticAssertDecl", "EmptyDecl"):
            return
        is_template = begin is not None
        begin = begin if is_template else span(node)[0]
        if kind == "NamespaceDecl":
            for child in node.get("inner", []) if node["name"] != "detail" else []:
                self.add(f"{scope}::{node['name']}".lstrip(":"), child)
        elif kind in TEMPLATES:
            self.add(scope, children(node, "CXXRecordDecl", *FUNCTIONS)[0], begin)
        elif kind in FUNCTIONS:
            # One that takes or gives a private type is of no use outside.
            if is_template or "detail::" not in node["type"]["qualType"]:
                self.add_function(scope, node, begin)
        elif kind == "CXXRecordDecl":
            self.add_class(scope, node, begin)
        elif kind == "EnumDecl":
            for position, value in enumerate(children(node, "EnumConstantDecl"), 1):
                self.lines.append(f"{scope}::{node['name']}: value {position}: {self.text(*span(value))}")
        elif kind == "VarDecl":
            self.lines.append(f"{scope}: {node['type']['qualType'].replace('clfit::', '')} {node['name']}")
        else:
            self.lines.append(f"{scope}: {self.text(begin, span(node)[1])}")


def namespaces(dump):
    """Each block of `namespace clfit` in Clang's dump, with its file."""
    file = None

    # The dump names a file only where it differs from the last that it named.
    def fill_in_file(pairs):
        nonlocal file
        node = dict(pairs)
        if "offset" in node:
            file = node.setdefault("file", file)
        return node

    decoder = json.JSONDecoder(object_pairs_hook=fill_in_file)
    for start in re.finditer(r"^\{", dump, re.MULTILINE):
        node = decoder.raw_decode(dump, start.start())[0]
        if node["kind"] == "NamespaceDecl" and node["name"] == "clfit":
            yield node["loc"]["file"], node


def declarations(clang, include_folder, flags=()):
    headers = {str(path): path for path in sorted(include_folder.glob("clfit/*.hpp"))}
    command = [clang, "-std=c++20", "-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang"]
    command += ["-ast-dump-filter=clfit", f"-I{include_folder}", *flags, "-x", "c++", "-"]
    program = "".join(f"#include <clfit/{path.name}>\n" for path in headers.values())
    dump = subprocess.run(command, input=program, stdout=subprocess.PIPE, text=True, check=True).stdout
    lines = []
    for file, node in namespaces(dump):
        header = Header(headers[file].read_bytes())
        header.add("", node)
        lines += header.lines
    for path in headers.values():
        if path.name not in PRIVATE_HEADERS:
            lines.append(f"#include <clfit/{path.name}>")
        lines += re.findall(r"^#define (?!CLFIT_DETAIL_)\w+(?:\(.*?\))?", path.read_text(), re.MULTILINE)
    return lines
