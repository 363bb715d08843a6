"""What only the real almaif driver of PoCL 6.0 can show. test_host_programs.py runs with it too."""

import pytest


@pytest.fixture(autouse=True)
def needs_driver(driver):
    if not driver:
        pytest.skip("the real driver was not asked for")


def test_built_ins_run_behind_the_driver_s_barriers(on_board, host):
    # Without id 65535 the driver sends barriers, in place of waiting itself.
    _, report = on_board("env", "POCL_ALMAIF0_PARAMETERS=0x40000000,board,0,1", host, "built_ins")
    assert report["packets"] > 201


@pytest.mark.parametrize("settings", [{"absolute_addresses": True}, {"pointer_bytes": 4}])
def test_the_layer_sends_the_same_bytes(on_board, host, monkeypatch, settings):
    real = on_board(host, "packets", **settings)[0].stdout
    monkeypatch.delenv("CLFIT_ALMAIF_OPENCL")
    assert on_board(host, "packets", **settings)[0].stdout == real
