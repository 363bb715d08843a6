"""What clfit accel table makes of each kind of generated file, and which tables it refuses."""

import json
import re
import subprocess
import zipfile

import pytest
from generated import (
    RANGE,
    arg,
    control_module,
    header,
    kernel_element,
    kernel_xml,
    write_archive,
    write_folder,
)

# One kernel, in every form.
SIGNATURE = "global const short* in, global float* out, float gain, char shift"
SOURCE = "__attribute__((reqd_work_group_size(4, 2, 1))) kernel void My_Scale(" + SIGNATURE + ") {}"
PORTS = [*RANGE, ("in_r", 64), ("out_r", 64), ("gain", 32), ("shift", 8)]
ARGS = [
    *(
        arg(name, "", start + 8 * axis, 4, "size_t", hostOffset=hex(8 * axis), hostSize="0x8")
        for name, start in [("group_id", 0x10), ("global_offset", 0x28)]
        for axis in range(3)
    ),
    arg("out_r", 1, 0x4C, 8, "float*"),
    arg("in_r", 0, 0x40, 8, "short const *"),
    arg("gain", 2, 0x58, 4, "float"),
    arg("shift", 3, 0x60, 4, "char"),
]
ELEMENT = kernel_element("My_Scale", ARGS, "clc", 'hwControlProtocol="ap_ctrl_chain"', (4, 2, 1))
XML = kernel_xml(ELEMENT)
HEADER = header("My_Scale", PORTS, "chain")
VERILOG = control_module("My_Scale", PORTS, "chain")
PACKAGE = {
    "My_Scale/kernel.xml": XML,
    "ip/drivers/src/xmy_scale_hw.h": HEADER,
    "ip/hdl/verilog/My_Scale_control_s_axi.v": VERILOG,
}
ENTRY = {
    "name": "My_Scale",
    "id": 4097,
    "protocol": "ap_ctrl_chain",
    "local_size": [4, 2, 1],
    "range_registers": {name: hex(0x10 + 8 * index) for index, (name, _) in enumerate(RANGE)},
    "arguments": [
        {"name": "in", "type": "const short*", "register": "0x40", "bits": 64},
        {"name": "out", "type": "float*", "register": "0x4c", "bits": 64},
        {"name": "gain", "type": "float", "bytes": 4, "register": "0x58", "bits": 32},
        {"name": "shift", "type": "char", "bytes": 1, "register": "0x60", "bits": 8},
    ],
    "units": ["0x30000000"],
}


@pytest.fixture
def table(clfit, tmp_path):
    """Writes the files, runs the command, and returns the table's kernels and the warnings' ids."""

    def run(files, *words):
        write_folder(tmp_path, files)
        result = clfit("accel", "table", *words, "-o", "t.json")
        kernels = json.loads((tmp_path / "t.json").read_text())["kernels"]
        return kernels, re.findall(r"warning\[(.*?)\]", result.stderr)

    return run


@pytest.fixture
def refusal(clfit, tmp_path):
    def run(files, *words):
        write_folder(tmp_path, files)
        message = clfit("accel", "table", *words, "-o", "refused.json", status=2).stderr
        assert not (tmp_path / "refused.json").exists()
        return " ".join(message.split())

    return run


@pytest.mark.parametrize("form", ["xml", "header", "verilog", "archive", "folder"])
def test_every_form_gives_the_same_entry_whatever_it_is_called(table, tmp_path, form):
    if form == "archive":
        write_archive(tmp_path / "input", PACKAGE)
    elif form == "folder":
        write_folder(tmp_path / "input", PACKAGE)
    else:
        (tmp_path / "input").write_text({"xml": XML, "header": HEADER, "verilog": VERILOG}[form])
    assert table({"k.cl": '#include "clc.h"\n' + SOURCE}, "input", "--source", "k.cl") == ([ENTRY], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_kernel_xml_needs_no_source(table, tmp_path, encoding):
    (tmp_path / "kernel.xml").write_bytes(XML.replace("\n", "\r\n").encode(encoding))
    renamed = json.dumps(ENTRY).replace('"in"', '"in_r"').replace('"out"', '"out_r"')
    assert table({}, "kernel.xml") == ([json.loads(renamed)], [])


def test_an_archive_may_come_through_a_pipe(build_dir, tmp_path):
    write_archive(tmp_path / "k.xo", PACKAGE)
    command = [build_dir / "bin" / "clfit", "accel", "table", "/dev/stdin", "-o", tmp_path / "t.json"]
    subprocess.run(command, input=(tmp_path / "k.xo").read_bytes(), check=True)
    assert json.loads((tmp_path / "t.json").read_text())["kernels"][0]["local_size"] == [4, 2, 1]


def test_a_task_in_cpp_gets_the_types_of_opencl_c(table):
    args = [
        arg("words", 0, 0x10, 8, "ap_uint<512>*"),
        arg("rows", 1, 0x1C, 8, "Row const *"),
        arg("lookup", 2, 0x28, 8, "uint8_t*", addressQualifier=2),
        arg("count", 3, 0x34, 8, "unsigned long long"),
        arg("flag", 4, 0x40, 4, "bool"),
        arg("setup", 5, 0x48, 12, "ap_int<96>"),
        arg("pair", 6, 0x58, 4, "float2"),
        arg("pair", 6, 0x5C, 4, "float2", hostOffset="0x4"),
    ]
    (kernel,), warnings = table({"k.xml": kernel_xml(kernel_element("task", args))}, "k.xml")
    assert (kernel["protocol"], kernel["local_size"], warnings) == ("ap_ctrl_hs", [1, 1, 1], [])
    assert [(each["type"], each.get("bytes"), each["bits"]) for each in kernel["arguments"]] == [
        ("void*", None, 64),
        ("const Row*", None, 64),
        ("const uchar*", None, 64),
        ("ulong", 8, 64),
        ("uchar", 1, 8),
        ("bytes12", 12, 96),
        ("float2", 8, 64),
    ]


def test_a_signature_refines_a_kernel_in_cpp_that_takes_its_group_s_id(table):
    args = [arg("data", 0, 0x10, 8, "void*"), arg("group_id_x", 1, 0x1C, 4, "int")]
    args.append(arg("step", 2, 0x24, 4, "unsigned int"))
    files = {
        "k.xml": kernel_xml(kernel_element("k", args)),
        "k.cl": "kernel void k(global float* data, int step) {}",
    }
    (kernel,), _ = table(files, "k.xml", "--source", "k.cl", "--local", "16")
    assert [each["type"] for each in kernel["arguments"]] == ["float*", "int"]
    assert (kernel["range_registers"], kernel["local_size"]) == ({"group_id_x": "0x1c"}, [16, 1, 1])


def test_one_of_several_kernels_is_chosen_even_beside_one_that_is_refused(table, refusal):
    files = {
        "k.xml": kernel_xml(kernel_element("piped", [arg("p", 0, 0, 4, "", addressQualifier=4)]), ELEMENT)
    }
    assert '--kernel: "piped", "My_Scale"' in refusal(files, "k.xml")
    assert 'no kernel called "third"' in refusal(files, "k.xml", "--kernel", "third")
    assert "is a stream" in refusal(files, "k.xml", "--kernel", "piped")
    assert table(files, "k.xml", "--kernel", "My_Scale")[0][0]["local_size"] == [4, 2, 1]


@pytest.mark.parametrize(
    ("old", "new", "mention"),
    [
        ("</root>", "", "malformed"),
        ("root", "manifest", "no <kernel>"),
        ("ap_ctrl_chain", "ap_ctrl_none", "cannot start it"),
        ("language", 'mailbox="both" language', "mailbox"),
        ('mode="slave"', 'mode="master"', "no control register"),
        ("</ports>", '<port name="p" portType="stream"/></ports>', 'line 4: port "p" is a stream'),
        ("</ports>", '<port name="r" mode="slave"/></ports>', "second control interface"),
        ('addressQualifier="1"', 'addressQualifier="3"', "local memory"),
        ('addressQualifier="1"', 'addressQualifier="0"', "own registers"),
        ('id="3"', 'id="4"', "no argument has the id 3"),
        ('id="3"', 'id="2"', "has the id of"),
        ('id="3"', 'id=""', "nothing can supply it"),
        ('name="shift" addressQualifier="0" id="3"', 'name="gain" addressQualifier="0" id="2"', "is split"),
        (ARGS[0], "", "has 2 components"),
        ('offset="0x58"', 'offset="58h"', 'offset of <arg> is "58h"'),
        ('offset="0x58"', 'offset="0x50"', "overlaps"),
        ('offset="0x58"', 'offset="0x4"', "overlaps the control block"),
        ("My_Scale", "a&quot;b", "not a kernel name"),
    ],
)
def test_what_kernel_xml_describes_may_be_refused(refusal, old, new, mention):
    assert old in XML
    assert mention in refusal({"k.xml": XML.replace(old, new)}, "k.xml")


@pytest.mark.parametrize(
    ("old", "new", "mention"),
    [
        ("float gain", "int gain", "is float (4 bytes), and in the source int"),
        ("float* out", "int* out", "is float*, and in the source int*"),
        ("global float* out", "long out", "is float*, and in the source long"),
        ("float gain, char shift", "char shift, float gain", "comes before"),
        ("char shift", "char shift, int extra", "not among the unit's arguments"),
        (", char shift", "", 'port "shift" is neither'),
        ("(4, 2, 1)", "(8, 1, 1)", "4 x 2 x 1 by this file, and 8 x 1 x 1 by reqd_work_group_size"),
    ],
)
def test_a_source_is_compared_with_kernel_xml(refusal, old, new, mention):
    assert mention in refusal({"k.xml": XML, "k.cl": SOURCE.replace(old, new)}, "k.xml", "--source", "k.cl")


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        ("--whole-range", "register group_id_x, so one start runs one work-group"),
        ("--built-in 1", "pocl.add.i32(int*, int*, int*), but"),
        ("--built-in 23", "tensor_convert_depth"),
        ("--local 8", "and 8 x 1 x 1 by --local"),
        ("--protocol ap_ctrl_hs", "the unit is ap_ctrl_chain"),
        ("--second-interface 0x1000", "no input on a second"),
        ("--at 0x30000000,0x30000040", "overlaps a unit"),
    ],
)
def test_a_flag_that_contradicts_the_files_is_refused(refusal, flags, mention):
    assert mention in refusal({"k.h": HEADER, "k.cl": SOURCE}, "k.h", "--source", "k.cl", *flags.split())


def test_a_built_in_kernel_s_element_type_counts_unless_it_was_guessed(table, refusal):
    files = {
        "k.h": header("k", [("a", 64), ("b", 64), ("c", 64)]),
        "k.cl": "kernel void k(global float* a, global float* b, global float* c) {}",
    }
    assert "takes (float*, float*, float*)" in refusal(files, "k.h", "--source", "k.cl", "--built-in", "1")
    assert table(files, "k.h", "--built-in", "12")[0][0]["built_in"]


@pytest.mark.parametrize(
    ("body", "ports", "mention"),
    [
        ("p[get_global_id(0)] = 1;", [*RANGE, ("p", 64)], "give it with --local"),
        ("p[get_group_id(0)] = get_num_groups(0);", [*RANGE, ("p", 64)], "no register num_groups_x"),
        ("p[0] = get_global_offset(1) + get_global_size(1);", [*RANGE, ("p", 64)], "the size of its range"),
        ("p[0] = 1;", [], "no register for its address"),
    ],
)
def test_a_source_that_needs_what_the_unit_cannot_know_is_refused(refusal, body, ports, mention):
    files = {"k.h": header("k", ports), "k.cl": "kernel void k(global int* p) {" + body + "}"}
    assert mention in refusal(files, "k.h", "--source", "k.cl")


def test_a_result_in_a_register_is_not_taken_for_a_buffer(refusal):
    files = {
        "k.h": header("k", [("sum", 32)]).replace("0] (Read/Write)", "0] (Read)"),
        "k.cl": "kernel void k(global int* sum) {}",
    }
    assert "would reach no buffer" in refusal(files, "k.h", "--source", "k.cl")


def test_parameters_that_differ_only_in_case_keep_their_own_ports(table):
    files = {"k.h": header("k", [("a", 32), ("A_r", 32)]), "k.cl": "kernel void k(int A, int a) {}"}
    (kernel,), _ = table(files, "k.h", "--source", "k.cl")
    assert [each["register"] for each in kernel["arguments"]] == ["0x18", "0x10"]


@pytest.mark.parametrize("bundles", [("control", "control_r"), ("control_r", "control"), ("ctrl_bus", "p")])
def test_a_second_control_interface_is_read(table, refusal, bundles):
    parts = [([("n", 32)], "hs", bundles[0]), ([("base_addr_a", 64), ("b", 64)], None, bundles[1])]
    files = {f"v/two_ports_{part[2]}_s_axi.v": control_module("two_ports", *part) for part in parts}
    files["v/two_ports.v"] = "module two_ports; endmodule"
    files["k.h"] = "".join(header("two_ports", *part) for part in sorted(parts, key=lambda part: part[2]))
    for name in ["k.h", "v", *(f"v/two_ports_{bundle}_s_axi.v" for bundle in bundles)]:
        (kernel,), _ = table(files, name, "--units", "2")
        assert (kernel["name"], kernel["second_interface"]) == ("two_ports", "0x10000")
        assert [each["register"] for each in kernel["arguments"]] == ["0x10", "0x10010", "0x1001c"]
    assert "--second-interface" in refusal(files, "k.h", "--at", "0x30000000")
    (kernel,), _ = table(files, "k.h", "--at", "0x30000000", "--second-interface", "0x1000")
    assert [each["register"] for each in kernel["arguments"]] == ["0x10", "0x1010", "0x101c"]
    cut_short = files["k.h"].replace("#define XTWO_PORTS_" + bundles[1].upper() + "_ADDR_B_DATA", "")
    assert "no macro gives its address" in refusal({"k.h": cut_short}, "k.h")


def test_a_doubled_name_is_halved_unless_the_source_has_it(table):
    files = {"k.h": header("fill_it_fill_it", []), "k.cl": "kernel void Fill_it_fill_it() {}"}
    files["k.v"] = control_module("fill_it_fill_it", [])
    assert [table(files, name)[0][0]["name"] for name in ("k.h", "k.v")] == ["fill_it", "fill_it"]
    assert table(files, "k.h", "--source", "k.cl")[0][0]["name"] == "Fill_it_fill_it"


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        (VERILOG.replace("8'h58", "8'h70"), 'port "gain" at 0x58, but the module\'s constants do not'),
        (VERILOG.replace("  ADDR_BITS", "ADDR_MORE_DATA_0 = 8'h70,\nADDR_BITS"), "do not list this register"),
        (VERILOG.replace("  ADDR_BITS", "ADDR_TAPS_BASE = 8'h80,\nADDR_BITS"), "m_axi"),
        (VERILOG.replace("localparam", "// 0x64 : Control signal of shift\nlocalparam"), "handshake"),
        (re.sub("//.*", "", VERILOG), "comments do not list"),
        ("module My_Scale(); endmodule", "give the folder"),
        ("xclbin2", "give the .xo"),
        ("void top(int* p) {}", "kernel.xml"),
    ],
    ids=lambda value: value[-12:],
)
def test_other_files_are_refused_with_the_one_to_give(refusal, text, mention):
    assert mention in refusal({"k.v": text}, "k.v")


def test_a_solution_s_stale_copies_are_passed_over_and_two_builds_are_not(table, refusal):
    old = header("My_Scale", PORTS[:-1], "chain")
    files = {
        "s/syn/verilog/My_Scale_control_s_axi.v": VERILOG,
        "s/impl/drivers/xmy_scale_hw.h": HEADER,
        "s/impl/drivers/xuart_hw.h": "#define XUART_ADDR_FIFO 4\n",
        "s/.autopilot/xmy_scale_hw.h": old,
        "s/impl/verilog/My_Scale_control_s_axi.v": control_module("My_Scale", PORTS[:-1]),
        "s/impl/verilog/project.gen/xmy_scale_hw.h": old,
    }
    (kernel,), warnings = table(files, "s")
    assert (kernel["name"], len(kernel["arguments"])) == ("My_Scale", 4)
    assert "hls-types-guessed" in warnings
    assert "a register of 1 word at 0x60" in refusal({"s/impl/drivers/xmy_scale_hw.h": old}, "s")
    assert "the protocol" in refusal({"s/impl/drivers/xmy_scale_hw.h": header("My_Scale", PORTS)}, "s")
    assert "give empty/k.xo" in refusal({"empty/k.xo": ""}, "empty")


def test_a_generated_file_is_not_replaced_by_the_table(clfit, tmp_path):
    write_folder(tmp_path / "s", PACKAGE)
    assert "input" in clfit("accel", "table", "s", "-o", "s/My_Scale/kernel.xml", status=2).stderr
    assert (tmp_path / "s/My_Scale/kernel.xml").read_text() == XML


def test_an_archive_that_cannot_be_read_is_refused(refusal, tmp_path):
    path = tmp_path / "k.xo"
    write_archive(path, PACKAGE, zipfile.ZIP_BZIP2)
    assert "unpack it" in refusal({}, "k.xo")
    write_archive(path, {"../kernel.xml": XML, "/kernel.xml": XML})
    assert "has no kernel.xml" in refusal({}, "k.xo")
    write_archive(path, {"k/kernel.xml": " " * (2**26 + 1)})
    assert "larger than 64 MiB" in refusal({}, "k.xo")
    path.write_bytes(path.read_bytes()[:-30])
    assert "table of contents" in refusal({}, "k.xo")


def test_a_source_alone_gets_made_up_registers_for_each_kernel(table, refusal):
    files = {"k": SOURCE + "kernel void second(long global_size_x, int _n) { int i = get_global_size(0); }"}
    (first, second), warnings = table(files, "k", "--units", "3")
    assert (first["local_size"], len(first["units"]), len(second["units"]), warnings) == ([4, 2, 1], 3, 3, [])
    assert [each["type"] for each in first["arguments"]] == ["const short*", "float*", "float", "char"]
    assert len(first["range_registers"]) == len(second["range_registers"]) == 16
    assert [(each["register"], each["bits"]) for each in second["arguments"]] == [("0x10", 64), ("0x1c", 32)]
    (only,), _ = table(files, "k", "--kernel", "second", "--whole-range")
    assert only["whole_range"] and "group_id_x" not in only["range_registers"]
    assert "is a source" in refusal(files, "k", "--at", "0x30000000")
    assert "--kernel" in refusal(files, "k", "--built-in", "1")


def test_too_many_registers_are_refused(refusal):
    ports = [(f"p{index}", 32) for index in range(1025)]
    args = [arg(name, index, 16 + 8 * index, 4, "int") for index, (name, _) in enumerate(ports)]
    for text in (
        header("k", ports),
        re.sub("//.*", "", header("k", ports)),
        kernel_xml(kernel_element("k", args)),
    ):
        assert "more than 1024 registers" in refusal({"k": text}, "k")


@pytest.mark.parametrize("body", [None, "", "p[get_group_id(0) * 16 + get_local_id(0)] = 1;"])
def test_no_host_program_can_reach_a_unit_whose_local_size_is_unknown(table, refusal, clfit, tmp_path, body):
    files = {"k.h": header("k", [*RANGE, ("p", 64)]), "k.cl": f"kernel void k(global int* p) {{{body}}}"}
    words = ["k.h"] if body is None else ["k.h", "--source", "k.cl"]
    assert "which local size" in refusal(files, *words, "--built-in", "16")
    assert "hls-range-register-missing" in table(files, *words)[1]
    assert "--local" in clfit("accel", "pack", "t.json", "-o", "p.bin", status=2).stderr

    path = tmp_path / "t.json"
    unknown = path.read_text()
    for replacement in ["", '"local_size_unknown": true, "local_size": [16, 1, 1],']:
        path.write_text(unknown.replace('"local_size_unknown": true,', replacement))
        clfit("accel", "pack", "t.json", "-o", "p.bin")
    assert "local_size_unknown" not in table(files, *words, "--local", "16")[0][0]


def test_the_manual_s_table_is_accepted(clfit, examples, tmp_path):
    manual = (examples.parents[1] / "docs" / "unit-table.md").read_text()
    (tmp_path / "t.json").write_text(manual.split("```json")[1].split("```")[0])
    clfit("accel", "pack", "t.json", "-o", "p.bin")
    assert b"/scale/" in (tmp_path / "p.bin").read_bytes()
