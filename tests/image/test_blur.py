"""clfit blur on arrays, as a user runs it, judged by SciPy."""

import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

rng = np.random.default_rng(7)


def noise(shape, dtype):
    if np.dtype(dtype).kind == "f":
        return rng.uniform(-1, 1, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_blurred(result, image, sigma_y, sigma_x, mode="reflect"):
    exact = gaussian_filter(image.astype(np.float64), (sigma_y, sigma_x, 0)[: image.ndim], mode=mode)
    assert (result.dtype.name, result.shape) == (image.dtype.name, image.shape)
    # An integer is rounded once, so it is off by half a level and the sums' own error.
    assert abs(result - exact).max() <= {"float32": 2e-6, "float64": 1e-14}.get(image.dtype.name, 0.55)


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
    ],
)
def test_matches_scipy_and_keeps_the_type_and_shape(clfit, tmp_path, dtype, shape, sigma, border):
    image = noise(shape, dtype)
    np.save(tmp_path / "in.npy", image)
    small_groups = {"POCL_MAX_WORK_GROUP_SIZE": "16"}
    clfit("blur", "in.npy", "-o", "out.npy", "--sigma", sigma, "--border", border, env=small_groups)
    assert_blurred(np.load(tmp_path / "out.npy"), image, sigma, sigma, border)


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
        (np.ones((4, 4)), [], "--sigma is required"),
        (np.ones((3, 8, 8)), ["--sigma", "1"], "channels last"),
        (np.ones((4, 4), np.int64), ["--sigma", "1"], "elements are i64"),
    ],
)
def test_a_mistake_is_refused_and_the_old_output_stays(clfit, tmp_path, image, flags, words):
    np.save(tmp_path / "in.npy", image)
    (tmp_path / "out.npy").write_text("old")
    assert words in clfit("blur", "in.npy", "-o", "out.npy", *flags, status=2).stderr
    assert (tmp_path / "out.npy").read_text() == "old"
