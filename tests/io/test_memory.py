"""Arrays that are larger than the memory that the command may have."""

import gzip
import io
import resource

import numpy as np
import pytest

MIB = 1 << 20
# PoCL takes over half of this, so the arrays below would not fit beside it.
DATA_LIMIT_BYTES = 224 * MIB
ROWS, ROW_ENTRIES = 1 << 14, 1 << 10


@pytest.fixture
def spmv(clfit, tmp_path):
    """Runs the command under the limit. The first run is without it, since the compiler needs more."""
    env = {"POCL_MAX_PTHREAD_COUNT": "1", "TMPDIR": str(tmp_path)}

    def run(*arguments, status=0, file_limit_bytes=resource.RLIM_INFINITY, **options):
        def set_limits():
            resource.setrlimit(resource.RLIMIT_DATA, (DATA_LIMIT_BYTES,) * 2)
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit_bytes,) * 2)

        line = ["spmv", *arguments, "-o", "y.npy", "--memory", "32MiB", "--device", "cpu"]
        if status == 0:
            clfit(*line, env=env, **options)
        message = clfit(*line, status=status, env=env, preexec_fn=set_limits, **options).stderr
        return message if status else np.load(tmp_path / "y.npy")

    yield run
    for path in tmp_path.iterdir():
        path.unlink()


def row_values(dtype):
    """Each row holds its own number, so a part that is lost or misplaced changes the product."""
    return np.repeat(np.arange(ROWS) % 251, ROW_ENTRIES).astype(dtype)


def save_csr(path, dtype):
    indices = np.tile(np.arange(ROW_ENTRIES, dtype=np.int32), ROWS)
    indptr = np.arange(ROWS + 1, dtype=np.int32) * ROW_ENTRIES
    np.savez(
        path, format="csr", shape=(ROWS, ROW_ENTRIES), data=row_values(dtype), indices=indices, indptr=indptr
    )


@pytest.mark.parametrize("dtype", ["<f8", ">i2"])
def test_a_csr_matrix_is_not_held_in_memory(spmv, tmp_path, dtype):
    save_csr(tmp_path / "a.npz", dtype)
    assert np.array_equal(spmv("a.npz"), np.arange(ROWS) % 251 * ROW_ENTRIES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "y.npy"]


def test_nor_is_a_compressed_vector_or_the_vector_of_ones(spmv, tmp_path):
    count = ROWS * ROW_ENTRIES
    columns = np.array([5, count - 1])
    np.savez(
        tmp_path / "a.npz", format="csr", shape=(1, count), data=[2.0, 3.0], indices=columns, indptr=[0, 2]
    )
    x = io.BytesIO()
    np.savez(x, x=row_values(np.float64))
    (tmp_path / "x.gz").write_bytes(gzip.compress(x.getvalue(), 1))
    assert spmv("a.npz", "-x", "x.gz").tolist() == [3 * ((ROWS - 1) % 251)]
    assert spmv("a.npz").tolist() == [5]


def test_with_no_room_on_a_disk_or_in_memory_the_message_says_so(spmv, tmp_path):
    np.savez(tmp_path / "a.npz", format="csr", shape=(1, 1 << 25), data=[1.0], indices=[0], indptr=[0, 1])
    message = spmv("a.npz", status=2, file_limit_bytes=MIB)
    assert "error[size-too-large]" in message and "TMPDIR" in message


def test_a_matrix_that_has_to_be_sorted_in_memory_is_refused_with_a_way_out(spmv, tmp_path):
    zeros = np.zeros(12_000_000, np.int32)
    np.savez(tmp_path / "a.npz", format="coo", shape=(9, 9), data=zeros.astype(np.int8), row=zeros, col=zeros)
    message = spmv("a.npz", status=2)
    assert "error[size-too-large]: a.npz" in message and "tocsr()" in message
