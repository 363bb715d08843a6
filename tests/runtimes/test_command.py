"""Tasks from the command line, and the program cache under the runtime's environment."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

TASK = "kernel void task(global int* a, int n) { for (int at = 0; at < n; ++at) a[at] += 1; }"
GAIN = """
#ifndef GAIN
#define GAIN 1
#endif
kernel void k(global int* a) { a[0] = GAIN * OFFSET; }"""


@pytest.fixture
def run(clfit, tmp_path):
    def run_line(line, output="o.npy", **options):
        result = clfit("run", "k.cl", *line.replace("OUT", output).split(), **options)
        return np.load(tmp_path / output) if result.returncode == 0 else result.stderr

    return run_line


def test_a_task_starts_once_for_each_slice(run, tmp_path, build_dir):
    (tmp_path / "k.cl").write_text(TASK)
    numbers = np.random.default_rng(1).integers(0, 1000, 4096, np.int32)
    np.save(tmp_path / "a.npy", numbers)
    line = "--global 4096 --max-alloc 2KiB --in 0:int[x]=a.npy --out 0:int[x]=OUT --set 1:int=count(x)"
    cache = {"CLFIT_CACHE_DIR": str(tmp_path / "cache")}
    assert np.array_equal(run(f"{line} --task", env=cache), numbers + 1)

    # An entry of the cache is one line, and then the program's binary.
    (entry,) = (path for path in tmp_path.glob("cache/*") if path.is_file())
    (tmp_path / "k.cl").write_bytes(entry.read_bytes().split(b"\n", 1)[1])
    layer = build_dir / "tests" / "lib" / "libmock_runtimes.so"
    fpga = {"OPENCL_LAYERS": str(layer), "MOCK_RUNTIME": "intel-fpga"}
    assert "add --task" in run(f"{line} --binary", status=2, env=fpga)
    assert np.array_equal(run(f"{line} --binary --task", "b.npy", env=fpga), numbers + 1)


def test_the_runtimes_own_flags_reach_kernels_and_probes_past_a_warm_cache(run, tmp_path):
    (tmp_path / "k.cl").write_text(GAIN)
    for flags, expected in [("-DOFFSET=3", 3), ("-DOFFSET=5 -DGAIN=2", 10)]:
        environment = {"CLFIT_CACHE_DIR": str(tmp_path / "cache"), "POCL_EXTRA_BUILD_FLAGS": flags}
        assert run("--global 1 --out a=OUT --shape a=1", env=environment) == [expected]


def test_processes_share_nothing_that_pocl_deletes(run, tmp_path):
    (tmp_path / "k.cl").write_text(TASK)
    environment = {
        "CLFIT_CACHE_DIR": str(tmp_path / "cache"),
        "POCL_CACHE_DIR": str(tmp_path / "pocl"),
        "POCL_KERNEL_CACHE": "0",
    }
    line = "--rebase --global 1 --out a=OUT --shape a=3 --set n=3"
    with ThreadPoolExecutor() as pool:
        for result in pool.map(lambda index: run(line, f"o{index}.npy", env=environment), range(2)):
            assert result.tolist() == [1, 1, 1]
    assert [path.name for path in tmp_path.glob("cache/*")] == ["trees"]
