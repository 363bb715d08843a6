"""bench/chart.py, on invented rows."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from manual import ROOT


def row(case, peer, speed, device="A <GPU> & co"):
    return {"case": case, "device": device, "peer": peer, "clfit_seconds": 2, "peer_seconds": 2 * speed}


def draw(folder, *files):
    for index, rows in enumerate(files):
        (folder / f"{index}.json").write_text(json.dumps({"rows": rows}))
    names = [f"{index}.json" for index in range(len(files))]
    command = [sys.executable, ROOT / "bench" / "chart.py", *names, "-o", "chart.svg"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def panels(folder, *files):
    assert draw(folder, *files).stderr == ""
    return ElementTree.parse(folder / "chart.svg").findall("{*}g")


def test_every_case_is_drawn_beside_its_fastest_peer(tmp_path):
    gemm = [
        row("f32 64", "cublas", 2),
        row("f32 64", "clblast", 0.5),
        row("f32 8", "cublas", 3) | {"note": "tensor-f64"},
    ]
    sparse = [row("f32 stencil, 8 vectors", "cusparse", 1.25), row("f64 read 5 MB .mtx", "eigen", 9, "host")]
    blur = [
        row("f32 sigma 2", peer, speed, "CPU")
        for peer, speed in [("opencv-cpu", 4), ("opencv-bands", 2), ("copy", 1)]
    ]
    stream = [row("f32 8 GiB", "pinned", 0.7), row("f32 8 GiB", "unsliced", 6)]
    words = [
        [text.text for text in panel.findall("{*}text") if text.get("text-anchor") != "middle"]
        for panel in panels(tmp_path, stream, gemm, blur, sparse)
    ]
    assert words == [
        ["A <GPU> & co", "Sparse multiply", "f32 stencil, 8 vectors", "1.25x cuSPARSE"]
        + ["Dense multiply", "f32 64", "0.50x CLBlast", "f32 8 (tensor cores)", "3.00x cuBLAS"]
        + ["Streaming", "f32 8 GiB", "0.70x the bus alone"],
        ["CPU", "Blur", "f32 sigma 2", "2.00x OpenCV"],
    ]


def test_bars_run_from_1x_to_their_speed_on_a_logarithmic_axis(tmp_path):
    (panel,) = panels(tmp_path, [row("lost", "npp", 0.25), row("won", "npp", 4)])
    ticks = {text.text: float(text.get("x")) for text in panel.findall("{*}text[@text-anchor='middle']")}
    lost, won = panel.findall("{*}rect")
    ends = [(float(bar.get("x")), float(bar.get("x")) + float(bar.get("width"))) for bar in (lost, won)]
    assert ends == [(ticks["1/4"], ticks["1x"]), (ticks["1x"], ticks["4x"])]
    assert lost.get("width") == won.get("width") and lost.get("fill") != won.get("fill")


@pytest.mark.parametrize(
    "rows", [[], [row("f32 64", "copy", 2)], [row("f32 64", "cublas", 0)], [{"case": "f32 64"}], None]
)
def test_a_file_with_nothing_to_draw_is_refused_by_name(tmp_path, rows):
    result = draw(tmp_path, [row("f32 64", "cublas", 2)], rows)
    assert result.returncode == 1 and result.stderr.startswith("1.json ")
    assert not (tmp_path / "chart.svg").exists()
