"""clfit accel board --source: a kernel's OpenCL C as its unit, and as the judge of its Verilog."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(3)

IDS = """
#include <clc.h>
#include "stride.h"
typedef struct { char tag; float4 gain; } Setting;
kernel void k(global uint* out, global float* sums, constant float* in, Setting setting, short step) {
  local float shared[64];
  const size_t place = get_local_id(1) * get_local_size(0) + get_local_id(0);
  const size_t item = get_global_id(1) * STRIDE + get_global_id(0);
  for (uint d = 0; d < 2; ++d) {
    vstore4((uint4)(get_group_id(d), get_num_groups(d), get_global_size(d), get_global_offset(d) + step),
            2 * item + d, out);
  }
  shared[place] = in[item] * setting.gain.z + (setting.tag + get_work_dim());
  barrier(CLK_LOCAL_MEM_FENCE);
  sums[item] = shared[ITEMS - 1 - place];
}
"""

FAULTS = """
kernel void k(global int* out, global const int* in, long index, int mode) {
  local int shared[4];
  if (get_global_id(0) == 21) {
    if (mode == 0) out[index] = in[0];
    if (mode == 1) ((volatile local int*)shared)[index] = 1;
    while (mode == 2 && ((volatile global const int*)in)[0] == 0) continue;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
"""


@pytest.fixture
def from_source(clfit, run_board, host, tmp_path):
    """Takes the user's way from a source with a kernel k: the table, the board and a host program."""

    def run(source, sizes, arguments, flags=(), **options):
        (tmp_path / "k.cl").write_text(source)
        clfit("accel", "table", "k.cl", *flags, "--units", 4, "-o", "k.json")
        launch = [host, "launch", "program.bin", "k", *sizes.split(), *arguments]
        return run_board(tmp_path / "k.json", ["--source", "k.cl", *flags], *launch, **options)

    return run


def test_each_start_runs_one_group_with_true_ids_and_local_memory(from_source, files, tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "stride.h").write_text("#define STRIDE 40")
    numbers = RANDOM.normal(size=(20, 40)).astype(np.float32)
    setting = np.zeros((), [("tag", "i1"), ("gap", "V15"), ("gain", "f4", 4)])
    setting["tag"], setting["gain"] = 3, [0, 0, 1.7, 0]
    ids, sums = np.full((20, 40, 2, 4), 99, np.uint32), np.full_like(numbers, 99)
    arguments = files.save(out=ids, sums=sums, numbers=numbers, setting=setting, step=np.int16(100))
    result, report = from_source(IDS, "32,12 8,4 5,3", arguments, flags=["-D", "ITEMS=32", "-I", "headers"])

    y, x = np.mgrid[:12, :32]
    ids[3:15, 5:37] = [[0, 4, 32, 105], [0, 3, 12, 103]]
    ids[3:15, 5:37, 0, 0], ids[3:15, 5:37, 1, 0] = x // 8, y // 4
    sums[3:15, 5:37] = (numbers[3:15, 5:37] * np.float32(1.7) + np.float32(5))[y ^ 3, x ^ 7]
    assert (files.load("out") == ids).all() and (files.load("sums") == sums).all()
    assert sum(unit["starts"] for unit in report["units"]) == 12
    assert sum(unit["busy_cycles"] for unit in report["units"]) == 32 * 12
    assert "one cycle for each work-item" in result.stderr


@pytest.mark.parametrize(
    ("index", "mode", "fault", "cause"),
    [
        (2**18, 0, "outside-memory", 'work-item (21, 0, 0) writes byte 1048576 of "out", beyond the end'),
        (-(2**40), 0, "outside-memory", "before its start.\n  at k.cl:5"),
        (2**44, 1, "outside-memory", "crashed the process that ran it"),
        (0, 2, "timeout", "did not end within 1 s"),
    ],
)
def test_a_group_that_goes_wrong_is_a_fault_of_its_unit(from_source, files, index, mode, fault, cause):
    zeros = np.zeros(8, np.int32)
    arguments = files.save(out=zeros, numbers=zeros, index=np.int64(index), mode=np.int32(mode))
    result, report = from_source(FAULTS, "64 8 -", arguments, status=3, timeout_cycles=10_000)
    assert result.stdout == "clEnqueueReadBuffer gave -14\n"
    assert set(report["errors"]) == {f"accel-unit-{fault}", "accel-source-fault"}
    assert 'group (2, 0, 0) of kernel "k"' in result.stderr and cause in result.stderr


def test_the_examples_run_from_source(run_board, units, examples, host):
    _, report = run_board(units, ["--source", examples / "kernels.cl"], host, "built_ins")
    assert report["packets"] == 201


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("kernel void other() {}", "has none of the table's kernels"),
        ("kernel void delay() { int x = y; }", "undeclared identifier 'y'"),
        ("kernel void delay(global uint* a) {}", "has 1 parameter in the source, and 2 in the table"),
        ("kernel void delay(global uint* a, long b) {}", 'a parameter "b" that is not the table\'s'),
        ("kernel void delay(global uint* a, global uint* b) { *b = get_work_dim(); }", "needs work_dim"),
        ("kernel void delay(global uint* a, global uint* b);", "is only a signature"),
        (
            "channel uint c; kernel void delay(global int* a, global int* b) { *b = read_channel_intel(c); }",
            "calls read_channel_intel",
        ),
    ],
)
def test_a_source_that_is_not_the_table_s_is_refused(clfit, units, tmp_path, source, cause):
    (tmp_path / "k.cl").write_text(source)
    assert cause in clfit("accel", "board", units, "--source", "k.cl", "--", "true", status=2).stderr


@pytest.fixture
def compared(on_board, host, files, tmp_path):
    """Runs the Verilog of vector_add on 32 groups of 8, and compares it with a kernel that has this body."""

    def run(body, a, b, kind="int", status=0, out=None):
        parameters = f"global {kind}* a, global {kind}* b, global {kind}* out"
        source = f"kernel void vector_add({parameters}) {{ const size_t i = get_global_id(0); {body} }}"
        (tmp_path / "k.cl").write_text("typedef struct { int n; float x[3]; } Cell;\n" + source)
        arguments = files.save(a=a, b=b, out=np.full_like(a, -1) if out is None else out)
        launch = [host, "launch", "program.bin", "vector_add", "256", "8", "-", *arguments]
        return on_board(*launch, flags=["--source", "k.cl"], status=status)[0].stderr

    return run


def test_verilog_that_agrees_with_its_source_passes_while_the_host_writes(on_board, host, examples):
    result, _ = on_board(host, "threads", flags=["--source", examples / "kernels.cl"])
    assert "comparison: 400 groups gave the same result" in result.stderr


@pytest.mark.parametrize(
    ("body", "difference"),
    [
        (
            "out[i] = a[i] + b[i] + (i == 200 || i == 77);",
            '(9, 0, 0) of kernel "vector_add" is the first that differs: out[77] (argument 2, byte 308) is '
            "1077 from the Verilog and 1078 from the source. In all, 2 numbers differ",
        ),
        (
            "out[i] = a[i] + b[i] + (i == 200); if (i == 42) out[299] = 5;",
            '(5, 0, 0) of kernel "vector_add" is the first that differs: out[299] (argument 2, byte 1196) is '
            "-1, as before the launch, from the Verilog and 5 from the source",
        ),
        ("if (i < 250) atomic_add(out + i, a[i] + b[i] + 1);", "(31, 0, 0)"),
    ],
)
def test_the_first_group_that_differs_is_named(compared, body, difference):
    a = np.arange(300, dtype=np.int32)
    errors = compared(body, a, np.full_like(a, 1000), status=1)
    assert f"error[accel-unit-differs]: packet 0: group {difference}" in errors


def test_an_inexact_function_may_differ_by_rounding_and_no_more(compared):
    # The unit adds integers, so b is its error in units of the last place.
    a = RANDOM.uniform(1, 2, 256).astype(np.float32)
    b = np.full(256, 3, np.int32)
    body = "local float x[8]; float y, *p = &y; *p = sqrt(1 + b[i]); x[i % 8] = y; out[i] = a[i] * x[i % 8];"
    assert "but for the rounding of 256 numbers" in compared(body, a, b, "float")
    b[130] = 300
    assert "group (16, 0, 0)" in compared(body, a, b, "float", status=1)


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = a[i] * (1 + b[i]);",
        "out[i] = a[i]; if (i > 999) b[0] = sqrt(a[0]);",
        "out[i] = i > 999 ? sqrt(a[i]) : as_float(as_int(a[i]));",
        "if (i > 999) out[i] = sqrt(a[i]); else ((global int*)out)[i] = as_int(a[i]);",
    ],
)
def test_exact_arithmetic_and_integers_among_floats_must_keep_the_last_bit(compared, body):
    a, b = RANDOM.uniform(1, 2, 256).astype(np.float32), np.zeros(256, np.int32)
    b[130] = 1
    errors = compared(body, a, b, "float", status=1)
    assert "group (16, 0, 0)" in errors and "1 number differs" in errors


def test_a_small_lane_is_not_allowed_the_error_of_large_ones(compared):
    a, b = RANDOM.uniform(1, 2, (32, 8)).astype(np.float32), np.zeros((32, 8), np.int32)
    a.view(np.int32)[:, 7], b[16, 7] = np.arange(1, 33), 1
    body = "if (i < 32) out[i] = (float8)(a[i].lo / (1 + b[i].s0), a[i].hi);"
    assert "out[16].s7 (argument 2" in compared(body, a, b, "float8", status=1)


def test_a_missing_or_extra_write_is_not_taken_for_rounding(compared):
    a, b, out = np.ones(300, np.float32), np.zeros(300, np.float32), np.zeros(300, np.float32)
    a[255], out[299] = 1e-9, 1
    body = "if (i < 255) out[i] = a[i] / (1 + b[i]); else out[299] += FLT_EPSILON;"
    assert "2 numbers differ" in compared(body, a, b, "float", status=1, out=out)


def test_a_kernel_that_only_moves_floats_must_keep_every_bit(compared):
    a, b = RANDOM.uniform(1, 2, 256).astype(np.float32), np.zeros(256, np.int32)
    b[130] = 1
    assert "out[32].x[1] (argument 2" in compared("if (i < 64) out[i] = a[i];", a, b, "Cell", status=1)


@pytest.mark.parametrize(
    ("body", "status", "finding"),
    [
        ("out[i - i % 8 + 7 - slot] = a[i];", 0, "warning[accel-unit-not-compared]"),
        ("out[i - i % 8 + 7 - slot] = a[i] + (i == 9);", 1, "error[accel-unit-differs]"),
        ("out[i ^ 7] = a[i]; b[i] *= slot;", 1, "error[accel-unit-differs]"),
    ],
)
def test_only_the_places_that_atomics_choose_may_differ(compared, body, status, finding):
    start = "local int n; n = 0; barrier(CLK_LOCAL_MEM_FENCE); const int slot = atomic_inc(&n);"
    a = np.arange(256, dtype=np.int32)
    assert finding in compared(start + body, a, np.zeros_like(a), status=status)
