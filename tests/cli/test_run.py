"""clfit run as a user runs it, judged by NumPy."""

import numpy as np
import pytest
import scipy.ndimage
from run_support import TINY, Runner, compiled, floats, rng
from support.jobs import TWO_DEVICES

SAXPY = """kernel void saxpy(global const float* x, global float* y, float a) {
  size_t i = get_global_id(0); y[i] += a * x[i]; }"""
SMOOTH = """kernel void smooth(global const int* src, global int* dst, int w, int h) {
  int x = get_global_id(0), y = get_global_id(1), sum = 0;
  for (int k = -2; k <= 2; ++k) sum += src[clamp(y + k, 0, h - 1) * w + clamp(x + k / 2, 0, w - 1)];
  dst[y * w + x] = sum; }"""
RAGGED = """kernel void sums(global const int* ptr, global const int* val, global int* o) {
  size_t r = get_global_id(0);
  for (int k = ptr[r]; k < ptr[r + 1]; ++k) o[r] += val[k]; }"""
MATMUL = """kernel void mm(global const int* a, global const int* b, global int* c, int n, int k) {
  int x = get_global_id(0), y = get_global_id(1), sum = 0;
  for (int i = 0; i < k; ++i) sum += a[y * k + i] * b[i * n + x];
  c[y * n + x] = sum; }"""


@pytest.fixture
def run(clfit, tmp_path):
    return Runner(clfit, tmp_path)


def ints(*shape):
    return rng.integers(-99, 99, shape, dtype=np.int32)


@pytest.mark.parametrize(
    "extra", ["", "--transfer copy", "--local 64", "--rebase", "--verify", "--verify --timeout 60"]
)
def test_an_update_of_a_prime_size_stays_within_the_limits(run, faulty, extra):
    x, y = floats(10007), floats(10010)
    line = f"--global 10007 --in x[x]=x.npy --in y[x]=y.npy --out y[x]=o.npy --set a=2 {TINY} {extra}"
    result = run(SAXPY, line, env=faulty(memory=24576, max_alloc=8192), x=x, y=y)
    assert np.array_equal(run.load(), np.concatenate([y[:10007] + 2 * x, y[10007:]]))
    assert np.array_equal(run.load("y"), y)
    assert run.slices > 4 and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "windows",
    [
        "--in src[y-2:y+3]=a.npy --out dst[y]=o.npy",
        "--in src[y-2:y+3,x-1:x+2]=f.npy --out dst[y,x]=o.npy --verify",
        "--in src[(y-2)*w:(y+3)*w]=a.npy --shape src=5917 --out dst[y*w+x]=o.npy --shape dst=5917",
    ],
)
def test_a_halo(run, windows):
    a = ints(97, 61)
    run(SMOOTH, f"--global 61,97 --set w=61 --set h=97 {windows} {TINY}", a=a, f=np.asfortranarray(a))
    taps = np.zeros((5, 3), int)
    taps[range(5), [0, 1, 1, 1, 2]] = 1
    assert np.array_equal(run.load().reshape(97, 61), scipy.ndimage.correlate(a, taps, mode="nearest"))
    assert run.slices > 3


def test_a_window_reads_a_macro_as_the_compiler_does(run):
    source = """kernel void pick(global const int* a, global int* o, int add) {
      size_t i = get_global_id(0); o[i] = a[STEP * i] + add; }"""
    a = ints(8000)
    windows = "--in a[STEP*x]=a.npy --out o[x]=o.npy"
    run(source, f"--global 1000 -D STEP=010 --set add=-0x10 {windows} {TINY} --verify", a=a)
    assert np.array_equal(run.load(), a[::8] - 16)
    assert run.slices > 1


@pytest.mark.parametrize("extra", ["", "--rebase", "--verify", "--rebase --verify"])
def test_ragged_rows_are_cut_by_bytes(run, extra):
    lengths = rng.integers(0, 9, 2000) * (rng.random(2000) < 0.7)
    lengths[700] = 1400
    ptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    val = ints(ptr[-1])
    line = (
        f"--global 2000 --in ptr[x:x+2]=p.npy --in val[ptr[x]:ptr[x+1]]=v.npy --out o[x]=o.npy {TINY} {extra}"
    )
    run(RAGGED, line, p=ptr, v=val)
    assert np.array_equal(run.load(), np.diff(np.concatenate([[0], np.cumsum(val)])[ptr]))
    assert 3 < run.slices < 40


@pytest.mark.parametrize("window, uses_ptr", [("ptr[x]:ptr[x]+n[x]", 1), ("12*x:12*x+n[x]", 0)])
def test_rebasing_leaves_a_table_of_lengths_alone(run, window, uses_ptr):
    source = """kernel void k(global int* ptr, global int* n, global int* val, global int* o, int uses_ptr) {
      int x = get_global_id(0), first = uses_ptr ? ptr[x] : 12 * x;
      for (int i = 0; i < n[x]; ++i) o[x] += val[first + i]; }"""
    lengths, val = rng.integers(3, 13, 600).astype(np.int32), ints(7200)
    windows = f"--in ptr[x]=p.npy --in n[x]=n.npy --in val[{window}]=v.npy --out o[x]=o.npy"
    line = f"--global 600 --local 8 --rebase --set uses_ptr={uses_ptr} {windows} {TINY}"
    run(source, line, p=12 * np.arange(600, dtype=np.int32), n=lengths, v=val)
    assert np.array_equal(run.load(), (val.reshape(600, 12) * (np.arange(12) < lengths[:, None])).sum(axis=1))
    assert run.slices > 3


def test_groups_local_memory_macros_and_includes(run, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "reduce.h").write_text("""
      size_t group(void) { return get_group_id(0); }
      #define REDUCE(T) \\
      kernel void reduce_##T(global const T* data, global T* o, local T* part, constant T* bias) { \\
        size_t l = get_local_id(0), first = 2 * SIDE * group(); \\
        part[l] = data[first + l] + data[first + SIDE + l]; \\
        for (size_t s = SIDE / 2; s > 0; s /= 2) { \\
          barrier(CLK_LOCAL_MEM_FENCE); if (l < s) part[l] += part[l + s]; } \\
        if (l == 0) o[group()] = part[0] + bias[group() / 4] + get_num_groups(0); }""")
    data, bias = ints(100, 128), ints(25)
    line = "--global 6400 --local 64 -D SIDE=64 -I 'my headers' --scratch part=256 --shape o=100"
    windows = "--in bias[gx/4]=b.npy --in data[2*SIDE*gx:2*SIDE*gx+128]=d.npy --out o[gx]=o.npy"
    run('#include "reduce.h"\nREDUCE(int)', f"{line} {windows} {TINY}", d=data.ravel(), b=bias)
    assert np.array_equal(run.load(), data.sum(axis=1) + np.repeat(bias, 4) + 100)
    assert run.slices > 6


def test_three_dimensions_with_an_offset(run):
    source = """kernel void k(global long* o) {
      size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
      o[((z + 1) * 20 + y) * 30 + x] = x + 100 * y + 10000 * z + get_global_size(2) * 1000000; }"""
    run(source, f"--global 27,17,9 --offset 3,2,1 --out o[z+1,y,x]=o.npy --shape o=12,20,30 {TINY}")
    z, y, x = np.mgrid[1:10, 2:19, 3:30]
    expected = np.zeros((12, 20, 30), np.int64)
    expected[2:11, 2:19, 3:30] = x + 100 * y + 10000 * z + 9000000
    assert run.load().dtype == np.int64 and np.array_equal(run.load(), expected)


def test_ids_past_32_bits(run):
    source = "kernel void k(global ulong* o, ulong first) { o[get_global_id(0) - first] = get_global_id(0); }"
    first = 2**32 - 1500
    run(
        source,
        f"--global 3000 --offset {first} --set first={first} --out o[x-first]=o.npy --shape o=3000 {TINY}",
    )
    assert np.array_equal(run.load(), np.arange(first, first + 3000))


@pytest.mark.parametrize("operation, function", [("add", np.add), ("min", np.minimum)])
def test_a_whole_output_is_merged_with_its_input(run, operation, function):
    source = f"""kernel void k(global const int* v, global int* o) {{
      int value = v[get_global_id(0)]; atomic_{operation}(o + (value & 7), value); }}"""
    values, start = ints(9000) + 200, ints(9) + 120
    run(
        source,
        f"--global 9000 --in v[x]=v.npy --in o=s.npy --out o=o.npy --merge o={operation} {TINY}",
        v=values,
        s=start,
    )
    function.at(start, values & 7, values)
    assert np.array_equal(run.load(), start) and run.slices > 4


def test_the_input_of_a_merged_output_is_folded_in_last(run):
    source = "kernel void k(volatile global float* o) { for (int i = 0; i < 64; ++i) *o += 1; }"
    run(source, "--global 1 --in o=s.npy --out o=o.npy --merge o=add", s=np.array([2**24], np.float32))
    assert run.load() == [2**24 + 64]


def test_a_verified_run_stays_on_one_device_and_cannot_resume(run):
    line = "--global 9000 --in x[x]=x.npy --out y[x]=o.npy --set a=1 --verify"
    run.refuses("usage", ["--resume"], SAXPY, f"{line} --resume", x=floats(9000))
    assert "leave --verify out" in run(None, f"{line} --device all", env=TWO_DEVICES).stderr
    assert np.array_equal(run.load(), run.load("x"))


def test_vectors_are_a_last_axis(run):
    source = """kernel void k(global const float4* a, global float3* o, float2 s) {
      o[get_global_id(0)] = a[get_global_id(0)].wzy * s.x + s.y; }"""
    a = ints(1500, 4).astype(np.float32)
    run(source, f"--global 1500 --in a[x]=a.npy --out o[x]=o.npy --set s=2,0.5f {TINY}", a=a)
    assert run.load().shape == (1500, 4) and np.array_equal(run.load()[:, :3], a[:, :0:-1] * 2 + 0.5)


def test_structured_files_are_matched_by_name(run):
    source = """typedef struct { uchar tag; float3 at; struct { short n; double w[2]; } inner[2]; } P;
      typedef struct { char pad; int step; } Step;
      kernel void k(global P* p, global P* copy, Step by) { size_t i = get_global_id(0);
        p[i].at += p[i].tag; p[i].inner[1].w[1] = p[i].inner[0].n * by.step; copy[i] = p[i]; }"""
    inner = np.dtype([("w", "f8", 2), ("n", "i2")])
    p = np.zeros(500, [("inner", inner, 2), ("extra", "i1"), ("at", "f4", 3), ("tag", "u1")])
    p["at"], p["tag"], p["extra"], p["inner"]["n"] = floats(500, 3), ints(500) & 63, ints(500), ints(500, 2)
    step = np.array((3, 0), [("step", "i4"), ("pad", "i1")])
    run(
        source,
        f"--global 500 --in p[x]=p.npy --out p[x]=o.npy --out copy[x]=c.npy --set by=s.npy {TINY}",
        p=p,
        s=step,
    )
    p["at"] += p["tag"][:, None]
    p["inner"]["w"][:, 1, 1] = p["inner"]["n"][:, 0] * 3
    assert run.load().dtype == p.dtype and np.array_equal(run.load(), p)
    copy = run.load("c")
    assert copy.dtype.itemsize == 80 and np.array_equal(copy["inner"]["w"], p["inner"]["w"])


def test_a_field_of_byte_strings_is_an_array_of_char(run):
    source = (
        "typedef struct { char name[3]; } P; kernel void k(global P* p, global char* o) { *o = p->name[1]; }"
    )
    run(source, "--global 1 --in p=p.npy --out o[x]=o.npy", p=np.array([(b"abc",)], [("name", "S3")]))
    assert run.load() == [ord("b")]


def test_a_binary_multiplies_matrices_that_are_each_above_the_limit(run, faulty, tmp_path):
    (tmp_path / "k.cl").write_bytes(compiled(MATMUL))
    a, b = ints(90, 50), ints(50, 70)
    windows = "--in 0[y]=a.npy --in 1[:,x]=b.npy --out 2:int[y,x]=o.npy --set 3:int=count(x) --set 4:int=50"
    line = f"--binary --device 0 --global 70,90 {windows} {TINY}"
    run(None, line, env=faulty(memory=24576, max_alloc=8192, no_arg_info=1), a=a, b=b)
    assert np.array_equal(run.load(), a @ b) and run.slices >= 6
    named = "--in a[y]=a.npy --in b[:,x]=b.npy --out c[y,x]=named.npy --set n=count(x) --set k=50"
    run(None, f"--binary --device 0 --global 70,90 {named} {TINY}")
    assert np.array_equal(run.load("named"), a @ b)


COLUMN_SUMS = """kernel __attribute__((reqd_work_group_size(32, 1, 1)))
void k(global const int* a, global int* o, int n) {
  int x = get_global_id(0); for (int y = 0; y < 9 && x < n; ++y) o[x] += a[y * n + x]; }"""


@pytest.mark.parametrize("mode", ["--rebase", "--binary --device 0"])
def test_a_rebased_range_may_be_rounded_up_to_whole_groups(run, tmp_path, mode):
    (tmp_path / "k.cl").write_bytes(compiled(COLUMN_SUMS) if "binary" in mode else COLUMN_SUMS.encode())
    a = ints(9, 2000)
    line = f"{mode} --global 2080 --local 32 --in a[:,x]=a.npy --out o[x]=o.npy --shape o=2000"
    # The source shows the very access that leaves the array.
    finding, word = ("rebased-range-end", "count(x,2000)") if "binary" in mode else ("buffer-overrun", '"a"')
    run.refuses(finding, [word], None, f"{line} --set n=count(x)", a=a)
    run.refuses("usage", ["count(x,2000)"], None, f"{line} --set n=count(x,n)")
    if "binary" in mode:
        run.refuses("rebased-range-end", ["count(x,2000)"], None, f"{line} --set n=2000 {TINY}")
    for limits in ["", TINY, f"{TINY} --transfer copy", "--verify"]:
        run(None, f"{line} --set n=count(x,2000) {limits}")
        assert np.array_equal(run.load(), a.sum(axis=0)) and (run.slices > 1) == bool(limits)


def test_columns_are_packed_with_true_ids_and_rebasing_needs_count(run, tmp_path):
    a, b = ints(90, 50), ints(50, 70)
    line = f"--global 70,90 --in a[y]=a.npy --in b[:,x]=b.npy --out c[y,x]=o.npy --set k=50 --set n=70 {TINY}"
    (tmp_path / "k.cl").write_bytes(compiled(MATMUL))
    assert "warning[rebased-row-length]" in run(None, f"{line} --binary --device 0 --plan", a=a, b=b).stderr
    run.refuses("does-not-fit", ["count(x)"], MATMUL, f"{line} --rebase")
    run(MATMUL, line)
    assert np.array_equal(run.load(), a @ b) and run.slices > 1


def test_the_plan_is_printed_and_nothing_is_written(run, tmp_path):
    result = run(
        SAXPY, f"--global 9000 --in x[x]=x.npy --out y[x]=o.npy --set a=1 --plan {TINY}", x=floats(9000)
    )
    assert "the allocation limit" in result.stdout and "slice 3: x " in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.cl", "x.npy"]


@pytest.mark.parametrize("limits", ["", TINY])
def test_the_plan_of_a_verified_run_has_the_slices_that_it_takes(run, limits):
    line = f"--global 9000 --in x[x]=x.npy --out y[x]=o.npy --set a=1 --verify {limits}"
    printed = run(SAXPY, f"{line} --plan", x=floats(9000)).stdout
    run(None, line)
    assert run.slices > 1 and f"\n{run.slices} slices" in printed
