"""What clfit run refuses before a launch, and what --verify finds."""

import numpy as np
import pytest
from run_support import TINY, Runner, compiled, floats, rng

# One program, so that it is compiled once.
SOURCE = """
#define X get_global_id(0)
#define ARRAYS global const float* a, global float* o
typedef struct { float mass; int id; } Body;
typedef struct { global float* data; } Holder;
kernel void copy(ARRAYS) { o[X] = a[X]; }
kernel void scale(ARRAYS, uchar by) { o[X] = a[X] * by; }
kernel void grid(ARRAYS) { o[X] = a[get_global_id(1)]; }
kernel void tiled(ARRAYS, local float* tile) {
  tile[get_local_id(0)] = a[X]; barrier(CLK_LOCAL_MEM_FENCE); o[X] = tile[0]; }
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void fixed(ARRAYS) { o[X] = a[X]; }
kernel void by_int(global uchar* o) { int i = X; o[i] = 1; }
kernel void by_size(global uchar* o) { o[X] = 1; }
kernel void in_place(global float* o) { o[X] += o[X + 1]; }
kernel void bodies(global Body* o) { o[X].mass = o[X].id; }
kernel void holders(global Holder* o) { o[X].data = 0; }
kernel void vectors(global const float3* a, global float* o) { o[X] = a[X].x; }
kernel void follow(ARRAYS, global const int* ptr) { o[X] = a[ptr[X]]; }
kernel void rows(ARRAYS, int w) { int i = get_global_id(1) * w + X; o[i] = a[i]; }
kernel void by_group(ARRAYS) { o[X] = a[(get_group_id(0) + 1) * get_local_size(0) % get_global_size(0)]; }
kernel void bounded(ARRAYS, int n) { for (int i = X; i < n; i += get_global_size(0)) o[i] = a[i]; }
kernel void quarter(ARRAYS) { o[X] = a[X / 8]; }
kernel void by_row(global uchar* o, int w) { global uchar* row = o + (int)get_global_id(1) * w; row[X] = 1; }
kernel void doubled(global float* o) { o[X] *= 2; }
kernel void shifted(global float* o, int to) { o[(int)X + to] = 1; }
kernel void picture(read_only image2d_t a, sampler_t s) {}
"""
ARRAYS = "--in a[x]=a.npy --out o[x]=o.npy"
BODIES = "--kernel bodies --global 9 --out o[x]=o.npy"
SHIFTED = "--kernel shifted --global 9000 --in o=a.npy --out o=o.npy"
HUGE = "--global 3000000000 --out o[x]=o.npy"


@pytest.fixture
def run(clfit, tmp_path):
    return Runner(clfit, tmp_path)


@pytest.mark.parametrize(
    "finding, mentions, line",
    [
        ("kernel-not-found", ["copy, scale"], f"--global 9 {ARRAYS}"),
        ("arg-count-mismatch", ["[x]=FILE", "whole array"], "--kernel copy --global 9"),
        ("arg-count-mismatch", ['"by"', "--set by="], f"--kernel scale --global 9 {ARRAYS}"),
        ("arg-count-mismatch", ['"n"', "global float* o"], f"--kernel copy --global 9 {ARRAYS} --set n=1"),
        ("arg-out-of-range", ['"by"', "300", "255"], f"--kernel scale --global 9 {ARRAYS} --set by=300"),
        ("arg-out-of-range", ["1.5"], f"--kernel scale --global 9 {ARRAYS} --set by=1.5"),
        (
            "arg-type-mismatch",
            ['"a"', "double", "at wide.npy"],
            "--kernel copy --global 9 --in a[x]=wide.npy --out o[x]=o.npy",
        ),
        ("arg-address-space", ['"a"'], "--kernel copy --global 9 --set a=1 --out o[x]=o.npy"),
        ("output-not-written", ['"a"'], "--kernel copy --global 9 --out a[x]=o.npy --in o[x]=a.npy"),
        (
            "work-dim-mismatch",
            ["get_global_id(1)"],
            "--kernel grid --global 9 --in a[y]=a.npy --out o[x]=o.npy",
        ),
        ("work-group-too-large", ["1048576"], f"--kernel copy --global 1048576 --local 1048576 {ARRAYS}"),
        ("local-size-required", ["local memory"], f"--kernel tiled --global 64 {ARRAYS} --scratch tile=256"),
        ("local-size-required", ["group ids"], "--kernel copy --global 64 --in a[gx]=a.npy --out o[x]=o.npy"),
        (
            "local-size-not-dividing",
            ["100", "64"],
            f"--kernel tiled --global 100 --local 64 {ARRAYS} --scratch tile=256",
        ),
        ("local-size-not-dividing", ["100", "64"], f"--kernel fixed --global 100 {ARRAYS}"),
        (
            "local-memory-overflow",
            ['"tile"'],
            f"--kernel tiled --global 64 --local 8 {ARRAYS} --scratch tile=1GiB",
        ),
        (
            "buffer-overrun",
            ['"tile"', "k.cl:10"],
            f"--kernel tiled --global 64 --local 64 {ARRAYS} --scratch tile=64",
        ),
        ("buffer-overrun", ['"o"', "work-item (8)"], f"--kernel copy --global 9 {ARRAYS} --shape o=8"),
        ("buffer-overrun", ["writes"], "--kernel doubled --global 9999 --in o[x]=a.npy --out o[x]=o.npy"),
        (
            "buffer-overrun",
            ["writes"],
            f"--kernel doubled --global 9999 --in o[x]=a.npy --out o[x]=o.npy --rebase {TINY}",
        ),
        ("buffer-overrun", ["writes bytes 36000 to"], f"{SHIFTED} --set to=1"),
        ("buffer-overrun", ["writes bytes -4 to"], f"{SHIFTED} --set to=-1"),
        ("buffer-overrun", ['"a"', "reads", "work-item (9000)"], f"--kernel copy --global 9001 {ARRAYS}"),
        ("buffer-overrun", ['"a"', "reads"], f"--kernel copy --global 900000 {ARRAYS}"),
        ("index-overflow", ['"o"', "3000000000", "--rebase"], f"--kernel by_int {HUGE}"),
        ("layout-mismatch", ['"id"', "missing"], f"{BODIES} --in o[x]=nameless.npy"),
        ("layout-mismatch", ['"mass"', "double"], f"{BODIES} --in o[x]=heavy.npy"),
        ("pointer-in-struct", ["data"], "--kernel holders --global 9 --out o[x]=o.npy"),
        (
            "shape-mismatch",
            ["float3", "4"],
            "--kernel vectors --global 8 --in a[x]=triples.npy --out o[x]=o.npy",
        ),
        ("shape-mismatch", ["--shape o="], "--kernel copy --global 9 --in a[x]=a.npy --out o[x+1]=o.npy"),
        ("bad-window", ['"i"'], "--kernel copy --global 9 --in a[i]=a.npy --out o[x]=o.npy"),
        ("bad-window", ["brackets"], "--kernel copy --global 9 --in a[x=a.npy --out o[x]=o.npy"),
        ("shape-mismatch", ["9001"], "--kernel doubled --global 9 --in o=a.npy --out o=o.npy --shape o=9001"),
        ("bad-window", ["multiplies"], "--kernel copy --global 9 --in a[x*x]=a.npy --out o[x]=o.npy"),
        ("bad-window", ["periodic"], "--kernel copy --global 9 --in a[x%4]=a.npy --out o[x]=o.npy"),
        ("bad-window", ["uses y"], "--kernel copy --global 9 --in a[y]=a.npy --out o[x]=o.npy"),
        ("bad-window", ["2 subscripts"], "--kernel copy --global 9 --in a[x,:]=a.npy --out o[x]=o.npy"),
        (
            "bad-window",
            ["99999"],
            "--kernel follow --global 2 --in a[ptr[x]:ptr[x+1]]=a.npy --in ptr=ptr.npy --out o[x]=o.npy",
        ),
        ("bad-window", ["-1", "wrap"], "--kernel copy --global 9 --in a[x:-1]=a.npy --out o[x]=o.npy"),
        ("arg-type-mismatch", ['"a"', "image"], "--kernel picture --global 9"),
        ("index-overflow", ["wraps"], "--kernel by_row --global 60000,60000 --set w=60000 --out o[y]=o.npy"),
        ("usage", ["--rebase"], f"--kernel scale --global 9 {ARRAYS} --set by=count(x)"),
        ("usage", ["-9"], f"--kernel copy --global -9 {ARRAYS}"),
        ("usage", ["local size has 2"], f"--kernel copy --global 9 --local 3,3 {ARRAYS}"),
    ],
)
def test_a_mistake_is_named(run, finding, mentions, line):
    arrays = {
        "a": floats(9000),
        "short": floats(1125),
        "wide": np.zeros(9),
        "triples": floats(8, 3),
        "ptr": np.array([0, 5, 99999], np.int32),
        "nameless": np.zeros(9, [("mass", "f4"), ("number", "i4")]),
        "heavy": np.zeros(9, [("mass", "f8"), ("id", "i4")]),
    }
    run.refuses(finding, mentions, SOURCE, line, **arrays)


@pytest.mark.parametrize(
    "mentions, line, expected",
    [
        (
            ['"a"', "--shape a=9000", "k.cl:6"],
            f"--kernel copy --global 9000 {ARRAYS} --shape a=100,90 {TINY}",
            lambda a: a,
        ),
        (
            ['"a"', "to count rows"],
            "--kernel rows --global 90,100 --set w=90 --in a[y]=a.npy --out o[y]=o.npy",
            lambda a: a,
        ),
        (
            ["reads"],
            f"--kernel by_group --global 9000 --local 8 {ARRAYS} {TINY}",
            lambda a: np.roll(a[::8], -1).repeat(8),
        ),
    ],
)
def test_a_narrow_window_gives_a_warning_and_the_right_result(run, mentions, line, expected):
    a = floats(9000)
    run.warns("window-too-narrow", mentions, SOURCE, line, a=a)
    assert np.array_equal(run.load().ravel(), expected(a))


@pytest.mark.parametrize(
    "line, repeats",
    [
        ("--kernel copy --in a[x]=a.npy --out o[x:x+2]=o.npy --shape o=9000", 1),
        ("--kernel copy --in a=a.npy --out o[x]=o.npy", 1),
        (f"--kernel bounded --set n=9000 --rebase {ARRAYS}", 1),
        ("--kernel quarter --rebase --in a=a.npy --out o[x]=o.npy", 8),
    ],
)
def test_source_runs_right_where_its_declarations_would_not(run, line, repeats):
    a = floats(9000 // repeats)
    run(SOURCE, f"--global 9000 {line} {TINY}", a=a)
    assert np.array_equal(run.load(), a.repeat(repeats)) and run.slices > 1


def test_a_halo_in_place_is_a_warning_for_source(run):
    line = "--kernel in_place --global 9 --in o[x:x+2]=a.npy --out o[x]=o.npy"
    run.warns("halo-in-place", ["o[x:x+2]"], SOURCE, line, a=floats(10))


def test_a_long_array_needs_wide_indices_or_rebasing(run):
    assert run(SOURCE, f"--kernel by_size {HUGE} --plan").stderr == ""
    result = run(SOURCE, f"--kernel by_int {HUGE} --plan --rebase")
    assert result.stderr == "" and "slice 2: x " in result.stdout


@pytest.fixture(scope="module")
def binary():
    return compiled("""
      #define X get_global_id(0)
      kernel void doubled(global float* o) { o[X] *= 2; }
      kernel void ahead(global const float* a, global float* o, int read, int write) {
        o[X + write] = a[X + read]; }
      kernel void least(global const int* a, global int* o) { o[X] = min(a[X], a[X + 1]); }""")


AHEAD = "--kernel ahead --global 8999"
IN_STEP = f"{AHEAD} --set read=0 --set write=0"


@pytest.mark.parametrize(
    "finding, mentions, line, status",
    [
        ("overlapping-writes", ["o[x:x+2]"], f"{IN_STEP} --in a[x]=a.npy --out o[x:x+2]=o.npy {TINY}", 2),
        (
            "does-not-fit",
            ['"a"', "36000", "--max-alloc"],
            f"{IN_STEP} --in a=a.npy --out o[x]=o.npy {TINY}",
            2,
        ),
        (
            "halo-in-place",
            ["o[x:x+2]"],
            "--kernel doubled --global 9 --in o[x:x+2]=a.npy --out o[x]=o.npy",
            2,
        ),
        ("bad-window", ["o[x+1]"], "--kernel doubled --global 9 --in o[x]=a.npy --out o[x+1]=o.npy", 2),
        ("window-too-narrow", ["reads", '"a"'], f"{AHEAD} --set read=1 --set write=0 {ARRAYS} --verify", 3),
        ("window-too-narrow", ["writes", '"o"'], f"{AHEAD} --set read=0 --set write=1 {ARRAYS} --verify", 3),
        (
            "window-too-narrow",
            ["reads", '"a"'],
            "--kernel least --global 8999 --in a[x]=ints.npy --out o[x]=o.npy --verify",
            3,
        ),
    ],
)
def test_a_binary_is_held_to_its_windows(run, tmp_path, binary, finding, mentions, line, status):
    (tmp_path / "k.cl").write_bytes(binary)
    arrays = {"a": floats(9000), "ints": rng.integers(1, 99, 9000, dtype=np.int32)}
    run.refuses(finding, mentions, None, f"--binary --device 0 --shape o=9000 {line}", status, **arrays)


def test_a_binary_given_as_source_is_told_apart(run, tmp_path):
    (tmp_path / "k.cl").write_bytes(b"\x7fELF" + bytes(9) + b"\n#\x80\x01")
    run.refuses("build-error", ["--binary"], None, "--global 1")


def test_a_build_error_points_at_the_users_line(run, tmp_path):
    (tmp_path / "part.h").write_text("\n\nint twice(int v) { return 2 * w; }\n")
    run.refuses("build-error", ["part.h:3"], '#include "part.h"\nkernel void k() {}', "--global 1")


STRAYS = """
#ifndef X
#define X get_global_id(0)
#endif
#define KERNEL(name, T) kernel void name(global const T* a, global const T* b, global T* o)
KERNEL(sum, float) { o[X] = a[X] + b[min(X + 1, 8999UL)]; }
KERNEL(largest, float) { o[X] = fmax(a[X] + b[X], a[max(X, 1UL) - 1]); }
KERNEL(least, int) { o[X] = min(a[X], b[min(X + 1, 8999UL)]); }
KERNEL(reverse, float) { o[X] = a[X] + b[8999 - X]; }
KERNEL(scatter, float) { o[8999 - X] = a[X] + b[X]; }
KERNEL(beyond, float) { o[X] = a[X + 1] + b[X]; }
KERNEL(ragged, int) { for (int i = a[X]; i < a[X + 1]; ++i) o[X] += b[i]; }
"""
STRAY_LINE = "--global 9000 --in a[x]=a.npy --in b[x]=b.npy --out o[x]=o.npy --verify"


# An index that passes through a float cannot be followed in the source, so only a guard can show these.
@pytest.mark.parametrize("limits", [TINY, "-D 'X=(size_t)(float)get_global_id(0)'"])
@pytest.mark.parametrize(
    "kernel, mentions",
    [
        ("sum", ["reads", '"b"', "b[x]"]),
        ("largest", ["reads", '"a"']),
        ("least", ["reads", '"b"']),
        ("reverse", ["reads", '"b"']),
        ("scatter", ["writes", '"o"']),
    ],
)
def test_verify_names_the_narrow_window(run, kernel, mentions, limits):
    a, b = rng.integers(1, 99, (2, 9000)).astype(np.int32 if kernel == "least" else np.float32)
    run.refuses(
        "window-too-narrow", mentions, STRAYS, f"--kernel {kernel} {STRAY_LINE} {limits}", 3, a=a, b=b
    )


def test_a_switch_that_guards_an_access_is_followed_rightly(run):
    source = """kernel void k(global const float* a, global float* o, uint all_ones) {
      int i = 90000, j = 90000;
      switch (all_ones) { case -1: i = 0; }
      switch (all_ones & 1) { case 0: { break; case 1: j = 0; } }
      o[get_global_id(0)] = a[i] + a[j];
    }"""
    line = "--global 9 --in a=a.npy --out o[x]=o.npy --set all_ones=4294967295 --plan"
    assert "buffer-overrun" not in run(source, line, a=floats(9)).stderr


def test_verify_tells_the_end_of_the_array_from_the_end_of_the_window(run):
    line = f"--kernel beyond {STRAY_LINE.replace('a[x]', 'a[x+1]')}"
    run.refuses("buffer-overrun", ['"a"', "36000 bytes"], STRAYS, line, 3, a=floats(9000), b=floats(9000))
    a, b = floats(9001), floats(9000)
    run(STRAYS, line, a=a, b=b)
    assert np.array_equal(run.load(), a[1:] + b)


def test_verify_finds_a_rebased_table_that_lacks_its_last_entry(run):
    windows = "--in a[x]=a.npy --in b[a[x]:a[x+1]]=b.npy --out o[x]=o.npy"
    line = f"--kernel ragged --global 900 {windows} --rebase --verify -D 'X=(size_t)(float)get_global_id(0)'"
    a, b = 3 * np.arange(901, dtype=np.int32), np.ones(2700, np.int32)
    run.refuses("window-too-narrow", ['"a"'], STRAYS, line, 3, a=a, b=b)


def test_verify_cuts_a_ragged_job_that_fits(run):
    source = """kernel void k(global int* ptr, global int* col, global float* v, global float* o) {
      int x = get_global_id(0); for (int i = ptr[x]; i < ptr[x + 1]; ++i) o[x] += v[col[i]]; }"""
    line = "--global 2000 --in ptr[x:x+2]=p.npy --in col[ptr[x]:ptr[x+1]]=c.npy --out o[x]=o.npy --verify"
    ptr, v = np.arange(2001, dtype=np.int32), floats(2000)
    col = np.minimum(ptr[:-1] + 20, 1999)
    run.refuses("window-too-narrow", ['"v"'], source, f"{line} --in v[x:x+2]=v.npy", 3, p=ptr, c=col, v=v)
    run(source, f"{line} --in v[x:x+21]=v.npy")
    assert np.array_equal(run.load(), v[col]) and run.slices == 5


def test_verify_does_not_blame_a_window_for_atomics(run):
    source = """kernel void k(global const int* a, global int* o, global int* count) {
      o[atomic_inc(count)] = a[get_global_id(0)]; }"""
    a = np.arange(200000, dtype=np.int32)
    line = "--global 200000 --local 8 --in a[x]=a.npy --out o=o.npy --shape o=200000"
    run(source, f"{line} --out count=c.npy --shape count=1 --verify", a=a)
    assert np.array_equal(np.sort(run.load()), a)


@pytest.mark.parametrize("mode", [[], ["--binary"]])
def test_a_missing_program_is_reported_as_any_missing_file(clfit, tmp_path, mode):
    result = clfit("run", tmp_path / "absent.cl", "--global", "1", *mode, status=2)
    assert "error[file-not-found]" in result.stderr and "absent.cl" in result.stderr
