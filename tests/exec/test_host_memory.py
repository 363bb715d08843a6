"""The command under limits on its memory: large jobs run in a little, and too little is an error."""

import resource

import numpy as np
import pytest
from support.jobs import floats

MIB = 1 << 20
# The runtime's own memory grows with its threads.
TWO_THREADS = {"POCL_MAX_PTHREAD_COUNT": "2"}
TRIPLE = "kernel void k(global float* a) { a[get_global_id(0)] *= 3; }"


def limited(kind, limit_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(kind, (limit_bytes, limit_bytes))

    return {"preexec_fn": limit}


def update(folder, items, window="[x]"):
    """Writes the files of an update in place, and returns its command line and its array."""
    array = np.resize(floats(100003), items)
    np.save(folder / "a.npy", array)
    (folder / "k.cl").write_text(TRIPLE)
    return f"run k.cl --global {items} --in a{window}=a.npy --out a{window}=o.npy".split(), array


@pytest.fixture(autouse=True)
def remove_large_files(tmp_path):
    yield
    for path in tmp_path.glob("*.npy"):
        path.unlink()


def test_an_update_in_place_needs_less_memory_than_its_array(clfit, tmp_path):
    line, array = update(tmp_path, 40 * MIB)
    expected = 3 * array
    env = TWO_THREADS | {"POCL_DEVICES": "pthread pthread", "CLFIT_CACHE_DIR": str(tmp_path / "cache")}
    # The compiler needs more memory than the job does.
    for flags in [[], ["--verify"]]:
        clfit(*line, *flags, "--memory", "8MiB", "--plan", env=env)
    for flags in ["", "--timeout 60", "--resume", "--device all", "--verify"]:
        result = clfit(*line, *flags.split(), env=env, **limited(resource.RLIMIT_DATA, 240 * MIB))
        assert "warning" not in result.stderr, flags
        assert np.array_equal(np.load(tmp_path / "o.npy", "r"), expected), flags
        (tmp_path / "o.npy").unlink()


def test_a_job_that_is_cut_only_at_need_gets_a_smaller_budget(clfit, tmp_path):
    line, array = update(tmp_path, 60 * MIB)
    # Without a cache, this also compiles where the runtime has no room to hand over the binary.
    env = TWO_THREADS | {"CLFIT_CACHE_DIR": ""}
    result = clfit(*line, "--rebase", env=env, **limited(resource.RLIMIT_DATA, 300 * MIB))
    assert "warning[budget-shrunk]" in result.stderr
    assert np.array_equal(np.load(tmp_path / "o.npy", "r"), 3 * array)


def test_a_whole_array_that_the_host_cannot_copy_is_an_error(clfit, tmp_path):
    line, _ = update(tmp_path, 30 * MIB, window="")
    # An array is neither cut nor paged if the kernel prints its address.
    (tmp_path / "k.cl").write_text(TRIPLE.replace("3;", '3; if (!get_work_dim()) printf("%p", a);'))
    result = clfit(
        *line, "--timeout", 60, status=(1, 2), env=TWO_THREADS, **limited(resource.RLIMIT_DATA, 300 * MIB)
    )
    assert "of the host's memory" in result.stderr
    assert not (tmp_path / "o.npy").exists()


@pytest.mark.parametrize(
    ("kind", "limit_mib", "action"),
    [
        (resource.RLIMIT_DATA, 60, "starting OpenCL"),
        (resource.RLIMIT_AS, 300, "starting OpenCL"),
        (resource.RLIMIT_DATA, 170, "compiling a kernel"),
    ],
)
def test_too_little_for_the_runtime_is_refused(clfit, tmp_path, kind, limit_mib, action):
    line, _ = update(tmp_path, 1000)
    env = TWO_THREADS | {"CLFIT_CACHE_DIR": ""}
    result = clfit(*line, status=2, env=env, **limited(kind, limit_mib * MIB))
    assert f"error[out-of-host-memory]: {action}" in result.stderr


def test_a_product_with_a_large_addend_keeps_its_bits_under_a_timeout(clfit, tmp_path):
    a, b, c = floats(600, 20000), floats(20000, 700), floats(600, 700)
    for name, array in {"a": a, "b": b, "c": c}.items():
        np.save(tmp_path / f"{name}.npy", array)
    line = "gemm a.npy b.npy --add c.npy --beta 0.5 -o o.npy --report r.json".split()
    clfit(*line, env=TWO_THREADS)
    plain = np.load(tmp_path / "o.npy")
    np.testing.assert_allclose(plain, a.astype(float) @ b + 0.5 * c, rtol=0, atol=0.02)
    clfit(*line, "--timeout", 60, env=TWO_THREADS)
    assert np.array_equal(np.load(tmp_path / "o.npy"), plain)
