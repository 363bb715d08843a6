"""The image files of clfit blur, judged by Pillow and tifffile."""

import io
import os
import zlib

import numpy as np
import pytest
import tifffile
from image_samples import DEEP, GREY, RGB, RGBA, by_pillow, by_tifffile, png, readable, unreadable
from PIL import Image, ImageCms
from scipy.ndimage import gaussian_filter

READABLE = readable()
UNREADABLE = unreadable()
ORIENTATION = 274


@pytest.fixture
def convert(clfit, tmp_path):
    """Copies a file's pixels to another format. The input's name gives no hint of its own."""

    def run(data, output, **options):
        (tmp_path / "input").write_bytes(data)
        return clfit("blur", "input", "-o", output, "--sigma", 0, "--quiet", **options).stderr

    return run


def assert_same(result, expected):
    assert result.dtype == expected.dtype
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("name", READABLE)
def test_reads_the_pixels(convert, tmp_path, name):
    data, pixels = READABLE[name]
    assert convert(data, "out.npy") == ""
    assert_same(np.load(tmp_path / "out.npy"), pixels)


@pytest.mark.parametrize("name", UNREADABLE)
def test_refuses_a_bad_file_and_leaves_nothing(convert, tmp_path, name):
    data, finding = UNREADABLE[name]
    assert convert(data, "out.png", status=2).startswith(f"error[{finding}]: input: ")
    assert os.listdir(tmp_path) == ["input"]


@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "PPM"])
def test_a_wrapped_border_reads_a_file_out_of_order(clfit, tmp_path, file_format):
    (tmp_path / "input").write_bytes(by_pillow(RGB, file_format))
    clfit("blur", "input", "-o", "out.ppm", "--sigma", 1, "--border", "wrap", "--max-alloc", "3KiB")
    exact = gaussian_filter(np.asarray(Image.open(tmp_path / "input"), float), (1, 1, 0), mode="wrap")
    assert abs(np.asarray(Image.open(tmp_path / "out.ppm")) - exact).max() < 0.501


def test_sixteen_bits_and_alpha_are_kept(convert, tmp_path):
    convert(READABLE["png 16-bit interlaced"][0], "a.PNG")
    assert_same(np.asarray(Image.open(tmp_path / "a.PNG")), (DEEP >> 8).astype(np.uint8))
    convert((tmp_path / "a.PNG").read_bytes(), "b.tiff")
    with tifffile.TiffFile(tmp_path / "b.tiff") as file:
        assert_same(file.asarray(), DEEP)
        assert file.pages[0].extrasamples == (tifffile.EXTRASAMPLE.UNASSALPHA,)


def test_a_pgm_keeps_its_maximum_or_is_stretched(convert, tmp_path):
    pgm = b"P5\n3 1\n1023\n\x00\x00\x01\x55\x03\xff"
    convert(pgm, "out.pgm")
    assert (tmp_path / "out.pgm").read_bytes() == pgm
    convert(pgm, "out.png")
    assert np.asarray(Image.open(tmp_path / "out.png")).tolist() == [[0, 21845, 65535]]


def test_the_profile_orientation_and_resolution_pass_through_every_format(convert, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    data = by_pillow(RGB, "JPEG", icc_profile=profile, exif=exif, dpi=(300, 150))
    pixels = np.asarray(Image.open(io.BytesIO(data)), float)
    for name in ["a.png", "b.tif", "c.jpg"]:
        assert convert(data, name) == ""
        data = (tmp_path / name).read_bytes()
        with Image.open(tmp_path / name) as image:
            assert (image.info["icc_profile"], image.getexif()[ORIENTATION]) == (profile, 6)
            assert [round(value) for value in image.info["dpi"]] == [300, 150]
    assert abs(np.asarray(Image.open(tmp_path / "c.jpg")) - pixels).mean() < 3
    warnings = convert(data, "d.ppm")
    assert "cannot hold the input's colour profile" in warnings and "orientation" in warnings


def test_a_png_keeps_its_profile_beside_other_marks_or_says_why_not(convert, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    chunk = b"name\0\0" + zlib.compress(profile)
    assert convert(png(1, 1, 8, 2, [b"abc"], sRGB=b"\0", cHRM=bytes(32), iCCP=chunk), "out.png") == ""
    assert Image.open(tmp_path / "out.png").info["icc_profile"] == profile
    assert "colour profile" in convert(png(1, 1, 8, 0, [b"a"], iCCP=chunk), "grey.png")


def test_gamma_and_chromaticities_pass_through_every_format(convert, tmp_path):
    points = np.array([31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000], ">u4")
    data = png(1, 1, 8, 2, [b"abc"], gAMA=(55556).to_bytes(4, "big"), cHRM=points.tobytes())
    for name in ["a.png", "b.tif", "c.jpg", "d.png"]:
        assert convert(data, name) == ""
        data = (tmp_path / name).read_bytes()
    info = Image.open(tmp_path / "d.png").info
    assert (info["gamma"], info["chromaticity"]) == (0.55556, tuple(points / 100000))
    assert "gamma" in convert(data, "e.ppm")


@pytest.mark.parametrize(
    "pixels, output, words",
    [
        (
            GREY.astype(np.float32),
            "out.png",
            "f32 samples, which PNG cannot hold.\n  fix: write .tif or .npy.",
        ),
        (RGBA, "out.jpg", "has alpha"),
        (RGB, "out.pgm", "has 3 channels"),
        (GREY, "out.webp", "unsupported-format"),
    ],
)
def test_refuses_an_output_that_cannot_hold_the_image(convert, tmp_path, pixels, output, words):
    assert words in convert(by_pillow(pixels, "TIFF"), output, status=2)
    assert os.listdir(tmp_path) == ["input"]


def test_a_band_that_is_not_alpha_does_not_become_it(convert):
    data = by_tifffile(RGBA, photometric="rgb", extrasamples=["unspecified"])
    assert "extra channel that is not alpha" in convert(data, "out.png", status=2)


@pytest.mark.parametrize("output", ["out.png", "out.tif", "out.jpg"])
def test_a_full_disk_is_reported_from_inside_each_library(convert, tmp_path, output):
    (tmp_path / output).symlink_to("/dev/full")
    assert "error[disk-full]" in convert(by_pillow(RGB, "PPM"), output, status=1)


@pytest.mark.parametrize(
    "planes, options",
    [(1, {"compression": "zlib"}), (2, {"planarconfig": "separate", "byteorder": ">"})],
)
def test_a_tiff_strip_too_large_to_hold_is_read_by_rows(clfit, tmp_path, planes, options):
    columns = np.arange(planes * 4200, dtype=np.uint16).reshape(planes, 4200, 1) * 7
    stripes = np.repeat(columns, 2048, axis=2).squeeze()
    tifffile.imwrite(tmp_path / "in.tif", stripes, photometric="minisblack", rowsperstrip=4200, **options)
    clfit("blur", "in.tif", "-o", "out.npy", "--sigma", 1, "--border", "wrap", "--memory", "4MiB")
    exact = gaussian_filter(columns.astype(float), (0, 1, 0), mode="wrap").transpose(1, 2, 0)
    assert abs(np.atleast_3d(np.load(tmp_path / "out.npy"))[:, ::89] - exact).max() < 0.55
