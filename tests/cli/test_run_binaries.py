"""A binary with its source, with its signature, or with neither."""

import numpy as np
import pytest
import scipy.sparse
from run_support import Runner, compiled, floats, rng

COUNT = 6000
# Windows are copied, since host memory in place would hide one that is too narrow.
CUT = "--binary --device 0 --transfer copy --max-alloc 8KiB"
ID = "const int i = get_global_id(0);"
VECTORS = "global const float* a, global float* o"
SOURCE = f"""
kernel void bounded({VECTORS}, uint n) {{ size_t i = get_global_id(0); if (i < n) o[i] = 2 * a[i]; }}
kernel void inner({VECTORS}, int n) {{ {ID} if (i > 0 && i < n - 1) o[i] = a[i - 1] - a[i + 1]; }}
kernel void clamped({VECTORS}, int n) {{
  {ID} float most = a[i];
  for (int k = -3; k <= 3; ++k) most = fmax(most, a[clamp(i + k, 0, n - 1)]);
  o[i] = most;
}}
kernel void recent({VECTORS}) {{
  {ID} int count = 0;
  for (uint k = 0; k < 5; ++k) if (i >= k) count += a[i - k] > 0;
  o[i] = count;
}}
kernel void task({VECTORS}, int n) {{ for (int i = 0; i < n; ++i) o[i] = 2 * a[i]; }}
kernel void firsts({VECTORS}) {{ if (get_local_id(0) == 0) o[get_group_id(0)] = a[get_global_id(0) + 1]; }}
kernel void image({VECTORS}, int w, int h) {{
  const int x = get_global_id(0), y = get_global_id(1);
  o[y * w + x] = a[max(y - 1, 0) * w + x] - a[min(y + 1, h - 1) * w + min(x + 1, w - 1)];
}}
kernel void product(global const float* a, global const float* b, global float* o, int n, int length) {{
  const int x = get_global_id(0), y = get_global_id(1);
  for (int k = 0; k < length; ++k) o[y * n + x] += a[y * length + k] * b[k * n + x];
}}
kernel void csr(global const int* ptr, global const int* col, global const float* val, {VECTORS}) {{
  {ID} for (int k = ptr[i]; k < ptr[i + 1]; ++k) o[i] += val[k] * a[col[k]];
}}
kernel void numbered({VECTORS}) {{
  {ID}
  o[i] = a[i] * i;
}}
kernel void rare({VECTORS}) {{ {ID} o[i] = i == 3333 ? 0 : a[i]; }}
kernel void pairs({VECTORS}) {{ {ID} o[i] = a[i] * a[i + 1]; }}
kernel void jumps({VECTORS}) {{ {ID} int k = 0; again: o[i] += a[i]; if (++k < 2) goto again; }}
kernel void stores({VECTORS}, int n) {{ float sum = 0; for (int i = 0; i < n; ++i) sum += a[i]; *o = sum; }}
kernel void peak({VECTORS}, int n) {{ *o = 0; for (int i = 0; i < n; ++i) *o = fmax(*o, a[i]); }}
kernel void copy({VECTORS}, int w) {{ {ID} int at = get_global_id(1) * w + i; o[at] = a[at]; }}
kernel void adds({VECTORS}, int n) {{ float sum = 0; for (int i = 0; i < n; ++i) sum += a[i]; *o += sum; }}
kernel void noisy({VECTORS}, int n) {{ {ID} o[i] = n * a[i]; if (i == 0) printf("started\\n"); }}
typedef struct {{ char tag; double weight; }} Item;
kernel void weights(global const Item* a, global double* o) {{ {ID} o[i] = a[i].tag * a[i].weight; }}
"""
ARRAYS = "--in a=a.npy --out o=o.npy"
WINDOWS = f"--global {COUNT} --in 'a[x]=a.npy' --out 'o[x]=o.npy'"


@pytest.fixture(scope="module")
def binary():
    return compiled(SOURCE)


@pytest.fixture
def run(clfit, tmp_path, binary):
    (tmp_path / "k.cl").write_bytes(binary)
    (tmp_path / "s.cl").write_text(SOURCE)
    return Runner(clfit, tmp_path)


def line_of(text):
    return f"s.cl:{SOURCE[: SOURCE.index(text)].count(chr(10)) + 1}"


def widest(a):
    return np.lib.stride_tricks.sliding_window_view(np.pad(a, 3, mode="edge"), 7).max(axis=1)


@pytest.mark.parametrize(
    ("kernel", "line", "expected"),
    [
        ("bounded", f"--global 6144 --shape o={COUNT} --set n={COUNT}", lambda a: 2 * a),
        ("bounded", f"--global {COUNT} --set n=4000", lambda a: np.pad(2 * a[:4000], (0, 2000))),
        ("inner", f"--global {COUNT} --set n={COUNT}", lambda a: np.pad(a[:-2] - a[2:], 1)),
        ("clamped", f"--global {COUNT} --set n={COUNT}", widest),
        ("recent", f"--global {COUNT}", lambda a: np.convolve(a > 0, np.ones(5))[:COUNT]),
        ("task", f"--global 1 --shape o={COUNT} --set n={COUNT}", lambda a: 2 * a),
        ("firsts", f"--global {COUNT} --local 16 --shape o=375", lambda a: a[1::16]),
    ],
)
def test_a_source_spares_the_windows(run, kernel, line, expected):
    a = floats(COUNT)
    result = run(None, f"{CUT} --source s.cl --kernel {kernel} {ARRAYS} {line}", a=a)
    assert run.slices > 2 and "warning" not in result.stderr
    assert np.array_equal(run.load(), expected(a))


def test_rows_with_halos_columns_and_offset_tables_are_inferred(run):
    a, b = floats(96, 64), floats(64, 48)
    run(None, f"{CUT} --source s.cl --kernel image --global 64,96 {ARRAYS} --set w=64 --set h=96", a=a)
    padded = np.pad(a, 1, mode="edge")
    assert run.slices > 2 and np.array_equal(run.load(), padded[:-2, 1:-1] - padded[2:, 2:])

    line = f"{CUT} --source s.cl --kernel product --global 48,96 {ARRAYS} --in b=b.npy"
    run(None, f"{line} --set n=48 --set length=64", b=b)
    assert np.allclose(run.load(), a @ b, atol=1e-4)

    matrix = scipy.sparse.random(3000, 500, 0.01, "csr", np.float32, 1)
    tables = "--in ptr=ptr.npy --in col=col.npy --in val=val.npy"
    line = f"{CUT} --source s.cl --kernel csr --global 3000 {ARRAYS} {tables}"
    run(None, line, a=b.ravel()[:500], ptr=matrix.indptr, col=matrix.indices, val=matrix.data)
    assert np.allclose(run.load(), matrix @ b.ravel()[:500], atol=1e-4)
    (run.folder / "o.npy").unlink()
    run.refuses("does-not-fit", ['into "a"', line_of("a[col[k]]")], None, line, a=b.ravel())


def test_what_cannot_be_cut_runs_whole_or_is_refused_with_its_line(run):
    a = floats(COUNT)
    line = f"--source s.cl --kernel numbered --global {COUNT} {ARRAYS}"
    run.refuses("does-not-fit", [line_of("o[i] = a[i] * i")], None, f"{CUT} {line}", a=a)
    # No trial would meet the one id that this kernel treats otherwise.
    run.refuses("does-not-fit", [line_of("void rare")], None, f"{CUT} --source s.cl --kernel rare {WINDOWS}")
    run(None, f"--binary --device 0 --source s.cl --kernel numbered --global 5000 --offset 1000 {ARRAYS}")
    assert np.array_equal(run.load()[1000:], (a * np.arange(COUNT, dtype=np.float32))[1000:])


def test_a_window_that_the_source_shows_too_narrow_is_widened(run):
    a = floats(COUNT + 1)
    run.warns("window-too-narrow", ["a[x]"], None, f"{CUT} --source s.cl --kernel pairs {WINDOWS}", a=a)
    assert np.array_equal(run.load(), a[:-1] * a[1:])


def test_declared_windows_serve_where_there_is_no_proof(run):
    a = floats(COUNT)
    line = f"{CUT} --source s.cl --kernel jumps"
    run.refuses("does-not-fit", ["goto"], None, f"{line} --global {COUNT} {ARRAYS} --shape o={COUNT}", a=a)
    run(None, f"{line} {WINDOWS}")
    assert np.array_equal(run.load(), 2 * a)


@pytest.mark.parametrize("make", [floats, lambda count: np.zeros(count, np.float32)])
def test_the_trial_finds_a_wrong_cut_whatever_the_data(run, make):
    run.refuses("cut-changes-result", ['"o"'], None, f"{CUT} --kernel numbered {WINDOWS}", a=make(COUNT + 1))
    run.refuses("window-too-narrow", ['"a"'], None, f"{CUT} --kernel pairs {WINDOWS}")
    run.refuses(
        "cut-changes-result", ["count(x,4000)"], None, f"{CUT} --kernel bounded {WINDOWS} --set n=4000"
    )
    sums = f"--task --global {COUNT} --in 'a[x]=a.npy' --out o=o.npy --shape o=1 --set 'n=count(x)'"
    run.refuses("cut-changes-result", ["add to"], None, f"{CUT} --kernel stores {sums}")
    run.refuses("cut-changes-result", ["add to"], None, f"{CUT} --kernel peak {sums}")
    run.refuses("does-not-fit", ["no room"], None, f"{CUT} --kernel stores {sums} --local 2000")
    one_group_fits = f"{CUT} --kernel numbered {WINDOWS} --local 2000"
    run.refuses("does-not-fit", ["no room", "--source"], None, one_group_fits)
    run(None, f"{CUT} --kernel adds {sums}")
    assert run.slices > 2 and np.allclose(run.load(), run.load("a")[:COUNT].sum(), atol=1e-3)


def test_the_trial_survives_a_kernel_that_copies_from_margin_to_margin(run):
    line = (
        "--kernel copy --global 20000,4 --local 100,4 --in 'a[y,x]=a.npy' --out 'o[y,x]=o.npy' --set w=20000"
    )
    run.refuses("window-too-narrow", ['"o"'], None, f"{CUT} {line}", a=floats(4, 20000))


def test_a_verdict_is_kept_until_a_value_changes(run, tmp_path):
    def trial_launches(n):
        cache = {"CLFIT_CACHE_DIR": str(tmp_path / "cache")}
        result = run(None, f"{CUT} --kernel noisy {WINDOWS} --set n={n}", env=cache, a=floats(COUNT))
        return result.stdout.count("started") - run.slices

    assert [trial_launches(n) for n in (2, 2, 3)] == [8, 0, 8]


def test_a_job_that_fits_is_not_cut_if_its_trial_fails(run):
    a = floats(COUNT)
    line = f"--binary --device 0 --resume --kernel numbered {WINDOWS}"
    run.warns("cut-changes-result", [], None, line, a=a)
    assert np.array_equal(run.load(), a * np.arange(COUNT, dtype=np.float32))


@pytest.mark.parametrize("ending", [";", " { /* The logic is secret. */ }"])
def test_a_signature_gives_layouts_and_proves_nothing(run, tmp_path, ending):
    items = np.zeros(COUNT, [("weight", "f8"), ("tag", "i1")])
    items["weight"], items["tag"] = rng.random(COUNT), rng.integers(-9, 9, COUNT)
    line = f"{CUT} --kernel weights {WINDOWS}"
    run.refuses("layout-unchecked", ["--source"], None, line, a=items)
    (tmp_path / "s.cl").write_text(
        "typedef struct { char tag; REAL weight; } Item;\n"
        f"kernel void weights(global const Item* a, global REAL* o){ending}\n"
        f"kernel void numbered({VECTORS}){ending}"
    )
    source = "--source s.cl -D REAL=double"
    run.refuses(
        "cut-changes-result", [], None, f"{CUT} {source} --kernel numbered {WINDOWS}", a=floats(COUNT)
    )
    bare = f"{CUT} {source} --kernel numbered --global {COUNT} {ARRAYS} --shape o={COUNT}"
    run.refuses("does-not-fit", ["only a signature"], None, bare)
    run(None, f"{line} {source}", a=items)
    assert np.array_equal(run.load(), items["tag"] * items["weight"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"kernel void other({VECTORS});", "only other"),
        (f"kernel void pairs({VECTORS}, int n);", "3 parameters"),
        ("kernel void pairs(global const int* a, global float* o);", "global const int* a"),
        ("kernel void pairs(global const float* o, global float* a);", "argument 0"),
        (
            f"__attribute__((reqd_work_group_size(8, 1, 1))) kernel void pairs({VECTORS}) {{ *o = 1; }}",
            "{8, 1, 1}",
        ),
    ],
)
def test_the_source_of_another_kernel_is_refused(run, tmp_path, text, words):
    (tmp_path / "s.cl").write_text(text)
    run.refuses(
        "source-mismatch", [words], None, f"{CUT} --source s.cl --kernel pairs {WINDOWS}", a=floats(9)
    )


VENDORS = """#include <clc.h>
#include "ihc_apint.h"
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel float4 lanes[2] __attribute__((depth(8)));
pipe int queue __attribute__((xcl_reqd_pipe_depth(32)));
float library(float swap_int); enum channel { red }; void paint(enum channel which);
__attribute__((max_global_work_dim(0), autorun)) kernel void relay() {
  bool is_valid;
  int channel = 1;
  write_channel_intel(lanes[0], read_channel_nb_intel(lanes[channel], &is_valid));
  read_pipe_block(queue, &channel);
  mem_fence(CLK_CHANNEL_MEM_FENCE);
}
kernel __attribute__((num_simd_work_items(1), xcl_dataflow))
void task(global const float* restrict a, global __attribute__((buffer_location("HBM0"))) float* o, int n) {
  #pragma ivdep array(o)
  #pragma ii 1
  __attribute__((xcl_pipeline_loop(1))) __attribute__((opencl_unroll_hint(2)))
  main: for (int i = 0; i < n; ++i) o[i] = VALUE;
}"""


def test_vendors_dialects_are_read_and_prove_no_more_than_they_show(run, tmp_path):
    (tmp_path / "s.cl").write_text(VENDORS)
    a = floats(COUNT)
    line = f"{CUT} --source s.cl --kernel task --global 1 {ARRAYS} --shape o={COUNT} --set n={COUNT}"
    for value, words in [
        ("read_channel_intel(lanes[0]).x", "read_channel_intel (s.cl:19)"),
        ("library(a[i])", "calls library"),
        ("a[(uint9_t)i]", "arbitrary width"),
        ("a[(ap_uint<9>)i]", "arbitrary width"),
        ("a[i] @", "s.cl:19"),
    ]:
        run.refuses("does-not-fit", [words], None, f"{line} -D 'VALUE={value}'", a=a)
    run(None, f"{line} -D 'VALUE=2*a[i]'")
    assert run.slices > 2 and np.array_equal(run.load(), 2 * a)
