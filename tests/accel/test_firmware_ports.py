"""The ports of docs/firmware.md, with tables that clfit accel embed wrote."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "firmware.md").read_text()
AFOCL_SETTINGS = re.findall(r"--board (\S+)", MANUAL.split("\n## AFOCL")[1].split("clfit accel embed")[0])


def test_the_manual_s_port_compiles_with_a_table_that_has_no_spare_room(clfit, units, tmp_path):
    clfit("accel", "embed", units, "-o", "my_board.hpp")
    checks = """
        using namespace clfit::firmware;
        constexpr const SizedTable<9, 4, 4, 6>& table = clfit_unit_table;
        static_assert(table.unit_count == 9 && table.units[4].kernel == 1);
        static_assert(table.units[4].address == 0x30040000);
        static_assert(table.settings.data.bus_address == 0x40010000 && table.settings.queue_slots == 16);
        static_assert(table.kernels[1].protocol == Protocol::ap_ctrl_chain);
        static_assert(table.kernels[1].range_registers[value::global_offset] == 0x28);
        static_assert(table.kernels[1].arguments[3].register_offset == 0x60 && table.kernels[3].whole_range);
    """
    (tmp_path / "port.cpp").write_text(MANUAL.split("```cpp")[1].split("```")[0] + checks)
    flags = "-std=c++20 -ffreestanding -Wall -Wno-int-to-pointer-cast -Werror -fsyntax-only".split()
    command = [os.environ.get("CLFIT_CXX", "c++"), *flags, "-I", ROOT / "firmware", "port.cpp"]
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.fixture
def compile_for_afocl(clfit, examples, tmp_path):
    """OpenASIP's compiler is Clang with a back end of its own. This runs the front end alone."""
    clang = shutil.which("clang++")
    if clang is None:
        pytest.skip("clang++ was not found")

    def run(unit_count, settings, *flags):
        board = [word for setting in settings for word in ("--board", setting)]
        inputs = [examples / "xvector_add_hw.h", "--source", examples / "kernels.cl"]
        clfit("accel", "table", *inputs, "--units", unit_count, *board, "-o", "t.json")
        clfit("accel", "embed", "t.json", "-o", "my_board.hpp")
        target = "-target tcele-tut-llvm -std=c++20 -fno-exceptions -ffreestanding -Wall -Werror -I.".split()
        command = [clang, *target, *flags, ROOT / "firmware" / "afocl" / "main.cpp"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_the_afocl_port_needs_no_data_image_and_no_64_bit_type(compile_for_afocl):
    settings = [*AFOCL_SETTINGS, "external_address=0x1000", "unit_external_address=0x800001000"]
    result = compile_for_afocl(11, settings, *"-O2 -S -emit-llvm -o -".split())
    assert result.returncode == 0, result.stderr
    assert "addrspace(5)" in result.stdout and "addrspace(1)" in result.stdout
    assert re.findall(r"^@.*", result.stdout, re.MULTILINE) == []


def test_a_table_that_afocl_cannot_hold_does_not_compile(compile_for_afocl):
    assert "4 KiB of local memory" in compile_for_afocl(12, AFOCL_SETTINGS, "-fsyntax-only").stderr
    assert "needs --board queue_slots=3" in compile_for_afocl(1, [], "-fsyntax-only").stderr


def test_the_program_binary_can_carry_the_firmware_for_each_kernel(clfit, units, tmp_path):
    image = bytes(range(256)) * 3
    (tmp_path / "firmware.img").write_bytes(image)
    clfit("accel", "pack", units, "--image", "firmware.img", "-o", "p.bin")
    packed = (tmp_path / "p.bin").read_bytes()
    assert packed.count(b"/parallel.img" + len(image).to_bytes(4, "little") + image) == 3

    (tmp_path / "empty.img").touch()
    assert "is empty" in clfit("accel", "pack", units, "--image", "empty.img", "-o", "p.bin", status=2).stderr
    assert (tmp_path / "p.bin").read_bytes() == packed
