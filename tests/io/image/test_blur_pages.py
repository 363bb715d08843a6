"""Every page and frame of a file is blurred and kept, judged by SciPy, tifffile and Pillow."""

import io
import json
import os
import struct

import numpy as np
import pytest
import tifffile
from image_samples import GREY, RGB, by_pillow, by_tifffile
from judging import assert_near, blurred, noise, weighted
from PIL import Image, ImageSequence
from support.jobs import TWO_DEVICES

PLANES = (-2, -1)


def frames_of(source, mode):
    with Image.open(source) as image:
        return [np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(image)]


def by_pillow_as_frames(arrays, file_format, **options):
    first, *others = map(Image.fromarray, arrays)
    return by_pillow(first, file_format, save_all=True, append_images=others, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "byteorder": ">", "metadata": {"axes": "TZCYX", "Labels": list("abcdefghijkl")}},
        {"imagej": True, "truncate": True, "metadata": {"axes": "TZCYX", "spacing": 0.5, "unit": "um"}},
        {"ome": True, "photometric": "minisblack", "compression": "zlib", "metadata": {"axes": "TZCYX"}},
        {"photometric": "minisblack", "truncate": True},
        {"photometric": "minisblack", "planarconfig": "separate", "bigtiff": True},
    ],
)
def test_a_stack_replaces_itself_with_its_axes_and_description(clfit, tmp_path, options):
    stack = noise((2, 3, 2, 21, 30), np.uint16)
    path = tmp_path / "a.tif"

    def meaning():
        with tifffile.TiffFile(path) as file:
            return file.series[0].axes, file.pages[0].description, file.imagej_metadata, len(file.pages)

    tifffile.imwrite(path, stack, **options)
    before = meaning()
    clfit("blur", "a.tif", "-o", "a.tif", "--sigma", 1)
    assert meaning() == before
    assert_near(tifffile.imread(path), blurred(stack, axes=PLANES), np.uint16)


def test_the_planes_of_an_imagej_stack_follow_one_another(clfit, tmp_path):
    stack = noise((3, 7, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True)
    clfit("blur", "a.tif", "-o", "b.tif", "--sigma", 0)
    assert stack.tobytes() in (tmp_path / "b.tif").read_bytes()


def test_a_cut_imagej_stack_is_refused_but_a_plane_saved_from_one_is_read(clfit, tmp_path):
    (tmp_path / "cut.tif").write_bytes(by_tifffile(np.stack([GREY] * 5), imagej=True, truncate=True)[:-2000])
    assert "5 planes" in clfit("blur", "cut.tif", "-o", "o.npy", "--sigma", 0, status=2).stderr
    (tmp_path / "one.tif").write_bytes(by_pillow(GREY, "TIFF", description="ImageJ=1.53\nimages=5\n"))
    clfit("blur", "one.tif", "-o", "o.npy", "--sigma", 0)
    assert np.array_equal(np.load(tmp_path / "o.npy"), GREY)


def write_unlike_pages(path):
    """Returns each page's right result and its type."""
    grey, heights, colours = (
        noise((61, 47), np.uint8),
        noise((50, 90), np.float32),
        noise((33, 40, 4), np.uint16),
    )
    heights[heights > 0.8] = -9999
    wide = noise((20, 31), np.uint32)
    with tifffile.TiffWriter(path) as file:
        file.write(grey, extratags=[(285, "s", 0, "first")])
        file.write(heights, compression="zlib", extratags=[(42113, "s", 0, "-9999")])
        file.write(colours, photometric="rgb", extrasamples=["unassalpha"])
        file.write(wide)
    alpha = colours[..., 3:]
    return [
        (blurred(grey, mode="wrap"), np.uint8),
        (np.where(heights == -9999, -9999, weighted(heights, heights != -9999, mode="wrap")), np.float32),
        (np.dstack([weighted(colours[..., :3], alpha, mode="wrap"), blurred(alpha, mode="wrap")]), np.uint16),
        (blurred(wide, mode="wrap"), np.uint32),
    ]


def test_unlike_pages_give_the_same_file_however_the_job_is_run(clfit, faulty, tmp_path):
    expected = write_unlike_pages(tmp_path / "a.tif")
    job = ["blur", "a.tif", "--sigma", 1, "--border", "wrap", "-o"]
    clfit(*job, "whole.tif")
    with tifffile.TiffFile(tmp_path / "whole.tif") as file:
        for page, (exact, dtype) in zip(file.pages, expected, strict=True):
            assert_near(page.asarray(), exact, dtype)
        assert file.pages[0].tags["PageName"].value == "first"

    def assert_same_file():
        assert (tmp_path / "o.tif").read_bytes() == (tmp_path / "whole.tif").read_bytes()
        (tmp_path / "o.tif").unlink()

    small = ["--memory", "12KiB"]
    for flags, env in [
        ([*small, "--transfer", "copy"], {}),
        ([*small, "--timeout", 100], {}),
        ([*small, "--device", "all"], TWO_DEVICES),
    ]:
        clfit(*job, "o.tif", *flags, env=env)
        assert_same_file()
    clfit(*job, "o.tif", *small, "--resume", env=faulty(launches=1, call=12, signal=9, pace=2), status=-9)
    clfit(*job, "o.tif", *small, "--resume", "--report", "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["resumed_slices"] > 0
    assert_same_file()


@pytest.mark.parametrize("in_subifds", [False, True])
def test_an_overview_is_blurred_at_its_own_scale_and_is_no_page_of_a_picture(clfit, tmp_path, in_subifds):
    image = noise((40, 60), np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(image, subifds=2 if in_subifds else None, metadata=None, tile=(16, 16))
        for step in (2, 4):
            file.write(image[::step, ::step], subfiletype=1, metadata=None)
    clfit("blur", "a.tif", "-o", "b.tif", "--sigma", 2)
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        levels = [file.pages[0], *file.pages[0].pages] if in_subifds else file.pages
        for step, level in zip((1, 2, 4), levels, strict=True):
            assert level.is_reduced == (step > 1)
            assert_near(level.asarray(), blurred(image[::step, ::step], 2 / step), np.uint8)
    clfit("blur", "a.tif", "-o", "b.png", "--sigma", 2)
    assert_near(np.asarray(Image.open(tmp_path / "b.png")), blurred(image, 2), np.uint8)


def test_a_thumbnail_that_cannot_be_decoded_does_not_stop_the_image(clfit, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB[::4, ::4], photometric="cielab", subfiletype=1, metadata=None)
        file.write(RGB, metadata=None)
    assert "a thumbnail" in clfit("blur", "a.tif", "-o", "b.tif", "--sigma", 0).stderr
    assert np.array_equal(tifffile.imread(tmp_path / "b.tif"), RGB)


def test_many_pages_share_one_kernel(clfit, tmp_path):
    stack = noise((1500, 6, 7), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack")
    clfit("blur", "a.tif", "-o", "b.npy", "--sigma", 1, env={"CLFIT_CACHE_DIR": str(tmp_path / "cache")})
    assert_near(np.load(tmp_path / "b.npy"), blurred(stack, axes=PLANES), np.uint8)
    assert len([path for path in (tmp_path / "cache").rglob("*") if path.is_file()]) <= 2


@pytest.mark.parametrize(
    "options", [{"disposal": [0, 1, 2, 0], "blend": [0, 0, 0, 0]}, {"default_image": True}]
)
def test_an_animated_png_keeps_its_frames_and_their_times(clfit, tmp_path, options):
    frames = [np.dstack([RGB, np.full_like(GREY, 255)]) for _ in range(4)]
    for index, frame in enumerate(frames):
        frame[5 * index : 5 * index + 9, 20:30, :3] = 60 * index
    data = by_pillow_as_frames(frames, "PNG", duration=[40, 80, 120, 160], loop=3, **options)
    (tmp_path / "a.png").write_bytes(data)
    clfit("blur", "a.png", "-o", "a.png", "--sigma", 1)
    shown = frames_of(io.BytesIO(data), "RGBA")
    for result, frame in zip(frames_of(tmp_path / "a.png", "RGBA"), shown, strict=True):
        alpha = frame[..., 3:]
        exact = np.dstack([weighted(frame[..., :3], alpha), blurred(alpha)])
        assert_near(result[~np.isnan(exact)], exact[~np.isnan(exact)], np.uint8)

    def times(source):
        return [
            (frame.info.get("duration"), frame.info["loop"])
            for frame in ImageSequence.Iterator(Image.open(source))
        ]

    assert times(tmp_path / "a.png") == times(io.BytesIO(data))


def test_a_frame_is_drawn_over_the_one_before_by_its_alpha(clfit, tmp_path):
    below, above = (
        np.full((4, 4, 4), (200, 0, 0, 255), np.uint8),
        np.full((4, 4, 4), (0, 100, 0, 51), np.uint8),
    )
    (tmp_path / "a.png").write_bytes(by_pillow_as_frames([below, above], "PNG", blend=1))
    clfit("blur", "a.png", "-o", "a.npy", "--sigma", 0)
    assert np.load(tmp_path / "a.npy")[:, 0, 0].tolist() == [[200, 0, 0, 255], [160, 20, 0, 255]]


def test_the_frames_of_a_jpeg_are_kept(clfit, tmp_path):
    pictures = [blurred(image, 3).astype(np.uint8) for image in (RGB, ~RGB // 2, RGB[:20])]
    mpo = by_pillow_as_frames(pictures[:2], "MPO")
    (tmp_path / "a.jpg").write_bytes(mpo)
    clfit("blur", "a.jpg", "-o", "a.jpg", "--sigma", 1)
    for result, frame in zip(
        frames_of(tmp_path / "a.jpg", "RGB"), frames_of(io.BytesIO(mpo), "RGB"), strict=True
    ):
        assert abs(result - blurred(frame)).mean() < 1.5

    parts = [by_pillow(picture, "JPEG") for picture in pictures]
    (tmp_path / "b.jpg").write_bytes(b"".join(parts))
    clfit("blur", "b.jpg", "-o", "b.tif", "--sigma", 0)
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        for page, part in zip(file.pages, parts, strict=True):
            assert np.array_equal(page.asarray(), Image.open(io.BytesIO(part)))


def test_the_images_of_a_pnm_are_kept(clfit, tmp_path):
    (tmp_path / "a").write_bytes(
        b"P2 2 1 9 # P5\n1 2\nP6 1 1 255\nabc\nP5 1 1 1000\n" + struct.pack(">H", 999)
    )
    clfit("blur", "a", "-o", "a.pnm", "--sigma", 0)
    assert (tmp_path / "a.pnm").read_bytes() == b"P5\n2 1\n9\n\1\2P6\n1 1\n255\nabcP5\n1 1\n1000\n\3\xe7"


@pytest.mark.parametrize("output", ["o.png", "o.jpg", "o.pgm", "o.npy"])
def test_a_format_that_cannot_hold_the_pages_is_refused_before_the_job(clfit, tmp_path, output):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GREY)
        file.write(GREY[1:])
    error = clfit("blur", "a.tif", "-o", output, "--sigma", 1, status=2).stderr
    assert "format-cannot-hold" in error and "2 pages" in error and "write .tif." in error
    assert os.listdir(tmp_path) == ["a.tif"]
