"""Matrices and flat arrays go through logic that has a fixed number of channels."""

import functools
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from run_support import Runner, compiled, rng

CHANNELS_256 = (Path(__file__).resolve().parents[2] / "examples/kernels/spmv_channels.cl").read_text()
LOGIC = """
#define EACH_CHANNEL for (int c = 0; c < 8; ++c)
typedef struct { ushort row; uint column; float value; } Entry;
typedef struct { ulong base; ushort length; } Span;
kernel void structs(global const Entry* entries, global const Span* spans, global const uint* first_row,
                    global const float* x, global float* y) {
  EACH_CHANNEL {
    global const Entry* own = (global const Entry*)((global const char*)entries + spans[c].base);
    for (int k = 0; k < spans[c].length / sizeof(Entry); ++k)
      y[first_row[c] + own[k].row] += own[k].value * x[own[k].column];
  }
}
kernel void lengths(global const float* val, global const uchar* col, global const ushort* sizes,
                    global const uint* base, global const int2* rows,
                    global const float* x, global float* y) {
  EACH_CHANNEL {
    uint k = base[c];
    for (int r = rows[c].x; r < rows[c].y; ++r) {
      float sum = 0;
      for (int j = 0; j < sizes[r]; ++j, ++k) sum += val[k] * x[col[k]];
      y[r] = sum;
    }
  }
}
kernel void local_csr(global const float* val, global const int* col, global const ushort* ptr,
                      global const uint* base, global const uint* first_row,
                      global const float* x, global float* y) {
  EACH_CHANNEL for (uint r = first_row[c]; r < first_row[c + 1]; ++r) {
    float sum = 0;
    for (uint k = base[c] + ptr[r + c]; k < base[c] + ptr[r + c + 1]; ++k) sum += val[k] * x[col[k]];
    y[r] = sum;
  }
}
kernel void csr(global const float* val, global const int* col, global const int* ptr,
                int rows, long nonzeros, global const float* x, global float* y) {
  for (int r = 0; r < rows; ++r) {
    y[r] *= ptr[rows] == nonzeros;
    for (int k = ptr[r]; k < ptr[r + 1]; ++k) y[r] += val[k] * x[col[k]];
  }
}
kernel void loads(global const int* col, global const uint* base, global int* y) {
  EACH_CHANNEL y[c] += base[c + 1] - base[c];
}
kernel void flat(global const int* a, global const short* b, global const uchar* base, global int* o) {
  EACH_CHANNEL for (uint k = base[c]; k < base[c + 1]; ++k) o[k] = a[2 * k] * b[k] + a[2 * k + 1] + c;
}
#define COO(T) global const T* val, global const uint* col, global const uint* row, \\
               global const uint* base, global const T* x, global T* y
#define ADD(from, to) for (uint k = from; k < (to); ++k) y[row[k]] += val[k] * x[col[k]]
kernel void integers(COO(int)) { EACH_CHANNEL ADD(base[c], base[c + 1]); }
kernel void last_end(COO(float), uint n) { EACH_CHANNEL ADD(base[c], c < 7 ? base[c + 1] : n); }
kernel void padded(COO(float), uint n) { EACH_CHANNEL ADD(base[c], base[c] + n); }
kernel void spans(COO(float), global const uint* n) { EACH_CHANNEL ADD(base[c], base[c] + n[c]); }
kernel void fours(COO(float)) { EACH_CHANNEL ADD(base[c], base[c] + (base[c + 1] - base[c]) / 4 * 4); }
kernel void counts(global const float* a, global const uint* base, global int* o) {
  EACH_CHANNEL for (uint k = base[c]; k < base[c + 1]; ++k) ++o[(int)(a[k] * 4)];
}
kernel void marked(global const int* a, global const uint* base, global int* o) {
  EACH_CHANNEL for (uint k = base[c]; k < base[c + 1]; ++k) if (a[k]) o[++o[0]] = a[k];
}
kernel void twice(global const float* a, global float* o, int n) {
  for (int i = 0; i < n; ++i) o[i] = 2 * a[i];
}
"""
COPIED = "--transfer copy --max-alloc 16KiB"
COO = "--matrix A.mtx --part val=values --part col=columns --part row=rows"
VECTORS = "--in x[columns]=x.npy --out y[rows]=o.npy"
binary_of = functools.cache(compiled)


def small_integers(*shape):
    """Their sums are exact, in any order."""
    return rng.integers(1, 9, shape).astype(np.float32)


@pytest.fixture
def run(clfit, tmp_path):
    return Runner(clfit, tmp_path)


def save_product(run, rows=3000, columns=2000):
    """Writes A.mtx, with one long row and runs of empty ones, and x.npy. Returns them."""
    lengths = rng.integers(0, 14, rows) * (np.arange(rows) // 100 % 5 != 4)
    lengths[rows // 3] = 200
    places = np.repeat(np.arange(rows), lengths), rng.integers(0, columns, lengths.sum())
    matrix = scipy.sparse.csr_matrix((small_integers(lengths.sum()), places), (rows, columns))
    scipy.io.mmwrite(run.folder / "A.mtx", matrix)
    np.save(run.folder / "x.npy", x := small_integers(columns))
    return matrix, x


def run_binary(run, source, line, status=0, **arrays):
    (run.folder / "k.cl").write_bytes(binary_of(source))
    return run(None, f"--binary {line}", status, **arrays)


@pytest.mark.parametrize(
    ("columns", "vectors"),
    [(2000, VECTORS), (30000, VECTORS), (2000, "--in x=x.npy --out y=o.npy --shape y=3000")],
    ids=["x fits", "x does not fit", "whole vectors"],
)
def test_a_matrix_goes_through_a_binary_with_256_base_offsets(run, columns, vectors):
    matrix, x = save_product(run, columns=columns)
    run_binary(run, CHANNELS_256, f"{COO} --strips 256 --table base=bases {vectors} {COPIED}")
    assert run.slices > 3
    assert np.array_equal(run.load(), matrix @ x)


@pytest.mark.parametrize(
    "line",
    [
        "structs --part entries=local_rows:ushort,columns:uint,values:float --table first_row=begins,of=y"
        " --table spans=bases_and_lengths,bytes --source logic.cl",
        "lengths --part val=values --part col=columns --part sizes=row_lengths --table base=begins"
        " --table rows=begins_and_ends,of=y",
        "local_csr --part val=values --part col=columns --part ptr=local_row_offsets --table base=begins"
        " --table first_row=bases,of=y",
    ],
    ids=lambda line: line.split()[0],
)
def test_logic_takes_the_matrix_in_its_own_form(run, line):
    matrix, x = save_product(run)
    (run.folder / "logic.cl").write_text(LOGIC)
    # The other two are cut by their narrow integers alone.
    limits = COPIED if line.startswith("local_csr") else ""
    matrix = scipy.sparse.vstack([matrix] * (4 if line.startswith("structs") else 1))
    scipy.io.mmwrite(run.folder / "A.mtx", matrix)
    run_binary(run, LOGIC, f"--kernel {line} --matrix A.mtx --strips 8 {VECTORS} {limits}")
    assert run.slices > 1
    assert np.array_equal(run.load(), matrix @ x)


def test_rows_that_the_source_rightly_skips_are_no_sign_of_a_wrong_table(run):
    matrix, x = small_integers(3, 9) * [[0], [1], [0]], small_integers(9)
    scipy.io.mmwrite(run.folder / "A.mtx", scipy.sparse.coo_matrix(matrix))
    line = "--kernel structs --matrix A.mtx --strips 8 --part entries=local_rows,columns,values"
    run(LOGIC, f"{line} --table spans=bases_and_lengths,bytes --table first_row=begins,of=y {VECTORS}", x=x)
    assert np.array_equal(run.load(), matrix @ x)


def test_one_channel_updates_y_by_csr_from_source(run):
    matrix, x = save_product(run)
    line = (
        "--kernel csr --matrix A.mtx --strips 1 --part val=values --part col=columns --part ptr=row_offsets"
    )
    line += " --set rows=count(x) --table nonzeros=total --in x[columns]=x.npy"
    y = small_integers(3000)
    run(LOGIC, f"{line} --in y[rows]=y.npy --out y[rows]=o.npy {COPIED}", y=y)
    assert run.slices > 3
    assert np.array_equal(run.load(), y + matrix @ x)
    (run.folder / "o.npy").unlink()
    whole = f"{line} --out y=o.npy --shape y=3000 {COPIED}"
    run.refuses("does-not-fit", ['"y", which is whole', "[rows]"], None, whole)


def test_strips_are_balanced_by_nonzeros(run):
    matrix, _ = save_product(run)
    line = "--kernel loads --matrix A.mtx --strips 8 --part col=columns --table base=bases"
    run_binary(run, LOGIC, f"{line} --out y=o.npy --shape y=8 {COPIED}")
    ends = np.cumsum(run.load())
    assert ends[-1] == matrix.nnz and np.isin(ends, matrix.indptr).all()
    assert np.abs(ends - matrix.nnz * np.arange(1, 9) / 8).max() <= np.diff(matrix.indptr).max() / 2 + 1


@pytest.mark.parametrize(
    ("mentions", "flags"),
    [
        (["begins_and_ends", "reads it as bases in elements"], "--strips 256 --table base=begins_and_ends"),
        (["in bytes", "reads it as bases in elements"], "--strips 256 --table base=bases,bytes"),
        (['of "y", but', 'as bases in elements of "val"'], "--strips 256 --table base=bases,of=y"),
        (["128 strips", "reads 257"], "--strips 128 --table base=bases"),
        (["257 strips", "reads only 257"], "--strips 257 --table base=bases"),
        (['"x", which is not cut'], "--strips 256 --table base=bases,of=x"),
    ],
)
def test_a_table_that_the_source_contradicts_is_refused(run, mentions, flags):
    save_product(run)
    run.refuses("strip-table-mismatch", mentions, CHANNELS_256, f"{COO} {flags} {VECTORS}")


@pytest.mark.parametrize("limit", ["16KiB", "2KiB"])
def test_a_whole_array_cannot_be_read_at_the_rows_of_a_launch(run, limit):
    source = CHANNELS_256.replace("float* y", "float* y, global const char* d").replace(
        "+= ", "+= d[row[k]] * "
    )
    scipy.io.mmwrite(run.folder / "A.mtx", scipy.sparse.coo_matrix(small_integers(600, 30)))
    line = f"{COO} --strips 256 --table base=bases {VECTORS} --in d=d.npy --max-alloc {limit}"
    arrays = {"x": small_integers(30), "d": small_integers(600).astype(np.int8)}
    assert "error[cut-changes-result]" in run(source, line, (1, 2), **arrays).stderr


def test_swapped_tables_are_refused(run):
    source = """
    kernel void k(global const float* a, global const uint* at, global const uint* n, global float* o) {
      for (int c = 0; c < 8; ++c) for (uint k = 0; k < n[c]; ++k) o[at[c] + k] = a[at[c] + k];
    }"""
    line = "--strips 8 --in a[strips]=a.npy --out o[strips]=o.npy --table at=lengths --table n=begins"
    run.refuses("strip-table-mismatch", ["other way round"], source, line, a=small_integers(999))


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        ("never uses the last strip", "--strips 257 --table base=bases"),
        ("never uses the last strip", "--strips 512 --table base=bases --max-alloc 8KiB"),
        ("never uses the last strip", "--strips 256 --table base=begins_and_ends"),
        ("reads outside", "--strips 128 --table base=bases"),
        ("reads outside", "--strips 256 --table base=bases,bytes"),
    ],
)
def test_a_binary_alone_is_tried_with_its_table(run, words, flags):
    save_product(run)
    assert words in run_binary(run, CHANNELS_256, f"{COO} {flags} {VECTORS}", 2).stderr


def test_a_binary_alone_is_tried_with_integer_values(run):
    matrix, x = save_product(run)
    line = f"--kernel integers {COO} {VECTORS} --transfer copy"
    for flags in ["--strips 9 --table base=bases", "--strips 8 --table base=begins_and_ends"]:
        text = run_binary(run, LOGIC, f"{line} {flags}", 2, x=x.astype(np.int32)).stderr
        assert "error[strip-table-mismatch]" in text
    run_binary(run, LOGIC, f"{line} --strips 8 --table base=bases")
    assert np.array_equal(run.load(), matrix @ x)


def test_a_binary_alone_is_tried_with_its_own_records_of_plain_strips(run):
    a = rng.random(4000, np.float32)
    a[:2] = 0.1, 0.2  # The kernel counts these in one bin.
    line = "--kernel counts --in a[strips]=a.npy --out o=o.npy --shape o=4 --transfer copy"
    for flags in ["--strips 16 --table base=bases", "--strips 8 --table base=begins_and_ends"]:
        assert "never uses the last strip" in run_binary(run, LOGIC, f"{line} {flags}", 2, a=a).stderr
    for form in ["begins", "bases"]:
        run_binary(run, LOGIC, f"{line} --strips 8 --table base={form}")
        assert np.array_equal(run.load(), np.bincount((a * 4).astype(int)))
    # Copies of the first record would overfill this output.
    line = line.replace("counts", "marked") + " --strips 8 --table base=bases"
    run_binary(run, LOGIC, line, a=np.pad(np.int32([5, 6, 7]), (0, 3997)))
    assert run.load().tolist() == [3, 5, 6, 7]


@pytest.mark.parametrize(
    "line", ["spans --table base=lengths --table n=begins", "fours --table base=bases"], ids=["swap", "fours"]
)
def test_a_matrix_that_fits_is_still_tried_in_two_cuts(run, line):
    save_product(run)
    text = run_binary(run, LOGIC, f"--kernel {line} {COO} --strips 8 {VECTORS}", 2).stderr
    assert "error[strip-table-mismatch]" in text


def test_a_source_that_needs_a_padded_matrix_is_refused(run):
    save_product(run)
    line = f"--kernel fours {COO} --strips 8 --table base=bases --in x=x.npy --out y=o.npy --shape y=3000"
    run.refuses("strip-table-mismatch", ["leaves out nonzeros"], LOGIC, line)


def test_base_offsets_without_an_end(run):
    matrix, x = save_product(run)
    line = f"{COO} --strips 8 --table base=begins {VECTORS}"
    text = run_binary(run, LOGIC, f"--kernel padded {line} --set n=count(x)", 2).stderr
    assert "nothing says where they end" in text

    coo = matrix.tocoo()
    own = "--in val[strips]=v.npy --in col[strips]=c.npy --in row[strips]=r.npy --in x=x.npy --strips 8"
    own += f" --kernel padded --table base=begins --set n=count(x) --out y=o.npy --shape y=3000 {COPIED}"

    def run_padded(remainder, status):
        parts = {"v": coo.data, "c": coo.col.astype(np.uint32), "r": coo.row.astype(np.uint32)}
        arrays = {name: np.pad(part, (0, (remainder - coo.nnz) % 8)) for name, part in parts.items()}
        return run_binary(run, LOGIC, own, status, **arrays)

    assert "pad them to one length" in run_padded(3, 2).stderr
    run_padded(0, 0)
    assert run.slices > 3 and np.array_equal(run.load(), matrix @ x)
    (run.folder / "o.npy").unlink()
    run_binary(run, LOGIC, f"--kernel last_end {line} --table n=total {COPIED}")
    assert run.slices > 3 and np.array_equal(run.load(), matrix @ x)


def test_trials_shrink_to_the_memory_that_is_free(run, faulty):
    matrix, x = save_product(run)
    (run.folder / "k.cl").write_bytes(binary_of(CHANNELS_256))
    line = f"--binary {COO} --strips 256 --table base=bases {VECTORS} --transfer copy"
    assert "warning[budget-shrunk]" in run(None, line, env=faulty(memory=70000)).stderr
    assert np.array_equal(run.load(), matrix @ x)


def test_a_job_in_lockstep_says_how_it_could_be_resumed(run):
    save_product(run)
    line = f"{COO} --strips 256 --table base=bases {VECTORS} --resume"
    run.warns("not-resumable", ["lockstep", "run a job for each"], CHANNELS_256, line)


def test_a_signature_tells_how_long_the_table_is(run):
    matrix, x = save_product(run)
    signature = CHANNELS_256[: CHANNELS_256.index(") {")].replace("uint* base", "uint base[256 + 1]")
    (run.folder / "signature.cl").write_text(signature + ");")
    line = f"--source signature.cl {COO} {VECTORS}"
    for flags in ["--strips 256 --table base=begins_and_ends", "--strips 255 --table base=bases"]:
        assert "declared with 257 entries" in run_binary(run, CHANNELS_256, f"{line} {flags}", 2).stderr
    run_binary(run, CHANNELS_256, f"{line} --strips 256 --table base=bases")
    assert np.array_equal(run.load(), matrix @ x)


def test_mistakes_about_the_matrix_are_named(run):
    save_product(run)
    line = f"{COO} --strips 256 --table base=bases"
    short = small_integers(1999)
    run.refuses(
        "shape-mismatch",
        ["2000 columns"],
        CHANNELS_256,
        f"{line} {VECTORS.replace('x.npy', 's.npy')}",
        s=short,
    )
    run.refuses("shape-mismatch", ["only 1999"], None, f"{line} --in x=s.npy --out y[rows]=o.npy")
    run.refuses("shape-mismatch", ["[rows]"], None, f"{line} --in x=x.npy --out y=o.npy")
    run.refuses("does-not-fit", ["longest row"], None, f"{line} {VECTORS} --max-alloc 512")
    run.refuses("arg-type-mismatch", ["ulong"], None, f"{line.replace('base=', 'base:ulong=')} {VECTORS}")
    run.refuses(
        "usage", ["offsets", "bases, begins"], None, f"{line.replace('=bases', '=offsets')} {VECTORS}"
    )


def test_parallel_flat_arrays_share_a_table_whose_width_cuts_them(run):
    offsets = np.array([0, 0, 900, 901, 1500, 1500, 2000, 2990, 3000])
    a, b = rng.integers(0, 99, (3000, 2), np.int32), rng.integers(0, 99, 3000, np.int16)
    np.savetxt(run.folder / "cuts.txt", offsets, "%d")
    line = "--kernel flat --in a[strips]=a.npy --in b[strips]=b.npy --out o[strips]=o.npy --transfer copy"
    asked = run_binary(run, LOGIC, f"{line} --strips cuts.txt --table base=bases", 2, a=a, b=b).stderr
    assert 'a record has 2 of those in "a" and 1 in "b"' in asked
    refusal = run_binary(run, LOGIC, f"{line} --strips 8 --table base=ends,records", 2).stderr
    assert "writes outside" in refusal
    for strips, cuts in [("cuts.txt", offsets), ("8", np.arange(9) * 375)]:
        run_binary(run, LOGIC, f"{line} --strips {strips} --table base=bases,records")
        assert run.slices >= 3000 / 255
        assert np.array_equal(run.load(), a[:, 0] * b + a[:, 1] + np.repeat(np.arange(8), np.diff(cuts)))


def test_a_task_without_a_range_is_cut_along_its_arrays(run):
    a = small_integers(20000)
    line = f"--kernel twice --in a[x]=a.npy --out o[x]=o.npy --set n=count(x) {COPIED}"
    assert "add --task" in run_binary(run, LOGIC, line, 2, a=a).stderr
    run_binary(run, LOGIC, f"{line} --task")
    assert run.slices > 3
    assert np.array_equal(run.load(), 2 * a)
    (run.folder / "o.npy").unlink()
    run(LOGIC, line)
    assert run.slices > 3
    assert np.array_equal(run.load(), 2 * a)
