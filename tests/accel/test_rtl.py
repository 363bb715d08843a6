"""clfit accel board --rtl, with Verilog that is unlike the examples', and with mistakes."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

LOOKUP = Path(__file__).with_name("lookup")
MODELS = ["--rtl", LOOKUP / "models"]
ROM = np.random.default_rng(1).integers(0, 2**31, 16, np.uint32)


def write_solution(folder, rom=ROM):
    shutil.copytree(LOOKUP / "verilog", folder)
    (folder / "lookup_rom.dat").write_text("".join(f"{word:08X}\n" for word in rom))
    return folder


@pytest.fixture
def verilog(tmp_path):
    return write_solution(tmp_path / "my $solution" / "syn" / "verilog")


@pytest.fixture
def table(tmp_path):
    def write(board=None, **changes):
        kernel = {
            "name": "lookup",
            "id": 4097,
            "protocol": "ap_ctrl_hs",
            "local_size": [1, 1, 1],
            "second_interface": "0x10000",
            "range_registers": {"group_id_x": "0x10"},
            "arguments": [
                {"name": "in", "type": "uint*", "register": "0x10010", "bits": 32},
                {"name": "out", "type": "uint*", "register": "0x10018", "bits": 32},
            ],
            "units": [hex(0x30000000 + 0x20000 * index) for index in range(4)],
        }
        content = {
            "format": "clfit-unit-table",
            "version": 1,
            "board": board or {},
            "kernels": [kernel | changes],
        }
        (tmp_path / "lookup.json").write_text(json.dumps(content))
        return tmp_path / "lookup.json"

    return write


@pytest.fixture
def look_up(run_board, table, host, files):
    """Runs the kernel on four units, and checks its result against that ROM."""

    def run(flags, rom=ROM, **changes):
        keys = np.random.default_rng(2).integers(0, 2**32, 200, np.uint32)
        words = files.save(keys=keys, out=np.full(201, 7, np.uint32))
        name = changes.get("name", "lookup")
        _, report = run_board(
            table(**changes), flags, host, "launch", "program.bin", name, "200", "1", "-", *words
        )
        assert list(files.load("out")) == [*(rom[keys % 16] + np.arange(200)), 7]
        return report

    return run


@pytest.fixture
def refusal(clfit, table):
    def run(*flags, env=None, **changes):
        return clfit("accel", "board", table(**changes), *flags, "--", "true", status=2, env=env).stderr

    return run


def test_a_solution_runs_on_four_units_at_the_stated_latency(look_up, verilog):
    solution = verilog.parents[1]
    write_solution(solution / "impl" / "verilog", ROM + 1)
    report = look_up(["--rtl", solution, *MODELS, "--memory-latency", "500", "--memory-bandwidth", "8GB/s"])
    assert [unit["starts"] for unit in report["units"]] == [50] * 4
    assert all(1000 <= unit["busy_cycles"] / 50 < 1400 for unit in report["units"])
    memory = report["memory"]
    assert (memory["read_bytes"], memory["written_bytes"], memory["bytes_per_second"]) == (800, 3200, 8e9)


def test_an_archive_runs_under_another_name_with_its_own_rom(look_up, tmp_path):
    with zipfile.ZipFile(tmp_path / "k.xo", "w") as archive:
        for path in write_solution(tmp_path / "packed", ROM[::-1]).iterdir():
            text = path.read_text().replace("\n", "\r\n")
            archive.writestr(
                f"ip/hdl/{path.name}", text.encode("utf-8-sig" if path.suffix == ".v" else "ascii")
            )
    look_up(["--rtl", "mine=k.xo", *MODELS], ROM[::-1], name="mine")


def test_only_changed_verilog_is_built_again(look_up, refusal, verilog, monkeypatch, tmp_path):
    if os.environ.get("CLFIT_CACHE_DIR") == "":
        monkeypatch.setenv("CLFIT_CACHE_DIR", str(tmp_path / "cache"))
    look_up(["--rtl", verilog, *MODELS])
    monkeypatch.setenv("CXX", "absent++")
    look_up(["--rtl", verilog.rename(tmp_path / "moved"), *MODELS])
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "adder.v").write_text((LOOKUP / "models" / "adder.v").read_text().replace("+", "-"))
    message = refusal("--rtl", "moved", "--rtl", "own")
    assert "missing-tool" in message and "absent++ was not found" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"range_registers": {"group_id_x": "0x20"}}, "no register at 0x20, where the table has group_id_x"),
        ({"range_registers": {"group_id_x": "0x50"}}, "6 address bits of s_axi_b do not reach"),
        ({"second_interface": 0, "arguments": []}, "a second control interface, which the table lacks"),
        (
            {
                "board": {"unit_data_address": "0x100000000"},
                "arguments": [{"name": "n", "type": "uint", "bytes": 4, "register": "0x10010", "bits": 32}],
            },
            "m_in has 32 bits of address",
        ),
    ],
)
def test_a_table_that_contradicts_the_verilog_is_refused(refusal, verilog, changes, cause):
    assert cause in refusal("--rtl", verilog, *MODELS, **changes)


def test_what_is_missing_is_named(refusal, verilog, tmp_path):
    (verilog / "lookup_add_ip.tcl").touch()
    message = refusal("--rtl", verilog, env={"TMPDIR": str(tmp_path)})
    assert "no Verilog for lookup_add_ip (a vendor's IP" in message and "another --rtl" in message
    assert not list(tmp_path.glob("clfit-*"))
    (verilog / "lookup_rom.dat").unlink()
    assert "lookup_rom.dat: $readmem file not found" in refusal("--rtl", verilog, *MODELS)
    assert "install the package verilator" in refusal("--rtl", verilog, env={"CLFIT_VERILATOR": "absent"})
    assert "write --rtl other=DIR" in refusal("--rtl", verilog, name="other")
    assert "no such folder" in refusal("--rtl", "absent")
    (verilog / "lookup.v").write_text("module lookup;\nwire = ;\nendmodule\n")
    assert f"{verilog}/lookup.v:2:" in refusal("--rtl", verilog)
    (verilog / "lookup.v").rename(verilog / "lookup.vhd")
    assert "in VHDL" in refusal("--rtl", verilog)


def test_two_solutions_that_differ_are_not_guessed_between(refusal, tmp_path):
    write_solution(tmp_path / "project" / "one" / "syn" / "verilog")
    write_solution(tmp_path / "project" / "two" / "syn" / "verilog", ROM + 1)
    assert "project/one/syn/verilog or that in project/two/syn/verilog" in refusal(
        "--rtl", "project", *MODELS
    )
