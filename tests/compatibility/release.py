"""The frozen release, and what has been allowed to change since."""

import shlex
from pathlib import Path

RELEASE = Path(__file__).resolve().with_name("0.1.0")


def upgraded(script):
    """A script of the release, after the changelog's upgrade step for the simulated board."""
    verilog = shlex.quote(str(RELEASE.parents[2] / "examples" / "accel" / "verilog"))
    return script.replace("accel board units.json", f"accel board units.json --rtl {verilog}")


# Each recorded line that no longer holds, with the line that holds in its place (None if it is gone), and
# the words of CHANGELOG.md that tell users of it.
BREAKS = {
    "143 clfit check -- sh -c 'blocks app; kill -TERM $$'": (
        "-15 clfit check -- sh -c 'blocks app; kill -TERM $$'",
        "a caller that compared the raw exit code with that, as in Python, now gets -n",
    ),
    "halo-in-place error": ("halo-in-place both", "and `halo-in-place` are then warnings"),
    "window-too-narrow error": ("window-too-narrow both", "To have a narrow window refused, add `--verify`"),
    "verify-incomplete warning": ("verify-incomplete both", "is refused with `verify-incomplete`"),
    "7 clfit accel board units.json -- sh -c 'exit 7'": (
        upgraded("7 clfit accel board units.json -- sh -c 'exit 7'"),
        "add `--rtl examples/accel/verilog`",
    ),
    "2 clfit accel board units.json -- ./absent": (
        upgraded("2 clfit accel board units.json -- ./absent"),
        "add `--rtl examples/accel/verilog`",
    ),
}


def recorded(name):
    """The lines of a record, after the breaks."""
    lines = (RELEASE / name).read_text().splitlines()
    return list(filter(None, (BREAKS[line][0] if line in BREAKS else line for line in lines)))
