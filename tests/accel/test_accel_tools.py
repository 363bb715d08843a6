"""clfit accel table, pack and embed, as a user runs them."""

import io
import json
import shutil
import struct
import subprocess

import pytest


def test_a_header_alone_gives_a_table_and_says_what_it_guessed(clfit, examples, tmp_path):
    result = clfit(
        "accel",
        "table",
        "--at",
        "0x43c00000,0x43c10000",
        "--local",
        "8,8",
        examples / "xfilter3x3_hw.h",
        "-o",
        "t.json",
    )
    assert "warning[hls-types-guessed]" in result.stderr
    (kernel,) = json.loads((tmp_path / "t.json").read_text())["kernels"]
    assert (kernel["name"], kernel["protocol"], kernel["local_size"]) == (
        "filter3x3",
        "ap_ctrl_chain",
        [8, 8, 1],
    )
    assert kernel["units"] == ["0x43c00000", "0x43c10000"]
    assert kernel["range_registers"]["global_offset_y"] == "0x30"
    assert [argument["register"] for argument in kernel["arguments"]] == ["0x40", "0x4c", "0x58", "0x60"]


def test_a_unit_without_group_ids_gets_a_warning(clfit, examples):
    assert "--whole-range" in clfit("accel", "table", examples / "xcopy_bytes_hw.h", "-o", "t.json").stderr


def test_the_board_can_move_out_of_a_unit_s_way(clfit, examples, tmp_path):
    command = ["accel", "table", examples / "xdelay_hw.h", "--at", "0x40000000", "-o", "t.json"]
    assert "--board" in clfit(*command, status=2).stderr
    for mistake, mention in [
        ("adress=1", "unknown key"),
        ("address", "whole number"),
        ("address=\udcff", ""),
    ]:
        assert mention in clfit(*command, "--board", mistake, status=2).stderr
    settings = ["address=0x70000000", "data_bytes=2MiB", "absolute_addresses=true", "timeout_cycles=1e9"]
    clfit(*command, *[f"--board={setting}" for setting in settings])
    board = json.loads((tmp_path / "t.json").read_text())["board"]
    wanted = ["0x70000000", "0x200000", True, 10**9]
    assert [board[setting.split("=")[0]] for setting in settings] == wanted


def test_a_refusal_leaves_the_old_table(clfit, examples, units):
    before = units.read_bytes()
    result = clfit(
        "accel", "table", examples / "xdelay_hw.h", "--at", "0x30000000", "--add", "-o", units, status=2
    )
    assert "error[bad-unit-table]" in result.stderr
    assert "also an input" in clfit("accel", "pack", units, "-o", units, status=2).stderr
    assert units.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_files_with_a_byte_order_mark_give_the_same_results(clfit, examples, tmp_path, encoding):
    def results(save):
        for name in ("xfilter3x3_hw.h", "kernels.cl"):
            (tmp_path / name).write_bytes(save((examples / name).read_text()))
        clfit("accel", "table", "xfilter3x3_hw.h", "--source", "kernels.cl", "-o", "t.json")
        table = (tmp_path / "t.json").read_text()
        (tmp_path / "t.json").write_bytes(save(table))
        clfit("accel", "pack", "t.json", "-o", "p.bin")
        return table, (tmp_path / "p.bin").read_bytes()

    assert results(lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)) == results(
        str.encode
    )


def test_the_tools_are_a_program_that_moves_with_the_command_and_is_missed(build_dir, examples, tmp_path):
    (tmp_path / "bin").mkdir()
    command = shutil.copy(build_dir / "bin" / "clfit", tmp_path / "bin")
    line = [command, "accel", "table", examples / "xdelay_hw.h", "-o", tmp_path / "t.json"]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr.startswith("error[left-out]") and f"{tmp_path}/lib/clfit/accel" in result.stderr
    assert "clfit accel table --units" in subprocess.check_output([command, "describe", "flags"], text=True)

    shutil.copytree(build_dir / "lib" / "clfit", tmp_path / "lib" / "clfit")
    subprocess.run(line, check=True)
    assert json.loads((tmp_path / "t.json").read_text())["kernels"][0]["name"] == "delay"


def test_the_command_has_no_accelerator_code_and_the_program_no_opencl(build_dir):
    def symbols(path):
        return subprocess.check_output(["nm", "--demangle", build_dir / path], text=True)

    assert "clfit::accel::" in symbols("lib/clfit/accel")
    assert [name for name in ("clfit::accel::", "Verilated") if name in symbols("bin/clfit")] == []
    assert "libOpenCL" in subprocess.check_output(["ldd", build_dir / "bin/clfit"], text=True)
    assert "libOpenCL" not in subprocess.check_output(["ldd", build_dir / "lib/clfit/accel"], text=True)


def read_container(content):
    """Reads a program binary field by field, as PoCL does."""
    stream = io.BytesIO(content)

    def numbers(layout):
        return struct.unpack("<" + layout, stream.read(struct.calcsize("<" + layout)))

    def text():
        return stream.read(*numbers("I")).decode()

    magic, device, version, kernel_count, flags, root_entries, folder = numbers("8sQIIQI41s")
    assert (magic, version, flags, root_entries) == (b"poclbin\0", 9, 4 << 32, 0)
    assert folder[2:3] == b"/" and folder.index(0) == 40
    kernels = {}
    for _ in range(kernel_count):
        start = stream.tell()
        record_bytes, file_bytes, argument_bytes = numbers("QQI")
        name = text()
        argument_count, local_count, *local_size = numbers("IIQQQ")
        assert (local_count, text(), numbers("II")) == (0, "", (31, 0))
        arguments = [(*numbers("IIQII"), text(), text()) for _ in range(argument_count)]
        assert stream.tell() == start + record_bytes - file_bytes
        assert argument_bytes == sum(32 + len(each[5]) + len(each[6]) for each in arguments)
        files = {text(): text() for _ in range(2)}
        assert stream.tell() == start + record_bytes
        kernels[name] = (local_size, arguments, files)
    assert stream.read() == b""
    return device, folder, kernels


def fnv1(text):
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = value * 0x100000001B3 % 2**64 ^ byte
    return value


def test_the_program_binary_has_each_kernel_s_signature_and_id(clfit, units, tmp_path):
    result = clfit("accel", "pack", units, "-o", "p.bin")
    assert "POCL_ALMAIF0_PARAMETERS=0x40000000,clfit-scheduler,1,0,65535" in result.stderr
    device, folder, kernels = read_container((tmp_path / "p.bin").read_bytes())
    assert device == fnv1("ALMAIF_unset_hash")
    assert list(kernels) == ["vector_add", "filter3x3", "delay"]
    local_size, arguments, files = kernels["filter3x3"]
    assert local_size == [8, 8, 1]
    assert arguments[0] == (0x11A3, 0x119B, 1, 1, 8, "in", "uchar*")
    assert arguments[2] == (0x11A3, 0x119E, 0, 0, 4, "width", "int")
    assert files["/filter3x3/0-0-0/kernel_address.txt"] == "kernel address = 4097\n"
    assert files["/filter3x3/0-0-0/parallel.img"]

    # The driver never replaces cached files, so another id must give another folder.
    units.write_text(units.read_text().replace("4097", "5000"))
    clfit("accel", "pack", units, "-o", "p.bin", "--hash", "mine")
    other_device, other_folder, _ = read_container((tmp_path / "p.bin").read_bytes())
    assert other_device == fnv1("mine") and other_folder != folder


def test_a_local_size_that_the_driver_would_refuse_is_kept_from_it(clfit, examples, tmp_path):
    result = clfit("accel", "table", examples / "xvector_add_hw.h", "--local", "16,16", "-o", "t.json")
    assert "warning[hls-large-group]" in result.stderr
    clfit("accel", "pack", "t.json", "-o", "p.bin")
    assert read_container((tmp_path / "p.bin").read_bytes())[2]["vector_add"][0] == [0, 0, 0]
