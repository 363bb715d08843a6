"""Compiles each source file of a build alone, since a unity build hides a missing include or definition.

Usage: compile_separately.py CLANG BUILD_FOLDER

The folder need only be configured. Headers become Clang modules: each is parsed once, but a file still sees
only the headers that it includes, which a precompiled header would not ensure. The objects belong to several
programs, so their symbols are compared in place of a link.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# nlohmann-json's two headers share macros that do not survive in modules, so they stay text.
LIBRARY_HEADERS = re.compile(r"^#include <([a-z_]+|(?:CLI|fmt|gmock|gtest)/.+|rapidcheck\.h)>", re.M)
# Some C headers lead to this one inside `extern "C"`, where it cannot be parsed again.
CONFIGURATION = "bits/c++config.h"
# The build writes the file that defines this, so a folder that is only configured lacks it.
GENERATED_SYMBOLS = {"clfit::accel::firmware_image()"}
# Warnings about what would otherwise fail only when the files are linked.
FLAGS = [
    "-std=c++20",
    "-Wno-everything",
    "-Wno-module-import-in-extern-c",
    "-Werror=undefined-inline",
    "-Werror=undefined-internal",
]


def files_and_flags(build: Path) -> dict[Path, list[str]]:
    """The C++ files, each with its macros and include folders."""
    found: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        flags = [word for word in words if word.startswith(("-D", "-I", "-isystem"))]
        file = Path(entry["file"])
        if file.suffix == ".cxx":
            found |= {Path(name): flags for name in re.findall(r'#include "(.+)"', file.read_text())}
        elif file.suffix == ".cpp":
            found[file] = flags
    return found


def own_headers(root: Path) -> list[Path]:
    """Leaves out mpi.hpp, which needs MPI; the layers', which choose an OpenCL version; and those of JSON."""
    headers = [path for folder in ("include", "src") for path in sorted((root / folder).rglob("*.hpp"))]
    folders = [root / "src/layers", root / "src/io/json"]
    return [path for path in headers if not any(map(path.is_relative_to, folders)) and path.name != "mpi.hpp"]


def module(name: str, headers: list[Path]) -> str:
    parts = "".join(f'  module "{header}" {{ header "{header}" export * }}\n' for header in headers)
    return f"module {name} {{\n{parts}}}\n"


def module_map(clang: str, root: Path, files: list[Path]) -> str:
    own = own_headers(root)
    names = {name for path in own + files for name in LIBRARY_HEADERS.findall(path.read_text())}
    search = subprocess.run(
        [clang, "-xc++", "-E", "-v", os.devnull], capture_output=True, text=True, check=True
    )
    folders = [Path(folder) for folder in re.findall(r"^ (/\S+)$", search.stderr, re.M)]
    libraries = [
        next(folder / name for folder in folders if (folder / name).is_file())
        for name in sorted(names | {CONFIGURATION})
    ]
    return module("libraries [system]", libraries) + module("clfit", own)


def undefined_symbols(objects: list[Path]) -> set[str]:
    """The project's symbols that some object uses and none defines."""

    def symbols(selection: str) -> set[str]:
        command = ["nm", "--extern-only", "--demangle", "--just-symbols", selection, *map(str, objects)]
        return set(subprocess.check_output(command, text=True).splitlines())

    missing = symbols("--undefined-only") - symbols("--defined-only") - GENERATED_SYMBOLS
    return {name for name in missing if "clfit::" in name}


def errors(clang: str, root: Path, files: dict[Path, list[str]]) -> list[str]:
    """The compiler's messages for each file that does not compile, or else the missing definitions."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "map").write_text(module_map(clang, root, list(files)))
        command = [clang, *FLAGS, "-fmodules", "-fno-implicit-module-maps"]
        command += [f"-fmodule-map-file={folder}/map", f"-fmodules-cache-path={folder}"]
        # Otherwise the modules would be built again for each target's macros.
        macros = {flag[2:].split("=")[0] for flags in files.values() for flag in flags if flag[1] == "D"}
        command += [f"-fmodules-ignore-macro={macro}" for macro in macros]
        command += [f"-I{root}/include", f"-I{root}/src"]
        objects = {file: Path(folder, f"{number}.o") for number, file in enumerate(files)}

        def compile_alone(file: Path) -> str:
            # Modules only save time, and cannot express every header. So a failure counts only without them.
            for start in (command, [clang, *FLAGS]):
                result = subprocess.run(
                    [*start, *files[file], "-c", file, "-o", objects[file]],
                    capture_output=True,
                    text=True,
                    check=False,
                )
                if result.returncode == 0:
                    return ""
            return f"{file} does not compile alone:\n{result.stderr}"

        # A broken header would be parsed and reported again for every file.
        program = "".join(f'#include "{header}"\n' for header in own_headers(root))
        headers = subprocess.run(
            [*command, "-fsyntax-only", "-xc++", "-"],
            input=program,
            capture_output=True,
            text=True,
            check=False,
        )
        if headers.returncode != 0:
            return [f"A header does not compile alone:\n{headers.stderr}"]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failures = list(filter(None, pool.map(compile_alone, files)))
        return failures or [
            f"No file defines {name} for the others."
            for name in sorted(undefined_symbols([*objects.values()]))
        ]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sources = files_and_flags(Path(sys.argv[2]))
    failures = errors(sys.argv[1], Path(__file__).resolve().parents[1], sources)
    if failures:
        sys.exit("\n".join(failures))
    print(f"Each of {len(sources)} files compiles alone.")
