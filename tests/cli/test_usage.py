"""What a newcomer reads: --help, and the answer to a command line that is wrong."""

import re
import shlex
import subprocess

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("line", "mentions"),
    [
        ("", ["clfit needs a command", "spmv, blur"]),
        ("help", ['no command "help"', "See clfit --help"]),
        ("spvm A.mtx", ['no command "spvm"', "did you mean spmv?"]),
        ("accel tabel", ["did you mean table?", "clfit accel --help"]),
        ("accel table", ["INPUT is required", "clfit accel table --help"]),
        ("-- accel bench", ["clfit needs a command", "spmv, blur"]),
        ("--quiet accel bench", ["clfit has no option --quiet", "after its name"]),
        ("accel pack t.json -o ''", ["--output: the file's name is empty"]),
        ("spmv --memroy 1MB A.mtx", ["no option --memroy", "did you mean --memory?"]),
        ("spmv A.mtx --mem=1MB", ["no option --mem.", "did you mean --memory?"]),
        ("run k.cl --globl 9", ["no option --globl", "did you mean --global?"]),
        ("check --stict -- true", ["did you mean --strict?"]),
        ("spmv A.mtx --frobnicate", ["no option --frobnicate", "fix: see clfit spmv --help"]),
        ("--quiet spmv A.mtx", ["clfit has no option --quiet", "after its name"]),
        ("gemm a.npy b.npy c.npy", ['"c.npy" is one argument too many', "its option"]),
        ("run k.cl --global 640 480", ['"480"', "commas"]),
        ("spmv A.mtx --precision double", ["f32,f64", "clfit spmv --help"]),
        ("spmv A.mtx -x '' -o y.npy", ["-x: the file's name is empty"]),
        ("gemm a.npy b.npy --add '' -o c.npy", ["--add: the file's name is empty"]),
        ("check --like '' -- true", ["--like: the file's name is empty"]),
        ("blur a.npy -o b.npy --sigma 1 --report ''", ["--report: the file's name is empty"]),
        ("check --json f --trace ./f -- true", ["two outputs", "its own file"]),
        ("check -- app", ["./ before"]),
    ],
)
def test_a_mistake_is_named_with_a_way_out(clfit, line, mentions):
    text = clfit(*shlex.split(line), status=2).stderr
    assert all(mention in text for mention in mentions), text


def helps(clfit, *path):
    text = clfit(*path, "--help").stdout
    yield text
    for command in re.findall(r"^  (\w+)", text.partition("Subcommands:")[2], re.MULTILINE):
        yield from helps(clfit, *path, command)


def test_help_shows_what_to_type_and_no_types_of_the_parser(clfit):
    text = "".join(helps(clfit))
    assert "--transfer auto|copy" in text and "--source FILE" in text and "120 if left out" in text
    assert re.findall(r".*(?:\bU?INT\b|\bFLOAT\b|(?<!flags )TEXT|Excludes).*", text) == []


@pytest.mark.parametrize(
    "line", ["spmv a.npy -o y.mtx", "gemm a.npy a.npy -o y.CSV", "run k.cl --global 2 --out o[x]=y.png"]
)
def test_an_array_is_not_written_under_another_format_s_name(clfit, tmp_path, line):
    np.save(tmp_path / "a.npy", np.eye(2, dtype=np.float32))
    (tmp_path / "k.cl").write_text("kernel void k(global int* o) { o[get_global_id(0)] = 1; }")
    assert "written as .npy" in clfit(*line.split(), status=2).stderr
    assert list(tmp_path.glob("y*")) == []


def test_an_image_given_as_an_array_comes_with_a_conversion_that_works(clfit, tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 255\n\x03\x04")
    refusal = clfit("spmv", "a.pgm", "-o", "y.npy", status=2).stderr
    fix = re.search(r"run clfit (\w+) on it with a sigma of (\d+), and name the output (\S+)\.", refusal)
    clfit(fix[1], "a.pgm", "--sigma", fix[2], "-o", fix[3])
    clfit("spmv", "image.npy", "-o", "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [7]


@pytest.mark.parametrize("line", ["explain 54", "accel decode queue.bin"])
def test_a_result_that_cannot_be_printed_is_a_failure(build_dir, tmp_path, line):
    # A queue's header, and one empty slot.
    (tmp_path / "queue.bin").write_bytes(bytes(64) + b"\x01" + bytes(63))
    with open("/dev/full", "wb") as full:
        command = [build_dir / "bin" / "clfit", *line.split()]
        result = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, check=False)
    assert result.returncode == 1 and b"write-failed" in result.stderr
