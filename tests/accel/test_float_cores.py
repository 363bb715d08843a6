"""The board's models of the vendor's floating-point cores, against NumPy and exact fractions."""

import json
import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

HALF, SINGLE, DOUBLE = np.float16, np.float32, np.float64
TYPES = {HALF: "Half", SINGLE: "Single", DOUBLE: "Double", np.int32: "Int32", np.int64: "Int64"}
TYPES |= {np.uint64: "Uint64", np.uint8: "Custom"}
COUNT = 640
COMPARISONS = [
    lambda a, b: np.isnan(a) | np.isnan(b),
    *[np.less, np.equal, np.less_equal, np.greater, np.not_equal, np.greater_equal],
]


def bits_of(values):
    return values.view(f"u{values.itemsize}").astype(np.uint64)


def flushed(values):
    if values.dtype.kind != "f":
        return values
    return np.where(abs(values) < np.finfo(values.dtype).tiny, np.copysign(0, values), values).astype(
        values.dtype
    )


def ieee(function):
    """NumPy's result, but zero where rounding with an unbounded exponent would give a subnormal number."""

    def expected(core, operands, _):
        wide = function(*(each.astype(np.longdouble) for each in operands))
        result = function(*operands).astype(core.result)
        limits = np.finfo(core.result)
        limit = np.longdouble(limits.tiny) * (1 - np.longdouble(limits.eps) / 4)
        return np.where(abs(wide) < limit, np.copysign(0, result), result).astype(core.result)

    return expected


def nearest(exact, kind):
    limits = np.finfo(kind)
    unit = Fraction(2) ** (abs(exact.numerator).bit_length() - exact.denominator.bit_length() - limits.nmant)
    unit /= 1 if abs(exact) >= unit * 2**limits.nmant else 2
    size = round(abs(exact) / unit) * unit
    size = (
        math.inf if size > Fraction(float(limits.max)) else 0.0 if size < float(limits.tiny) else float(size)
    )
    return -size if exact < 0 else size


def add_or_subtract(core, operands, codes):
    return ieee(lambda a, b: np.where(codes == 0, a + b, a - b))(core, operands, codes)


def fused(core, operands, codes):
    a, b, c = operands[0], operands[1], np.where(codes == 0, operands[2], -operands[2])
    result = (a.astype(np.longdouble) * b + c).astype(core.result)
    for index in np.flatnonzero(np.isfinite(a) & np.isfinite(b) & np.isfinite(c) & (a != 0) & (b != 0)):
        x, y, z = (Fraction(float(each[index])) for each in (a, b, c))
        result[index] = nearest(x * y + z, core.result)
    return result


def compare(_, operands, codes):
    return np.choose(codes >> 3, [each(*operands) for each in COMPARISONS]).astype(np.uint8)


def condition_code(_, operands, __):
    return sum(COMPARISONS[which](*operands) << bit for bit, which in enumerate([2, 1, 4, 0])).astype(
        np.uint8
    )


def to_float(core, operands, _):
    scale = 2 ** core.settings.get("c_a_fraction_width", 0)
    return np.array([nearest(Fraction(int(each), scale), core.result) for each in operands[0]], core.result)


def to_integer(core, operands, _):
    low, high = np.iinfo(core.result).min, np.iinfo(core.result).max
    values = [low if math.isnan(each) else round(min(max(each, low), high)) for each in operands[0].tolist()]
    return np.array(values, core.result)


@dataclass
class Core:
    operation: str
    channels: str
    operand: type
    expected: Callable
    result: type = None
    codes: tuple = ()
    settings: dict = field(default_factory=dict)
    last_places: int = 0
    # The generics of a core that is described by one of Vivado's files, and not by a script.
    generics: dict = None
    form: str = "tcl"

    def __post_init__(self):
        self.result = self.result or self.operand


def cores_of(kind):
    return [
        Core("Add_Subtract", "ab", kind, add_or_subtract, codes=(0, 1)),
        Core("Multiply", "ab", kind, ieee(np.multiply)),
        Core("Divide", "ab", kind, ieee(np.divide)),
        Core("Square_root", "a", kind, ieee(np.sqrt)),
        Core("FMA", "abc", kind, fused, codes=(0, 1)),
        Core("Compare", "ab", kind, compare, np.uint8, codes=tuple(range(4, 56, 8))),
        Core("Reciprocal", "a", kind, ieee(np.reciprocal)),
        Core("Fixed_to_Float", "a", np.int64, to_float, kind),
        Core("Float_to_Fixed", "a", kind, to_integer, np.int32),
    ]


def widely(function):
    return ieee(lambda a: function(a.astype(np.longdouble)))


FIXED_POINT = {"a_precision_type": "Custom", "c_a_exponent_width": 27, "c_a_fraction_width": 5}
CORES = [
    *cores_of(SINGLE),
    *cores_of(DOUBLE),
    *cores_of(HALF),
    Core("Add_Subtract", "ab", SINGLE, ieee(np.add), settings={"add_sub_value": "Add"}),
    Core("Add_Subtract", "ab", DOUBLE, ieee(np.subtract), settings={"add_sub_value": "Subtract"}),
    Core(
        "Compare", "ab", SINGLE, condition_code, np.uint8, settings={"c_compare_operation": "Condition_Code"}
    ),
    Core("Fixed_to_Float", "a", np.int32, to_float, SINGLE, settings=FIXED_POINT),
    Core("Fixed_to_Float", "a", np.uint64, to_float, DOUBLE),
    Core("Float_to_Fixed", "a", DOUBLE, to_integer, np.int64),
    Core("Float_to_Float", "a", DOUBLE, ieee(np.positive), SINGLE),
    Core("Float_to_Float", "a", SINGLE, ieee(np.positive), HALF),
    Core("Float_to_Float", "a", SINGLE, ieee(np.positive), DOUBLE),
    Core("Rec_Square_Root", "a", HALF, widely(lambda a: 1 / np.sqrt(a))),
    Core("Rec_Square_Root", "a", DOUBLE, widely(lambda a: 1 / np.sqrt(a)), last_places=1),
    Core("Exponential", "a", SINGLE, widely(np.exp), last_places=1),
    Core("Logarithm", "a", DOUBLE, widely(np.log), last_places=1),
    Core("", "ab", SINGLE, ieee(np.subtract), form="v", generics={"C_HAS_SUBTRACT": 1}),
    Core("", "ab", DOUBLE, ieee(np.divide), form="vhd", generics={"C_HAS_DIVIDE": 1}),
    Core("", "ab", SINGLE, compare, np.uint8, (12, 44), form="xml", generics={"C_HAS_COMPARE": 1}),
    Core("", "abc", SINGLE, fused, codes=(0, 1), form="json", generics={"C_HAS_FMA": 1, "C_HAS_FMS": 1}),
    # The user's own model, which multiplies the bits as integers, wins over the script.
    Core("Divide", "ab", np.int32, lambda _, operands, __: operands[0] * operands[1], form="own"),
]


def latency_of(number):
    return 0 if CORES[number].form == "own" else (number + 1) % 7


def script(name, core, latency, **changes):
    settings = {
        "a_precision_type": TYPES[SINGLE if core.form == "own" else core.operand],
        "result_precision_type": TYPES[core.result],
        "operation_type": core.operation,
        "c_latency": latency,
        "maximum_latency": "false",
        "flow_control": "NonBlocking",
        "has_aclken": "true" if latency else "false",
    }
    pairs = " \\\n  ".join(
        f"CONFIG.{key} {value}" for key, value in (settings | core.settings | changes).items()
    )
    return (
        f"create_ip -name floating_point -version 7.1 -module_name {name}\n# CONFIG.c_latency 9\n"
        f"set_property -dict [list {pairs}] [get_ips {name}]\n"
    )


def generated_file(name, core, latency, **changes):
    """Returns the extension and the text of a file like Vivado's."""
    generics = {"C_LATENCY": latency, "C_RATE": 1, "C_THROTTLE_SCHEME": 3, "C_HAS_ACLKEN": int(latency != 0)}
    for side, kind in [("A", core.operand), ("RESULT", core.result)]:
        widths = (1, 0) if kind == np.uint8 else (np.finfo(kind).bits, np.finfo(kind).nmant + 1)
        generics |= {f"C_{side}_WIDTH": widths[0], f"C_{side}_FRACTION_WIDTH": widths[1]}
    generics |= {"C_COMPARE_OPERATION": 8, "C_HAS_ADD": 0, "C_HAS_B": 1} | core.generics | changes
    identity = "xilinx.com:ip:floating_point:7.1"

    def listed(pattern, separator=",\n"):
        return separator.join(pattern.format(*pair) for pair in generics.items())

    if core.form == "v":
        instance = f"floating_point_v7_1_9 #({listed('.{}({})')}) core ();"
        return "v", f"// IP VLNV: {identity}\nmodule {name};\n{instance}\nendmodule\n"
    if core.form == "vhd":
        instance = f"core : floating_point_v7_1_9 GENERIC MAP ({listed('{} => {}')});"
        return "vhd", f"-- IP VLNV: {identity}\nARCHITECTURE a OF {name} IS BEGIN\n{instance}\nEND;\n"
    if core.form == "json":
        values = {key: [{"value": str(value)}] for key, value in generics.items()}
        instance = {
            "xci_name": name,
            "component_reference": identity,
            "parameters": {"model_parameters": values},
        }
        return "xci", json.dumps({"ip_inst": instance})
    value = '<s:configurableElementValue s:referenceId="MODELPARAM_VALUE.{}">{}</s:configurableElementValue>'
    text = (
        f"<s:design><s:componentInstances><s:componentInstance><s:instanceName>{name}</s:instanceName>"
        f'<s:componentRef s:name="floating_point"/><s:configurableElementValues>{listed(value, "")}'
        "</s:configurableElementValues></s:componentInstance></s:componentInstances></s:design>"
    )
    return "xci", text.replace("s:", "spirit:")


def instance(number, core):
    ports = [".aclk(ap_clk)", ".aclken(enable)"] if latency_of(number) else []
    channels = {name: name for name in core.channels} | ({"operation": "code"} if core.codes else {})
    for position, (channel, wire) in enumerate(channels.items()):
        # One channel is valid for one cycle, and the others always are.
        valid = "valid" if position == number % len(channels) else "1'b1"
        ports += [f".s_axis_{channel}_tvalid({valid})", f".s_axis_{channel}_tdata({wire})"]
    ports += [f".m_axis_result_tvalid(ready[{number}])", f".m_axis_result_tdata(results[{number}])"]
    return f"core{number} instance{number} ({', '.join(ports)});\n"


@pytest.fixture
def solution(tmp_path):
    folder = tmp_path / "solution"
    shutil.copytree(Path(__file__).with_name("float_cores"), folder / "verilog")
    (folder / "ip").mkdir()
    (folder / "verilog" / "cores.vh").write_text("".join(instance(*each) for each in enumerate(CORES)))
    for number, core in enumerate(CORES):
        name = f"core{number}"
        if core.generics:
            extension, text = generated_file(name, core, latency_of(number))
            (folder / "ip" / f"{name}.{extension}").write_text(text)
        else:
            path = folder / "verilog" / f"{name}{'_ip' * (number % 2)}.tcl"
            path.write_text(script(name, core, latency_of(number)), "utf-8-sig", newline="\r\n")
        if core.form == "own":
            (folder / "ip" / "mine.v").write_text(
                f"module {name} (input s_axis_a_tvalid, s_axis_b_tvalid,\n"
                "input [31:0] s_axis_a_tdata, s_axis_b_tdata,\n"
                "output m_axis_result_tvalid, output [31:0] m_axis_result_tdata);\n"
                "assign m_axis_result_tvalid = s_axis_a_tvalid && s_axis_b_tvalid;\n"
                "assign m_axis_result_tdata = s_axis_a_tdata * s_axis_b_tdata;\nendmodule\n"
            )
    # Neither a stub nor a script that lies farther off may count.
    (folder / "ip" / "core0_stub.v").write_text("// floating_point_v7_1_9\nmodule core0; endmodule\n")
    (folder / "ip" / "core0.tcl").write_text(script("core0", CORES[0], 9))
    return folder


@pytest.fixture
def table(tmp_path):
    kernel = {
        "name": "calculator",
        "id": 4097,
        "protocol": "ap_ctrl_hs",
        "local_size": [1, 1, 1],
        "range_registers": {"group_id_x": "0x10"},
        "arguments": [
            {"name": "requests", "type": "ulong*", "register": "0x18", "bits": 32},
            {"name": "answers", "type": "ulong*", "register": "0x20", "bits": 32},
        ],
        "units": ["0x30000000"],
    }
    path = tmp_path / "calculator.json"
    path.write_text(
        json.dumps({"format": "clfit-unit-table", "version": 1, "board": {}, "kernels": [kernel]})
    )
    return path


def operands_of(kind, random):
    """Three rows: every pair of some special values, cases that tell roundings apart, and random numbers."""
    rows = np.frombuffer(random.bytes(3 * COUNT * kind().itemsize), kind).reshape(3, COUNT).copy()
    if rows.dtype.kind != "f":
        rows[:, 200:] >>= random.integers(0, 8 * rows.itemsize, (3, COUNT - 200)).astype(kind)
        special = [0, np.iinfo(kind).min, np.iinfo(kind).max, 2**24 + 1, 2**24 + 3, 2049, 2051, 65519, 65520]
        special += [2**60 + 2**36 + 1, 2**53 + 1] if rows.itemsize == 8 else []
        rows[0, : len(special)] = np.array(special, kind)
        return rows
    limits = np.finfo(kind)
    eps, tiny = float(limits.eps), float(limits.tiny)
    special = [
        0,
        -0.0,
        1,
        -2.5,
        3.5,
        np.inf,
        -np.inf,
        np.nan,
        limits.max,
        tiny,
        -tiny / 2,
        1 - eps / 2,
        eps / 2,
    ]
    pairs = np.array(np.meshgrid(special, special)).reshape(2, -1)
    rows[:, 400:] = random.normal(0, 10, (3, COUNT - 400))
    rows[:2, : pairs.shape[1]] = pairs
    # The product of these two is just below the smallest normal number, and rounds up to it.
    rows[:, 200] = [tiny * (1 + eps), 1 - eps, 0]
    # These sums miss a tie by less than a double can hold.
    rows[:, 201:209] = [[eps / 2 * (1 + eps)], [1 - eps], [1 + eps]]
    rows[0, 209:213] = [2.0**31, -(2.0**31), 2.0**63, 2.0**31 - 0.5]
    return rows


def test_every_core_computes_as_the_guide_says_with_its_latency(run_board, table, solution, host, files):
    random = np.random.default_rng(1)
    requests = np.zeros((len(CORES), COUNT, 4), np.uint64)
    expected = []
    with np.errstate(all="ignore"):
        for number, core in enumerate(CORES):
            operands = operands_of(core.operand, random)
            codes = random.choice(core.codes or (0,), COUNT)
            requests[number, :, :3] = bits_of(operands).T
            requests[number, :, 3] = codes + (number << 8)
            expected.append(core.expected(core, flushed(operands)[: len(core.channels)], codes))
    words = files.save(requests=requests, answers=np.full_like(requests, 77))
    launch = [host, "launch", "program.bin", "calculator", requests.size // 256, "1", "-", *words]
    result, _ = run_board(table, ["--rtl", solution, "--memory-latency", "1"], *launch, data_bytes="4MiB")
    assert (
        f"models stood in for the vendor's cores, {len(CORES) - 1} in calculator; the real exp"
        in result.stderr
    )

    for number, (core, want, answers) in enumerate(zip(CORES, expected, files.load("answers"), strict=True)):
        assert set(answers[:, 1]) == {latency_of(number)}, core
        got = answers[:, 0]
        # The core has one NaN, the positive quiet one.
        want = bits_of(
            np.where(np.isnan(want), core.result(np.nan), want) if want.dtype.kind == "f" else want
        )
        wrong = np.maximum(got, want) - np.minimum(got, want) > core.last_places
        assert not wrong.any(), (core, requests[number][wrong][0], got[wrong][0], want[wrong][0])


def test_a_core_that_is_not_modelled_exactly_is_refused_with_the_reason(clfit, table, solution):
    causes = {
        "flow_control is blocking": {"flow_control": "Blocking"},
        "maximum_latency is true": {"maximum_latency": "true"},
        "operation_type is accumulator": {"operation_type": "Accumulator"},
        "has_aresetn is true": {"has_aresetn": "true"},
        "c_has_overflow is 1": {"c_has_overflow": 1},
        "c_rate is 2": {"c_rate": 2},
        "c_latency is $cycles": {"c_latency": "$cycles"},
        "c_latency is set twice": {"c_latency": "2 CONFIG.c_latency 3"},
        "rounding is down": {"rounding": "Down"},
        "it has floats of 32 bits, 5 of them the fraction": FIXED_POINT,
    }
    for number, changes in enumerate(causes.values()):
        [path] = (solution / "verilog").glob(f"core{number}[._]*")
        path.write_text(script(f"core{number}", CORES[0], 1, **changes))
    (solution / "verilog" / "core10_ip.tcl").write_text(script("core10", CORES[10], 9))
    (solution / "verilog" / "core11_ip.tcl").write_text(
        script("core11", CORES[11], 9).partition("[get_ips")[0]
    )
    for number, core in enumerate(CORES):
        if core.form in ("v", "xml"):
            changes = (
                {"C_THROTTLE_SCHEME": 1} if core.form == "xml" else {"C_HAS_SUBTRACT": 0, "C_HAS_ABSOLUTE": 1}
            )
            extension, text = generated_file(f"core{number}", core, 1, **changes)
            (solution / "ip" / f"core{number}.{extension}").write_text(text)
    message = clfit("accel", "board", table, "--rtl", solution, "--", "true", status=2).stderr
    message = " ".join(message.split())
    for cause in causes:
        assert f".tcl, which clfit does not model: {cause})" in message
    assert "core11_ip.tcl, which clfit does not model: the script's settings are not followed" in message
    assert "core10.tcl describes it differently" in message
    assert ".xci, which clfit does not model: flow_control is blocking" in message
    assert ".v, which clfit does not model: c_has_absolute is 1" in message
