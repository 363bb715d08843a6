"""clfit blur on arrays, as a user runs it, judged by SciPy."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from judging import assert_near, blurred, noise


def assert_blurred(result, image, sigma_y, sigma_x, mode="reflect"):
    assert_near(result, blurred(image, (sigma_y, sigma_x), mode=mode), image.dtype)


@pytest.mark.parametrize(
    "dtype, shape, sigma, border",
    [
        (np.uint8, (61, 47, 3), 2, "reflect"),
        (np.uint16, (33, 1100, 1), 0.7, "mirror"),
        (np.int16, (40, 29, 2), 5, "nearest"),
        (np.int32, (19, 23, 4), 1.125, "wrap"),
        (np.float32, (70, 131), 3.3, "constant"),
        (np.float64, (3, 2), 9, "mirror"),
        (np.float32, (1, 1), 0.1, "reflect"),
        (np.float32, (50, 90, 3), 200, "wrap"),
        (np.int8, (20, 30, 7), 1, "reflect"),
        (np.uint32, (20, 30), 2, "constant"),
        (np.float16, (20, 30, 3), 1, "wrap"),
    ],
)
def test_matches_scipy_and_keeps_the_type_and_shape(clfit, tmp_path, dtype, shape, sigma, border):
    image = noise(shape, dtype)
    np.save(tmp_path / "in.npy", image)
    small_groups = {"POCL_MAX_WORK_GROUP_SIZE": "16"}
    clfit("blur", "in.npy", "-o", "out.npy", "--sigma", sigma, "--border", border, env=small_groups)
    assert_blurred(np.load(tmp_path / "out.npy"), image, sigma, sigma, border)


def test_wide_integers_bools_and_complex_numbers_keep_their_type(clfit, tmp_path):
    def result_for(image, sigma=1):
        np.save(tmp_path / "in.npy", image)
        clfit("blur", "in.npy", "-o", "out.npy", "--sigma", sigma)
        return np.load(tmp_path / "out.npy")

    wide = noise((20, 30), np.int64)
    assert np.array_equal(result_for(wide, 0), wide)
    assert_blurred(result_for(wide >> 20), wide >> 20, 1, 1)
    assert_blurred(result_for(wide > 0), wide > 0, 1, 1)
    parts = noise((20, 30, 2), np.float32)
    assert_blurred(result_for(parts.view(np.complex64)).view(np.float32), parts, 1, 1)


@pytest.mark.parametrize(
    "shape, flags, axes",
    [
        ((3, 9, 12), ["--last-axis", "columns"], (1, 2)),
        ((6, 7, 300), ["--last-axis", "channels"], (0, 1)),
        ((2, 3, 9, 12, 3), ["--resume"], (2, 3)),
        ((0, 9, 12, 1), [], (1, 2)),
    ],
)
def test_the_axes_before_the_rows_are_pages(clfit, tmp_path, shape, flags, axes):
    stack = noise(shape, np.uint8)
    np.save(tmp_path / "a.npy", stack)
    clfit("blur", "a.npy", "-o", "a.npy", "--sigma", 1, *flags)
    assert_near(np.load(tmp_path / "a.npy"), blurred(stack, axes=axes), np.uint8)


def test_each_axis_has_its_sigma_and_any_array_layout_may_replace_itself(clfit, tmp_path):
    image = np.asfortranarray(noise((30, 40), ">f4"))
    np.save(tmp_path / "a.npy", image)
    clfit("blur", "a.npy", "-o", "a.npy", "--sigma", 3, "--sigma-y", 0)
    assert_blurred(np.load(tmp_path / "a.npy"), image, 0, 3)


@pytest.mark.parametrize("sigma, border", [(1, "wrap"), (12, "reflect")])
def test_slices_keep_to_the_limits_and_leave_no_seams(clfit, faulty, tmp_path, sigma, border):
    np.save(tmp_path / "in.npy", noise((120, 500), np.float32))
    job = ["blur", "in.npy", "--sigma", sigma, "--border", border]
    tight = ["--memory", "48KiB", "--max-alloc", "16KiB"]
    clfit(*job, "-o", "whole.npy")
    clfit(*job, "-o", "sliced.npy", *tight, "--report", "r.json", env=faulty(memory=49152, max_alloc=16384))
    assert (tmp_path / "sliced.npy").read_bytes() == (tmp_path / "whole.npy").read_bytes()
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["slices"] > 10 and report["peak_device_bytes"] <= 49152
    assert f"{report['slices']} slices" in clfit(*job, *tight, "--plan").stdout


@pytest.mark.parametrize(
    "image, flags, words",
    [
        (np.ones((4, 4)), ["--sigma", "-1"], "bad-filter]: sigma is -1"),
        (np.ones((4, 4)), ["--sigma", "nan"], "bad-filter]: sigma is nan"),
        (np.ones((4, 4)), ["--sigma", "1e9"], "0 to 1000"),
        (np.ones((4, 4)), ["--sigma", "1,5"], "--sigma-x"),
        (np.ones((4, 4)), ["--sigma", "0x10"], "not one number"),
        (np.ones((4, 4)), [], "--sigma is required"),
        (np.ones((3, 8, 8)), ["--sigma", "1"], "--last-axis columns"),
        (np.ones((50, 40, 32)), ["--sigma", "1"], "--last-axis columns"),
        (np.ones(4), ["--sigma", "1"], "rows and columns"),
        (np.full((4, 4), 2**53 + 1), ["--sigma", "1"], "the sample 9007199254740993"),
    ],
)
def test_a_mistake_is_refused_and_the_old_output_stays(clfit, tmp_path, image, flags, words):
    np.save(tmp_path / "in.npy", image)
    (tmp_path / "out.npy").write_text("old")
    assert words in clfit("blur", "in.npy", "-o", "out.npy", *flags, status=2).stderr
    assert (tmp_path / "out.npy").read_text() == "old"


def test_a_journal_of_release_0_1_0_is_taken_only_for_its_own_job(clfit, tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 64 400 255\n" + bytes(range(256)) * 100)
    shutil.copy(Path(__file__).with_name("blur-0.1.0.journal"), tmp_path / "o.png.journal")
    job = ["blur", "a.pgm", "-o", "o.png", "--sigma", 1, "--resume", "--border"]
    assert "border was mirror, and is now wrap" in clfit(*job, "wrap", status=2).stderr
    clfit(*job, "mirror")
    assert not (tmp_path / "o.png.journal").exists()
