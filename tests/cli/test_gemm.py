"""clfit gemm and clfit tune as a user runs them, judged by NumPy."""

import json
import resource

import numpy as np
import pytest
import scipy.io
import scipy.sparse

rng = np.random.default_rng(11)
SMALL = ["--memory", "128KiB", "--max-alloc", "32KiB"]


@pytest.fixture(autouse=True)
def tuning_file(tmp_path, monkeypatch):
    path = tmp_path / "config" / "tuning.txt"
    monkeypatch.setenv("CLFIT_TUNING_FILE", str(path))
    return path


@pytest.fixture
def save(tmp_path):
    def write(name, shape, dtype=np.float32, order="C"):
        array = np.asarray(rng.uniform(-9, 9, shape), dtype=dtype, order=order)
        np.save(tmp_path / name, array)
        return array.astype(np.longdouble)

    return write


def assert_close(path, exact, magnitude, dtype):
    c = np.load(path)
    assert (c.dtype, c.shape) == (dtype, np.shape(exact))
    assert np.all(abs(c - exact) <= 8 * np.finfo(dtype).eps * magnitude)


@pytest.mark.parametrize("transfer", ["auto", "copy"])
def test_three_matrices_above_the_limits_stay_within_them(clfit, faulty, tmp_path, save, transfer):
    a, b = save("a.npy", (211, 199)), save("b.npy", (199, 223), order="F")
    arguments = ["a.npy", "b.npy", "-o", "c.npy", *SMALL, "--transfer", transfer, "--report", "r.json"]
    result = clfit("gemm", *arguments, env=faulty(memory=131072, max_alloc=32768))
    assert_close(tmp_path / "c.npy", a @ b, abs(a) @ abs(b), np.float32)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["slices"] > 4 and report["peak_device_bytes"] <= 131072
    assert result.stdout == "" and f"kernel {report['kernel']}" in result.stderr
    plan = clfit("gemm", "a.npy", "b.npy", "--plan", *SMALL).stdout
    assert f"{report['slices']} slices" in plan and "allocation limit" in plan and "B, packed" in plan


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((5,), (5, 3)), ((3, 5), (5,)), ((5,), (5,)), ((0, 4), (4, 3)), ((3, 0), (0, 2))],
)
def test_vectors_and_empty_matrices_are_as_in_numpy(clfit, tmp_path, save, a_shape, b_shape):
    a, b = save("a.npy", a_shape), save("b.npy", b_shape, np.int16)
    clfit("gemm", "a.npy", "b.npy", "-o", "c.npy")
    assert_close(tmp_path / "c.npy", a @ b, abs(a) @ abs(b), np.float64)


def test_transposes_factors_and_an_update_in_place(clfit, tmp_path, save):
    a, b = save("a.npy", (7, 5)), save("b.npy", (6, 7), order="F")
    c = save("c.npy", (5, 6), order="F")
    flags = ["--transpose-a", "--transpose-b", "--alpha", "-2", "--add", "c.npy", "--beta", "0.5"]
    clfit("gemm", "a.npy", "b.npy", "-o", "c.npy", *flags, "--plain-fma")
    assert_close(tmp_path / "c.npy", -2 * a.T @ b.T + c / 2, 2 * abs(a.T) @ abs(b.T) + abs(c), np.float32)


@pytest.mark.parametrize(("flags", "dtype"), [([], np.float64), (["--precision", "f32"], np.float32)])
def test_matrix_market_arrays_and_coordinates(clfit, tmp_path, flags, dtype):
    a, b = rng.standard_normal((6, 9)), scipy.sparse.random(9, 4, density=0.5, random_state=2)
    scipy.io.mmwrite(tmp_path / "a.mtx", a, precision=17)
    scipy.io.mmwrite(tmp_path / "b.mtx", b, precision=17)
    clfit("gemm", "a.mtx", "b.mtx", "-o", "c.npy", *flags)
    assert_close(tmp_path / "c.npy", a @ b, abs(a) @ abs(b), dtype)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [((3, 5), (5,)), ((5,), (5, 3)), ((5,), (5,)), ((3, 1), (1, 4)), ((3, 5), (5, 2))]
)
def test_text_has_the_shapes_that_numpy_saved(clfit, tmp_path, a_shape, b_shape):
    a, b = rng.standard_normal(a_shape), rng.standard_normal(b_shape)
    c = np.atleast_1d(a @ b)
    for name, array in {"a": a, "b": b, "c": c}.items():
        np.savetxt(tmp_path / f"{name}.csv", array, delimiter=",")
    clfit("gemm", "a.csv", "b.csv", "--add", "c.csv", "-o", "c.npy")
    assert_close(tmp_path / "c.npy", 2 * (a @ b), 2 * abs(a) @ abs(b), np.float64)


def test_a_file_larger_than_the_memory_that_may_be_used(clfit, tmp_path):
    a = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float32, (1 << 15, 1 << 13))
    a[-1, -1] = 3
    a.flush()
    np.save(tmp_path / "b.npy", np.arange(1 << 13, dtype=np.float32))
    sanitized = "AddressSanitizer" in clfit("--version", env={"ASAN_OPTIONS": "help=1"}).stderr
    limit = resource.RLIM_INFINITY if sanitized else a.nbytes * 3 // 4
    arguments = ["a.npy", "b.npy", "-o", "c.npy", "--memory", "64MiB", "--device", "cpu"]
    clfit(
        "gemm",
        *arguments,
        env={"POCL_MAX_PTHREAD_COUNT": "2"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    c = np.load(tmp_path / "c.npy")
    assert c[-1] == 3 * 8191 and not c[:-1].any()


@pytest.mark.parametrize(
    ("b", "flags", "mentions"),
    [
        (np.ones((5, 4)), [], ["shape-mismatch", "a.npy is 3 x 4", "b.npy is 5 x 4", "--transpose-b"]),
        (np.ones((4, 2, 2)), [], ["shape-mismatch", "b.npy has shape (4, 2, 2)"]),
        (np.ones((4, 2)), ["--add", "a.npy"], ["shape-mismatch", "(3, 2)", "(3, 4)"]),
        (np.ones((4, 2), complex), [], ["b.npy is complex"]),
        (np.full((4, 2), "word"), [], ["b.npy"]),
        (np.zeros((4, 2), [("x", "f4")]), [], ["wrong-element-type", "b.npy"]),
        (np.ones((4, 2)), ["--beta", "2"], ["--beta requires --add"]),
        (np.ones((4, 2)), ["--precision", "f32", "--alpha", "1e60"], ["alpha is 1e60"]),
        (np.ones((4, 2), "f4"), ["--alpha", "1e-50"], ["alpha is 1e-50", "--precision f64"]),
        (np.ones((4, 2)), ["--alpha", "9007199254740993"], ["value-out-of-range"]),
        (np.ones((4, 2)), ["--alpha", "1,5"], ["not a number"]),
        (np.ones((4, 2)), ["--memory", "100"], ["does-not-fit", "--memory"]),
    ],
)
def test_a_mistake_is_named_and_the_old_output_kept(clfit, tmp_path, save, b, flags, mentions):
    save("a.npy", (3, 4))
    np.save(tmp_path / "b.npy", b)
    (tmp_path / "c.npy").write_text("old")
    message = clfit("gemm", "a.npy", "b.npy", "-o", "c.npy", *flags, status=2).stderr
    assert all(mention in message for mention in mentions), message
    assert (tmp_path / "c.npy").read_text() == "old"


def test_a_truncated_file_is_named(clfit, tmp_path, save):
    save("a.npy", (30, 30))
    (tmp_path / "b.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    message = clfit("gemm", "a.npy", "b.npy", "-o", "c.npy", status=2).stderr
    assert "truncated" in message and "b.npy" in message


def test_tuning_stores_its_results_beside_other_devices(clfit, tuning_file):
    tuning_file.parent.mkdir()
    tuning_file.write_text("clfit-tuning 1\n[device Another]\ngemm-cpu f32 tile_rows=8\n")
    table = clfit("tune", "spmv", "--precision", "f32", "--seconds", "200", "--device", "cpu").stdout
    assert "6 candidates tried, 0 rejected" in table
    stored = tuning_file.read_text().splitlines()
    assert stored[0] == "clfit-tuning 1" and "gemm-cpu f32 tile_rows=8" in stored
    entry = next(line for line in stored if line.startswith("spmv-cpu f32"))
    assert entry in " ".join(clfit("tune", "--show", "--device", "cpu").stdout.split())


def test_jobs_use_the_tuning_file_and_survive_a_bad_one(clfit, tmp_path, save, tuning_file):
    a = save("a.npy", (70, 70))

    def square():
        message = clfit("gemm", "a.npy", "a.npy", "-o", "c.npy", "--device", "cpu").stderr
        assert_close(tmp_path / "c.npy", a @ a, abs(a) @ abs(a), np.float32)
        return message

    name = clfit("tune", "--show", "--device", "cpu").stdout.split(", with ")[0].removeprefix("On ")
    entry = "vector_bytes=16 tile_rows=4 tile_vectors=3 tile_depth=128 block_rows=96 block_columns=64"
    text = f"clfit-tuning 1\n[device {name}]\ngemm-cpu f32 {entry}\n"
    tuning_file.parent.mkdir()
    tuning_file.write_text(text)
    assert "kernel cpu 4x12" in square()
    tuning_file.write_text(text + "[cpu]\nspmv-cpu f32 tile_entries=2048\n")
    printed = square()
    assert "the section [cpu] names no device" in printed and f"[device {name}]" in printed
    for damaged in [text.replace("tile_rows=4", "tile_rows=0"), text.replace("tuning 1", "tuning 2")]:
        tuning_file.write_text(damaged)
        assert "warning[bad-tuning-file]" in square()
    assert "line 1" in clfit("tune", status=2).stderr
    assert tuning_file.read_text() == damaged


@pytest.mark.parametrize(
    ("arguments", "mention"), [(["fft"], "choose from spmv"), (["--seconds", "0"], "above 0")]
)
def test_tuning_refuses_what_it_cannot_do(clfit, tuning_file, arguments, mention):
    assert mention in clfit("tune", *arguments, status=2).stderr
    assert not tuning_file.exists()
