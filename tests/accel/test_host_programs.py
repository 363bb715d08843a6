"""Ordinary OpenCL programs on the simulated board: through clfit's layer, and through the unmodified almaif
driver of PoCL 6.0 where CLFIT_ALMAIF_OPENCL names its library."""

import json

import numpy as np
import pytest

# What the real driver leaves in memory for the launches of the case "packets", in hexadecimal words.
BLOCK = "|1 40011040 1000 40012040 "
ADD = f"1 0 7ea0 0 1000 0 7e80 0 {BLOCK}2080 0 3fc0 0 5f40 0 |"
PRINTF = "40011040 40012040 1000 0"
PACKETS = f"""\
3 30004 2 0 0 0 0 0 {ADD}2 2 2 1 2 3 4 3 2 {PRINTF} 3 |
1 10028 1 0 0 0 0 0 {ADD}19 1 1 0 0 0 28 1 1 {PRINTF} 1 |
1 1002a 1 0 0 0 0 0 {ADD}3 1 1 0 0 0 2a 1 1 {PRINTF} 1 |
3 30004 2 8 6 4 0 0 1 0 7ea0 0 0 0 7e80 0 {BLOCK}5f40 0 2080 0 3fc0 0 ||
2 80008 1 0 0 0 0 0 1001 0 7ea0 0 1000 0 7e80 0 {BLOCK}2080 0 6340 0 20 11 |2 1 1 5 7 0 8 8 1 {PRINTF} 2 |
right
"""
OTHER_BOARD = {"absolute_addresses": True, "pointer_bytes": 4, "queue_slots": 3}


def test_the_packets_are_the_real_driver_s(on_board, host):
    assert on_board(host, "packets")[0].stdout == PACKETS


@pytest.mark.parametrize("absolute", [False, True])
def test_a_host_program_runs_a_3d_range_with_an_offset_on_four_units(on_board, example, absolute):
    result, report = on_board(example("accel_host"), "program.bin", absolute_addresses=absolute)
    assert result.stdout.startswith("3072 sums") and "; 0 elements are wrong" in result.stdout
    starts = [unit["starts"] for unit in report["units"][:4]]
    assert sum(starts) == 48 and min(starts) >= 10


def test_a_kernel_built_for_larger_groups_than_the_driver_allows_runs(on_board, example, units):
    table = json.loads(units.read_text())
    table["kernels"][0]["local_size"] = [16, 4, 4]
    units.write_text(json.dumps(table))
    result, report = on_board(example("accel_host"), "program.bin")
    assert "; 0 elements are wrong" in result.stdout
    assert sum(unit["starts"] for unit in report["units"]) == 12


@pytest.mark.parametrize("settings", [{}, OTHER_BOARD])
def test_built_in_kernels_run_in_a_chain(on_board, host, settings):
    assert on_board(host, "built_ins", **settings)[1]["packets"] == 201


@pytest.mark.parametrize("settings", [{}, OTHER_BOARD])
def test_scalars_and_an_offset_reach_the_unit(on_board, host, files, settings):
    image = np.random.default_rng(1).integers(0, 256, (45, 61), dtype=np.uint8)
    wanted = np.full_like(image, 0xEE)
    arguments = files.save(image=image, out=wanted, width=np.int32(61), height=np.int32(45))
    on_board(host, "launch", "program.bin", "filter3x3", "64,40", "8,8", "2,9", *arguments, **settings)
    padded = np.pad(image.astype(int), 1, mode="edge")
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    wanted[9:, 2:] = ((rows[:-2] + 2 * rows[1:-1] + rows[2:] + 8) // 16)[9:, 2:]
    assert (files.load("out") == wanted).all()


def test_a_launch_is_timed_by_the_board_s_clock(on_board, host):
    on_board(host, "times")


def test_a_stuck_unit_does_not_hang_the_host_which_is_told(on_board, host, driver):
    words = ["driver"] if driver else []
    result, report = on_board(host, "stuck_unit", *words, status=1, timeout_cycles=10_000)
    assert result.stdout == "right\n"
    assert report["errors"] == ["accel-unit-timeout"] * 3


@pytest.fixture
def clfit_on_board(on_board, build_dir, tmp_path):
    """Runs clfit run with these arrays, and returns its result and the board's report."""

    def run(line, arrays, **settings):
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
        job = f"run program.bin --binary --report job.json {line}"
        return on_board(build_dir / "bin" / "clfit", *job.split(), **settings)

    return run


# The driver takes much of the second board for itself. On the third, a shorter last slice could fragment it.
@pytest.mark.parametrize(("items", "memory_kib"), [(200_000, 256), (20_011, 16), (103_116, 128)])
def test_clfit_runs_a_job_larger_than_the_board_s_memory(clfit_on_board, tmp_path, items, memory_kib):
    a, b = np.random.default_rng(1).integers(-(2**30), 2**30, (2, items), dtype=np.int32)
    line = f"--kernel vector_add --global {items} --in a[x]=a.npy --in b[x]=b.npy --out out[x]=sum.npy"
    _, report = clfit_on_board(line, {"a": a, "b": b}, data_bytes=memory_kib * 1024)
    assert (np.load(tmp_path / "sum.npy") == a + b).all()
    assert report["packets"] >= json.loads((tmp_path / "job.json").read_text())["slices"] >= 10
    assert report["units"][1]["starts"] >= 10


def test_clfit_takes_a_unit_s_windows_from_its_source(clfit_on_board, tmp_path):
    (tmp_path / "add.cl").write_text(
        "kernel void vector_add(global const uint* p, global const uint* q, global uint* sum) {"
        "  size_t i = get_global_id(0); sum[i] = p[i] + q[i]; }"
    )
    p, q = np.random.default_rng(1).integers(0, 2**30, (2, 5000), dtype=np.uint32)
    line = "--source add.cl --global 5000 --in p=p.npy --in q=q.npy --out sum=sum.npy"
    _, report = clfit_on_board(line, {"p": p, "q": q}, data_bytes="32KiB")
    assert (np.load(tmp_path / "sum.npy") == p + q).all()
    assert report["packets"] == json.loads((tmp_path / "job.json").read_text())["slices"] > 1


def test_clfit_fails_a_job_with_a_stuck_unit(clfit_on_board, tmp_path):
    cycles = np.full(4000, 50, np.uint32)
    cycles[3000] = 2**31
    line = "--kernel delay --no-task --global 4000 --in cycles[x]=cycles.npy --out runs[x]=runs.npy"
    result, _ = clfit_on_board(line, {"cycles": cycles}, status=1, timeout_cycles=1000, data_bytes="32KiB")
    assert "error[accel-launch-failed]: the board's scheduler reports fault 7" in result.stderr
    assert not (tmp_path / "runs.npy").exists()


def test_the_library_streams_through_a_built_in_kernel_and_a_binary(on_board, example):
    result, _ = on_board(example("accel_stream"), "program.bin", data_bytes="64KiB")
    assert result.stdout.count("100000 sums") == result.stdout.count("; 0 are wrong") == 2


def test_a_unit_whose_local_size_is_unknown_is_not_simulated(clfit, examples):
    clfit("accel", "table", examples / "xfilter3x3_hw.h", "-o", "t.json")
    result = clfit("accel", "board", "t.json", "--rtl", examples / "verilog", "--", "echo", "ran", status=2)
    assert "which local size" in result.stderr and result.stdout == ""


def table_with_values(clfit, folder, count):
    """Its kernel has 1,024 bytes of arguments if `count` is 127, and copies its values to its buffer."""
    parameters = "".join(f"ulong v{index}, " for index in range(count))
    body = "".join(f"out[{index}] = v{index};" for index in range(count))
    (folder / "k.cl").write_text(f"kernel void k({parameters}global ulong* out) {{{body}}}")
    clfit("accel", "table", "k.cl", "--units", "32", "-o", "t.json")
    return folder / "t.json"


def test_the_most_arguments_reach_a_unit(clfit, run_board, host, files, tmp_path):
    values = np.random.default_rng(1).integers(1, 2**64, 127, dtype=np.uint64)
    words = files.save(**{f"v{index}": value for index, value in enumerate(values)}, out=~values)
    table = table_with_values(clfit, tmp_path, 127)
    run_board(table, ["--source", "k.cl"], host, "launch", "program.bin", "k", "32", "1", "-", *words)
    assert (files.load("out") == values).all()


@pytest.mark.parametrize("stride", [1, 128])
def test_a_value_may_be_larger_than_a_slot(clfit, run_board, host, files, driver, tmp_path, stride):
    if driver and stride != 1:
        pytest.skip("PoCL 6.0 packs its arguments")
    (tmp_path / "k.cl").write_text("""
        typedef struct { int at[37]; } Setup;
        kernel void k(Setup setup, global int* out) { for (int i = 0; i < 37; ++i) out[i] = setup.at[i]; }""")
    clfit("accel", "table", "k.cl", "-o", "t.json")
    values = np.random.default_rng(1).integers(1, 2**31, 37, dtype=np.int32)
    words = ["program.bin", "k", "1", "1", "-", *files.save(setup=np.void(values.tobytes()), out=-values)]
    run_board(tmp_path / "t.json", ["--source", "k.cl"], host, "launch", *words, argument_stride=stride)
    assert (files.load("out") == values).all()


def test_more_arguments_are_too_many_only_for_the_simulated_board(clfit, tmp_path):
    table = table_with_values(clfit, tmp_path, 128)
    refusal = clfit("accel", "board", table, "--source", "k.cl", "--", "true", status=2).stderr
    assert "the simulated board takes at most 128" in " ".join(refusal.split())
    clfit("accel", "embed", table, "-o", "my_board.hpp")
    assert "SizedTable<32, 1, 129, 258>" in (tmp_path / "my_board.hpp").read_text()


def test_clfit_gives_a_binary_no_null_buffer_for_an_empty_window(
    clfit, run_board, build_dir, driver, tmp_path
):
    (tmp_path / "k.cl").write_text("""
        kernel void sums(global const int* starts, global const int* values, global int* out) {
          int sum = 0;
          for (int at = starts[get_global_id(0)]; at < starts[get_global_id(0) + 1]; ++at) sum += values[at];
          out[get_global_id(0)] = sum;
        }""")
    clfit("accel", "table", "k.cl", "-o", "t.json")
    values = np.random.default_rng(1).integers(-99, 99, 4000, dtype=np.int32)
    # Only the first and the last rows have values, so the slices between them have none.
    lengths = np.r_[[20] * 100, [0] * 8000, [20] * 100]
    np.save(tmp_path / "starts.npy", np.r_[0, np.cumsum(lengths)].astype(np.int32))
    np.save(tmp_path / "values.npy", values)
    job = "run program.bin --binary --source k.cl --global 8200 --in starts[x:x+2]=starts.npy"
    job += " --in values[starts[x]:starts[x+1]]=values.npy --out out[x]=out.npy"
    # With slots, a null buffer would fail its launch.
    board = {"data_bytes": "32KiB", "argument_stride": 1 if driver else 128}
    run_board(tmp_path / "t.json", ["--source", "k.cl"], build_dir / "bin" / "clfit", *job.split(), **board)
    sums = values.reshape(200, 20).sum(axis=1)
    assert (np.load(tmp_path / "out.npy") == np.r_[sums[:100], [0] * 8000, sums[100:]]).all()
