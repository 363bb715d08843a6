"""Draws the picture in docs/blur.md, and has clfit blur it: blur_picture.py CLFIT FOLDER"""

import math
import subprocess
import sys
from pathlib import Path

COLUMNS, ROWS = 360, 240
INK, PAPER = (30, 36, 60), (246, 240, 226)
DISCS = [(290, 60, 40, (226, 74, 51)), (310, 128, 22, (244, 180, 48)), (268, 122, 9, (40, 140, 130))]


def colour_at(x: int, y: int) -> tuple[int, int, int]:
    """Rays that thin towards their centre, discs, and bars that narrow to the right."""
    for disc_x, disc_y, radius, colour in DISCS:
        if math.hypot(x - disc_x, y - disc_y) < radius:
            return colour
    if math.hypot(x - 115, y - 95) < 82:
        return INK if math.sin(18 * math.atan2(y - 95, x - 115)) > 0 else PAPER
    is_bar = 192 <= y < 228 and 12 <= x < COLUMNS - 12 and math.sin(x * x / 700) > 0
    return INK if is_bar else PAPER


def main(clfit: str, folder: str) -> None:
    samples = bytes(level for y in range(ROWS) for x in range(COLUMNS) for level in colour_at(x, y))
    ppm = f"P6 {COLUMNS} {ROWS} 255\n".encode() + samples
    for name, sigma in [("blur-before.png", "0"), ("blur-after.png", "3")]:
        command = [clfit, "blur", "/dev/stdin", "-o", str(Path(folder) / name), "--sigma", sigma]
        subprocess.run(command, input=ppm, check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
