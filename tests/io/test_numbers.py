"""Numbers on the command line and in text reach a kernel exactly, or are refused."""

import numpy as np
import pytest
import scipy.io

KERNEL = """
kernel void k(global const long* a, global const float2* b, global long* o, global float2* p,
              long v, float2 w) {
  const size_t x = get_global_id(0);
  o[x] = a[x] + v;
  p[x] = b[x] + w;
}
"""
LARGE = 2**53 + 1


@pytest.fixture
def run(clfit, tmp_path):
    (tmp_path / "k.cl").write_text(KERNEL)
    np.savetxt(tmp_path / "a.txt", [0, 0])
    np.savetxt(tmp_path / "b.csv", np.zeros((2, 2)), delimiter=",")

    def launch(v="0", w="0", a="a.txt", status=0):
        arrays = f"--in a[x]={a} --in b[x]=b.csv --out o[x]=o.npy --out p[x]=p.npy".split()
        message = clfit(
            "run", "k.cl", "--global", 2, *arrays, f"--set=v={v}", f"--set=w={w}", status=status
        ).stderr
        return (
            message
            if status
            else (np.load(tmp_path / "o.npy").tolist(), np.load(tmp_path / "p.npy").tolist())
        )

    return launch


@pytest.mark.parametrize(
    ("v", "whole"),
    [(f"{LARGE}.0", LARGE), ("-9.223372036854775807e18", 1 - 2**63), ("-0x20000000000001L", -LARGE)],
)
def test_set_keeps_every_digit_of_a_whole_number(run, v, whole):
    assert run(v, "0.1f,16777217.0") == ([whole] * 2, [[np.float32(0.1), 2**24]] * 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("v", -(2**63) - 1),
        ("v", f"{LARGE - 1}.5"),
        ("v", "1e-400"),
        ("w", "1e-50"),
        ("w", "1e39"),
        ("w", 2**24 + 1),
    ],
)
def test_set_refuses_what_the_type_cannot_hold(run, name, value):
    message = run(**{name: value}, status=2)
    assert "error[arg-out-of-range]" in message and f"cannot hold {value}." in message


@pytest.mark.parametrize("name", ["a.txt", "a.mtx"])
def test_text_is_read_as_the_type_of_its_parameter(run, tmp_path, name):
    a, b = np.array([[LARGE], [-LARGE]]), np.random.default_rng(1).normal(size=(2, 2))
    np.savetxt(tmp_path / "a.txt", a, fmt="%d")
    scipy.io.mmwrite(tmp_path / "a.mtx", a)
    np.savetxt(tmp_path / "b.csv", b, delimiter=",")
    assert run(a=name) == ([LARGE, -LARGE], b.astype(np.float32).tolist())


def test_text_that_the_parameter_cannot_hold_is_refused(run, tmp_path):
    np.savetxt(tmp_path / "a.txt", [1, 2.5])
    assert "a.txt, line 2" in run(status=2)


@pytest.mark.parametrize("command", ["spmv a.npy -x x.npy", "gemm a.npy x.npy"])
def test_values_change_only_as_far_as_the_chosen_precision_implies(clfit, tmp_path, command):
    def multiply(x, *flags, status=0):
        np.save(tmp_path / "x.npy", x)
        message = clfit(*command.split(), "-o", "y.npy", *flags, status=status).stderr
        return message if status else np.load(tmp_path / "y.npy").tolist()

    np.save(tmp_path / "a.npy", np.eye(2))
    assert multiply([1, LARGE + 1]) == [1, LARGE + 1]
    assert f"{LARGE} at index [1]" in multiply([1, LARGE], status=2)
    assert multiply([1, LARGE], "--precision", "f64") == [1, LARGE - 1]
    assert multiply([1, 1e-50], "--precision", "f32") == [1, 0]
    assert "would become zero" in multiply([1e-49, 1e-50], "--precision", "f32", status=2)
