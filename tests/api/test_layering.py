"""Imports run downward between the rooms that docs/architecture.md draws."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# A public header belongs to the room that implements it. Those not named here are core's.
HEADER_ROOMS = {
    "blur.hpp": "ops",
    "clfit.hpp": "cli",
    "communicator.hpp": "cluster",
    "engine.hpp": "run",
    "gemm.hpp": "ops",
    "kernel.hpp": "kernel",
    "mpi.hpp": "cluster",
    "sparse.hpp": "ops",
}


def read_floors():
    """Each room's height, from the first diagram."""
    diagram = (ROOT / "docs" / "architecture.md").read_text().split("```")[1]
    rows = [re.findall(r"(\w+)/", re.match(r"(\w+/\s*)*", line)[0]) for line in diagram.splitlines()]
    return {room: height for height, row in enumerate(reversed(rows)) for room in row}


FLOORS = read_floors()


def room_of(path):
    if path.parts[0] == "include":
        return HEADER_ROOMS.get(path.name, "core")
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


def may_import(room, other):
    if other == "firmware":
        return room == "accel"
    return other in FLOORS and FLOORS[other] < FLOORS[room] and (room, other) != ("layer", "device")


def faults(root):
    for file in sorted(file for top in ("firmware", "include", "src") for file in (root / top).rglob("*")):
        if file.suffix not in (".c", ".cpp", ".h", ".hpp", ".inc"):
            continue
        path = file.relative_to(root)
        room = room_of(path)
        if room not in FLOORS:
            yield f"{path}: docs/architecture.md puts {room} on no floor"
            continue
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE):
            places = (
                Path(os.path.normpath(base / name))
                for base in (path.parent, Path("src"), Path("include"), Path())
            )
            found = next((place for place in places if (root / place).is_file()), None)
            if found and room_of(found) != room and not may_import(room, room_of(found)):
                yield f"{path}: {room} may not include {name}, which is in {room_of(found)}"


def test_no_import_runs_upward():
    assert list(faults(ROOT)) == []


@pytest.mark.parametrize(
    ("file", "name", "included", "is_allowed"),
    [
        ("src/run/a.cpp", '"plan/b.hpp"', "src/plan/b.hpp", True),
        ("src/plan/a.cpp", '"run/b.hpp"', "src/run/b.hpp", False),
        ("src/plan/a.cpp", '"../run/b.hpp"', "src/run/b.hpp", False),
        ("src/plan/a.cpp", "<io/b.hpp>", "src/io/b.hpp", False),
        ("src/core/a.hpp", '"clfit/engine.hpp"', "include/clfit/engine.hpp", False),
        ("include/clfit/views.hpp", '"clfit/engine.hpp"', "include/clfit/engine.hpp", False),
        ("src/layer/a.cpp", '"device/b.hpp"', "src/device/b.hpp", False),
        ("src/accel/board/a.cpp", '"firmware/b.hpp"', "firmware/b.hpp", True),
        ("src/cli/a.cpp", '"firmware/b.hpp"', "firmware/b.hpp", False),
        ("firmware/a.hpp", '"core/b.hpp"', "src/core/b.hpp", False),
        ("src/attic/a.cpp", '"core/b.hpp"', "src/core/b.hpp", False),
    ],
)
def test_the_check_tells_up_from_down(tmp_path, file, name, included, is_allowed):
    for path, text in ((file, f"#include {name}\n"), (included, "")):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert len(list(faults(tmp_path))) == (0 if is_allowed else 1)
