"""What newer versions and extensions of OpenCL allow is no finding, and their own rules are checked."""

import pytest

IMAGE_TYPES = {"2D": 0x10F1, "3D": 0x10F2, "2D array": 0x10F3, "1D": 0x10F4, "1D array": 0x10F5}
READ_WRITE, READ_ONLY = 1, 4


@pytest.fixture
def on_newer_driver(check):
    return lambda *words: check(*words, env=check.simulated | {"OPENCL_LAYERS": str(check.newer_driver)})


@pytest.mark.parametrize(
    ("flags", "is_written", "ids"),
    [(0, 0, set()), (READ_ONLY, 0, set()), (READ_WRITE, 0, {"invalid-flags"}), (0, 1, {"access-flags"})],
)
def test_immutable_memory_may_be_made_and_read(on_newer_driver, flags, is_written, ids):
    result = on_newer_driver("immutable_buffer", flags, is_written)
    assert result.ids == ids
    assert all("CL_MEM_IMMUTABLE_EXT" in finding["message"] for finding in result.findings)


def test_a_local_argument_may_be_empty_from_opencl_3_1(check, on_newer_driver):
    assert check("local_of_no_bytes").ids == {"arg-size-mismatch"}
    assert on_newer_driver("local_of_no_bytes").ids == set()


@pytest.mark.parametrize("image_type", IMAGE_TYPES.values(), ids=IMAGE_TYPES)
def test_an_origin_may_hold_a_mip_level(on_newer_driver, image_type):
    assert on_newer_driver("mip_levels", image_type, 2, 2, 2).ids == set()
    assert on_newer_driver("mip_levels", image_type, 2, 2, 3).ids == {"buffer-overrun"}


def test_mip_levels_are_counted_and_told_apart(on_newer_driver):
    assert on_newer_driver("mip_levels", IMAGE_TYPES["2D"], 3, 3, 1).ids == {"invalid-region"}
    assert on_newer_driver("mip_levels", IMAGE_TYPES["2D"], 1, 2, 2).ids == {"read-before-write"}
