"""Draws clfit's speed beside its peers as an SVG, from the JSON that clfit-bench writes.

Usage: python3 bench/chart.py ROWS.json... -o CHART.svg

Each device gets a panel. It has a bar for every case, won or lost, beside the fastest of that case's peers.
Ceilings, such as a plain copy, are no peers, except that streaming is measured against one.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

# The heading that each peer's cases stand under, in the order of drawing, and the peer's name in the chart.
PEERS = {
    "cusparse": ("Sparse multiply", "cuSPARSE"),
    "cusparse-ell": ("Sparse multiply", "cuSPARSE's ELL"),
    "eigen": ("Sparse multiply", "Eigen"),
    "viennacl": ("Sparse multiply", "ViennaCL"),
    "cublas": ("Dense multiply", "cuBLAS"),
    "cublasxt": ("Dense multiply", "cuBLASXt"),
    "openblas": ("Dense multiply", "OpenBLAS"),
    "clblast": ("Dense multiply", "CLBlast"),
    "npp": ("Blur", "NPP"),
    "opencv-cpu": ("Blur", "OpenCV"),
    "opencv-bands": ("Blur", "OpenCV"),
    "opencv-opencl": ("Blur", "OpenCV"),
    "pinned": ("Streaming", "the bus alone"),
    "unsliced": ("Streaming", "no limit"),
}

# In pixels.
MARGIN, LINE, TOP = 12, 17, 62
NAME_WIDTH, PLOT_WIDTH, VALUE_WIDTH = 340, 150, 160
PANEL_WIDTH = NAME_WIDTH + PLOT_WIDTH + VALUE_WIDTH + MARGIN

FASTER, SLOWER = "#2166ac", "#d6604d"


@dataclass(frozen=True)
class Row:
    case: str
    device: str
    peer: str
    speed: float  # Above 1, clfit is faster.


# The row of each case's fastest peer, under each heading.
Panel = dict[str, dict[str, Row]]


def read_rows(path: Path) -> Iterator[Row]:
    for row in json.loads(path.read_text(encoding="utf-8"))["rows"]:
        if row["peer"] not in PEERS or row["device"] == "host":
            continue
        ours, theirs = row["clfit_seconds"], row["peer_seconds"]
        if not (0 < ours < math.inf and 0 < theirs < math.inf):
            raise ValueError(f"{row['case']} has a time that is no positive number")
        mark = " (tensor cores)" if row.get("note", "").startswith("tensor") else ""
        yield Row(row["case"] + mark, row["device"], row["peer"], theirs / ours)


def panels_of(rows: list[Row]) -> dict[str, Panel]:
    panels: dict[str, Panel] = {row.device: {} for row in rows}
    headings = [heading for heading, _ in PEERS.values()]
    for row in sorted(rows, key=lambda row: headings.index(PEERS[row.peer][0])):
        cases = panels[row.device].setdefault(PEERS[row.peer][0], {})
        if row.case not in cases or row.speed < cases[row.case].speed:
            cases[row.case] = row
    return panels


class Axis:
    """A logarithmic axis, between powers of two, that holds 1 and all the speeds."""

    def __init__(self, speeds: Iterable[float]) -> None:
        powers = [-1.0, 1.0, *map(math.log2, speeds)]
        self.low, self.high = math.floor(min(powers)), math.ceil(max(powers))

    def x(self, speed: float) -> float:
        return NAME_WIDTH + PLOT_WIDTH * (math.log2(speed) - self.low) / (self.high - self.low)

    def ticks(self) -> Iterator[tuple[float, str]]:
        step = math.ceil((self.high - self.low) / 6)
        for power in range(self.low, self.high + 1):
            if power % step == 0:
                yield self.x(2**power), f"{2**power}x" if power >= 0 else f"1/{2**-power}"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}"{attributes}>{escape(words)}</text>'


def line_count(panel: Panel) -> int:
    return sum(1 + len(cases) for cases in panel.values())


def draw_panel(device: str, panel: Panel, axis: Axis) -> Iterator[str]:
    yield text(0, TOP - LINE, device, ' font-size="14" font-weight="bold"')
    y = TOP
    for heading, cases in panel.items():
        y += LINE
        yield text(0, y, heading, ' font-weight="bold"')
        for x, label in axis.ticks():
            colour = "#555" if label == "1x" else "#ddd"
            yield f'<path d="M{x:.1f} {y + 4}v{LINE * len(cases)}" stroke="{colour}"/>'
        for case, row in cases.items():
            speed = row.speed
            y += LINE
            left, right = sorted((axis.x(1), axis.x(speed)))
            yield text(8, y, case)
            yield (
                f'<rect x="{left:.1f}" y="{y - 10}" width="{right - left:.1f}" height="11"'
                f' fill="{FASTER if speed >= 1 else SLOWER}"/>'
            )
            yield text(NAME_WIDTH + PLOT_WIDTH + 6, y, f"{speed:.2f}x {PEERS[row.peer][1]}")
    for x, label in axis.ticks():
        yield text(x, TOP, label, ' text-anchor="middle" font-size="11"')


def draw(panels: dict[str, Panel]) -> Iterator[str]:
    axis = Axis(row.speed for panel in panels.values() for cases in panel.values() for row in cases.values())
    width = MARGIN + PANEL_WIDTH * len(panels)
    height = TOP + LINE * max(map(line_count, panels.values())) + MARGIN
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">'
    )
    # Without a background, the text would vanish on a dark page.
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(
        MARGIN, 20, "The fastest peer's time over clfit's, for whole calls. Right of 1x, clfit is faster."
    )
    for index, (device, panel) in enumerate(panels.items()):
        yield f'<g transform="translate({MARGIN + PANEL_WIDTH * index})">'
        yield from draw_panel(device, panel, axis)
        yield "</g>"
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws clfit's speed beside its peers.")
    parser.add_argument("files", nargs="+", type=Path, help="as written by clfit-bench SUITE --json")
    parser.add_argument("-o", "--output", required=True, type=Path, help="the SVG")
    arguments = parser.parse_args()
    rows: list[Row] = []
    for path in arguments.files:
        try:
            found = list(read_rows(path))
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path} cannot be read as rows of clfit-bench: {error!r}")
        if not found:
            sys.exit(f"{path} has no case beside any of {', '.join(PEERS)}.")
        rows += found
    arguments.output.write_text("\n".join(draw(panels_of(rows))) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
