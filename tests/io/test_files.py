"""clfit spmv on files that NumPy and SciPy wrote, and on bad ones."""

import bz2
import gzip
import io
import lzma
import resource
import subprocess
import tarfile
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

BANNER = "%%MatrixMarket matrix coordinate real general\n"
SIDE = 23


def random_matrix(field="real", symmetry="general"):
    random = np.random.default_rng(1)
    values = {
        "real": random.normal(size=(SIDE, SIDE)),
        "integer": random.integers(-9, 10, size=(SIDE, SIDE)),
        "complex": random.normal(size=(SIDE, SIDE)) + 1j * random.normal(size=(SIDE, SIDE)),
        "pattern": np.ones((SIDE, SIDE)),
    }[field] * (random.random((SIDE, SIDE)) < 0.3)
    lower = np.tril(values, -1)
    diagonal = np.diag(np.diag(values).real)
    return {
        "general": values,
        "symmetric": lower + lower.T + diagonal.astype(values.dtype),
        "skew-symmetric": lower - lower.T,
        "hermitian": lower + lower.T.conj() + diagonal,
    }[symmetry]


@pytest.fixture
def expect_product(clfit, tmp_path):
    """Checks the product of a file's matrix and x against that of `matrix`, in long double."""

    def check(name, matrix, x=None, x_name="x.npy", dtype=None):
        if x is None:
            x = np.random.default_rng(2).normal(size=matrix.shape[1]).astype(np.float32)
            np.save(tmp_path / x_name, x)
        clfit("spmv", name, "-x", x_name, "-o", "y.npy")
        y = np.load(tmp_path / "y.npy")
        exact = matrix.astype(np.clongdouble) @ x
        assert y.dtype == (dtype or np.result_type(matrix, np.float64))
        assert y.shape == exact.shape
        assert np.all(np.abs(y - exact) <= SIDE * np.finfo(y.dtype).eps * (np.abs(matrix) @ np.abs(x)))

    return check


@pytest.mark.parametrize(
    ("layout", "field", "symmetry"),
    [
        (sp.coo_matrix, "real", "general"),
        (sp.coo_matrix, "integer", "skew-symmetric"),
        (sp.coo_matrix, "pattern", "symmetric"),
        (sp.coo_matrix, "complex", "hermitian"),
        (np.asarray, "real", "general"),
        (np.asarray, "real", "skew-symmetric"),
        (np.asarray, "complex", "symmetric"),
    ],
)
def test_matrix_market_from_scipy(expect_product, tmp_path, layout, field, symmetry):
    matrix = random_matrix(field, symmetry)
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(matrix), field=field, symmetry=symmetry, precision=17)
    expect_product("a.mtx", matrix)


def test_the_content_decides_the_format_not_the_name(expect_product, tmp_path):
    matrix = random_matrix()
    with gzip.open(tmp_path / "matrice é.npy", "wb") as file:
        scipy.io.mmwrite(file, sp.coo_matrix(matrix), precision=17)
    expect_product("matrice é.npy", matrix)


@pytest.mark.parametrize(
    ("layout", "compressed", "dtype", "result"),
    [
        ("csr", True, np.float32, np.float32),
        ("csr", False, np.float64, np.float64),
        ("csc", True, np.int16, np.float64),
        ("coo", False, np.bool_, np.float64),
        ("dia", True, np.float32, np.float32),
        ("dia", False, np.complex128, np.complex128),
    ],
)
def test_npz_from_scipy(expect_product, tmp_path, layout, compressed, dtype, result):
    matrix = random_matrix("integer")[:, :17].astype(dtype)
    sp.save_npz(tmp_path / "a.npz", sp.coo_matrix(matrix).asformat(layout), compressed=compressed)
    expect_product("a.npz", matrix, dtype=result)


def test_blocks_from_scipy(expect_product, tmp_path):
    matrix = random_matrix()[:22, :21]
    sp.save_npz(tmp_path / "a.npz", sp.bsr_matrix(matrix, blocksize=(2, 3)))
    expect_product("a.npz", matrix)


def tar_of(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return file.getvalue()


def zip_of(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def collection(text):
    """The files of a download from the SuiteSparse collection, with the matrix among the others."""
    other = market("1 1 1\n1 1 1\n")
    return {"m_1/m_1_b.mtx": other, "m_1/m_1.txt": b"Notes", "m_1/m_1.mtx": text, "m_1/m_1_coord.mtx": other}


def zstd_of(text):
    """A frame of one block that is stored as it is."""
    return b"\x28\xb5\x2f\xfd\0\x38" + (len(text) << 3 | 1).to_bytes(3, "little") + text


PACKINGS = {
    "collection": lambda text: gzip.compress(tar_of(collection(text))),
    "collection in xz": lambda text: lzma.compress(tar_of(collection(text))),
    "only matrix": lambda text: tar_of(
        {"README": b"Notes", "._é.mtx": b"\0", "é.mtx.gz": gzip.compress(text)}
    ),
    "only file": lambda text: tar_of({"data": text}),
    "zip": lambda text: zip_of({"readme.html": b"Notes", "graph.mtx": text}),
    "zip with an accent": lambda text: zip_of({"readme.html": b"Notes", "données.mtx": text}),
    "bzip2": lambda text: bz2.compress(text[:99]) + bz2.compress(text[99:]),
    "zstd": zstd_of,
    "utf-16": lambda text: text.decode().encode("utf-16"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_matrix(expect_product, tmp_path, packing):
    matrix = random_matrix()
    text = saved(lambda file, value: scipy.io.mmwrite(file, value, precision=17), sp.coo_matrix(matrix))
    (tmp_path / "packed").write_bytes(PACKINGS[packing](text))
    expect_product("packed", matrix)


@pytest.mark.parametrize(("field", "delimiter"), [("real", ","), ("complex", " "), ("integer", "\t")])
def test_text_from_numpy(expect_product, tmp_path, field, delimiter):
    matrix = random_matrix(field)
    np.savetxt(tmp_path / "a.csv", matrix, delimiter=delimiter, header="made by a test")
    np.savetxt(tmp_path / "x.txt", matrix[:1] if field == "real" else matrix[0])
    expect_product("a.csv", matrix, matrix[0], "x.txt")


def test_zip64_from_scipy(expect_product, tmp_path, monkeypatch):
    matrix = random_matrix()
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    sp.save_npz(tmp_path / "a.npz", sp.csr_matrix(matrix))
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    expect_product("a.npz", matrix)


@pytest.mark.parametrize(
    ("version", "dtype", "order"), [((1, 0), ">f8", "F"), ((2, 0), "<f2", "C"), ((3, 0), ">i2", "F")]
)
def test_npy_from_numpy(expect_product, tmp_path, version, dtype, order):
    matrix = np.asfortranarray(random_matrix())
    np.save(tmp_path / "a.npy", matrix)
    x = (np.random.default_rng(3).normal(size=(SIDE, 3)) * 100).astype(dtype, order=order)
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version=version)
    expect_product("a.npy", matrix, x)


def test_x_may_be_matrix_market(expect_product, tmp_path):
    matrix = random_matrix()
    np.save(tmp_path / "a.npy", matrix)
    scipy.io.mmwrite(tmp_path / "x.mtx", matrix[:, :2], precision=17)
    expect_product("a.npy", matrix, matrix[:, :2], "x.mtx")


def test_input_and_output_may_be_pipes(build_dir):
    command = [build_dir / "bin" / "clfit", "spmv", "/dev/stdin", "-o", "/dev/stdout"]
    text = BANNER + "2 2 2\n1 2 3\n2 1 4\n"
    result = subprocess.run(command, input=text.encode(), capture_output=True, check=True, timeout=240)
    assert np.load(io.BytesIO(result.stdout)).tolist() == [3, 4]


def test_the_output_may_replace_x(clfit, tmp_path):
    (tmp_path / "a.mtx").write_text(BANNER + "2 2 2\n1 2 3\n2 1 4\n")
    np.save(tmp_path / "x.npy", [1.0, 10.0])
    clfit("spmv", "a.mtx", "-x", "x.npy", "-o", "x.npy")
    assert np.load(tmp_path / "x.npy").tolist() == [30, 4]


def saved(save, value):
    file = io.BytesIO()
    save(file, value)
    return file.getvalue()


def market(body, encoding="ascii"):
    return (BANNER + body).encode(encoding)


SMALL_TAR = tar_of(collection(market("1 1 1\n1 1 1\n")))
BAD_FILES = {
    "cut": (market("2 2 2\n1 1 1\n2 2"), "truncated-file", "line 4"),
    "too few": (market("2 2 2\n1 1 1\n"), "truncated-file", "calls for 2 entries"),
    "too many": (market("2 2 1\n1 1 1\n2 2 2\n"), "too-many-entries", "line 4"),
    "zero index": (market("2 2 1\n0 1 1\n"), "index-out-of-range", "line 3"),
    "absurd size": (market("2000000000 2000000000 1\n1 1 1\n"), "size-too-large", "line 2"),
    "absurd count": (market(f"2 2 {10**18}\n1 1 1\n"), "size-too-large", "line 2"),
    "decimal comma": (market("2 2 1\n1 1 1,5\n"), "bad-entry", "decimal comma"),
    "utf-16": (market("1 1 1\n1 1 1\n", "utf-16-le"), "unsupported-format", "UTF-16"),
    "cut gzip": (gzip.compress(market("1 1 1\n1 1 1\n"))[:-5], "truncated-file", "compressed"),
    "cut npy": (saved(np.save, np.eye(3))[:-1], "truncated-file", "72 bytes"),
    "cut npz": (saved(sp.save_npz, sp.eye(3).tocsr())[:-30], "truncated-file", "archive"),
    "objects": (saved(np.save, np.array([[None]])), "unsupported-type", "Python objects"),
    "strings": (saved(np.save, np.array([["1"]])), "unsupported-type", "strings"),
    "two matrices": (
        tar_of({"a.mtx": b"", "notes": b"", "b.mtx": b""}),
        "unsupported-format",
        '"a.mtx", "b.mtx"',
    ),
    "bad member": (
        tar_of(collection(market("1 1 1\n2 1 1\n"))),
        "index-out-of-range",
        '"m_1/m_1.mtx", line 3',
    ),
    "cut tar": (
        tar_of({"a/a.mtx": market("1 1 1\n1 1 1\n" + "%\n" * 900)})[:1024],
        "truncated-file",
        "unpacked",
    ),
    "tar's checksum": (gzip.compress(SMALL_TAR)[:-8] + bytes(8), "damaged-file", "checksum"),
    "cut xz": (lzma.compress(SMALL_TAR)[:-5], "truncated-file", "unpacked"),
    "cut bzip2": (bz2.compress(market("1 1 1\n1 1 1\n"))[:-5], "truncated-file", "unpacked"),
    "workbook": (zip_of({"[Content_Types].xml": b""}), "unsupported-format", "CSV"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named_and_the_old_output_stays(clfit, tmp_path, case):
    contents, finding, cause = BAD_FILES[case]
    (tmp_path / "bad").write_bytes(contents)
    (tmp_path / "y.npy").write_text("old")
    message = clfit("spmv", "bad", "-o", "y.npy", status=2).stderr
    assert f"error[{finding}]: bad" in message
    assert cause in message
    assert (tmp_path / "y.npy").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad", "y.npy"]


def test_a_full_disk_leaves_no_output(clfit, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, 4_000_000))

    (tmp_path / "a.mtx").write_bytes(market("1000000 1 1\n1 1 1\n"))
    message = clfit("spmv", "a.mtx", "-o", "y.npy", status=2, preexec_fn=limit_file_size).stderr
    assert "error[disk-full]: y.npy" in message
    assert [path.name for path in tmp_path.iterdir()] == ["a.mtx"]
