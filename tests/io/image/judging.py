"""What a blur should give, by SciPy in float64."""

import numpy as np
from scipy.ndimage import gaussian_filter

rng = np.random.default_rng(7)


def noise(shape, dtype):
    if np.dtype(dtype).kind == "f":
        return rng.uniform(-1, 1, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def blurred(image, sigma=1, axes=(0, 1), mode="reflect"):
    """`axes` are those of the rows and the columns, and `sigma` may be one for each."""
    sigmas = np.zeros(image.ndim)
    sigmas[list(axes)] = sigma
    return gaussian_filter(image.astype(np.float64), sigmas, mode=mode)


def weighted(image, weights, **options):
    """The weighted average, which is NaN where all weights are zero."""
    weights = np.broadcast_to(weights, image.shape).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return blurred(np.where(weights > 0, image, 0) * weights, **options) / blurred(weights, **options)


def assert_near(result, exact, dtype):
    assert (result.dtype.name, result.shape) == (np.dtype(dtype).name, exact.shape)
    # An integer is rounded once, so it is off by half a level and the sums' own error.
    relative = {"float16": 5e-4, "float32": 2e-6, "float64": 1e-14}.get(result.dtype.name)
    tolerance = 0.55 if relative is None else relative * abs(exact).max(initial=1)
    np.testing.assert_allclose(result.astype(np.float64), exact, rtol=0, atol=tolerance)
