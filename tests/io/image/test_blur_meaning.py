"""What gives pixels their meaning survives a blur, and decides which of them count."""

import io

import numpy as np
import pytest
import tifffile
from image_samples import GREY, RGB, by_pillow, by_tifffile, png
from judging import assert_near, blurred, noise, weighted
from PIL import Image, PngImagePlugin

NO_DATA = 42113
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">\xc3\xa9</x:xmpmeta>'
MAP_TAGS = [
    (33550, "d", 3, (0.1, 0.1, 0.0)),
    (33922, "d", 6, (0, 0, 0, 500000.125, 4649776.22482, 0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (34737, "s", 0, "UTM 33N|"),
    (42112, "s", 0, '<GDALMetadata><Item name="SCALE" sample="0">0.5</Item></GDALMetadata>'),
    (50844, "d", 92, tuple(np.arange(92) / 7)),
    (700, "B", len(XMP), XMP),
    (274, "H", 1, 3),
    (65000, "2i", 1, (-1, 3)),
]


@pytest.fixture
def blur(clfit, tmp_path):
    """Blurs a file's bytes, and returns the path of the result."""

    def run(data, output, *flags):
        (tmp_path / "input").write_bytes(data)
        run.stderr = clfit("blur", "input", "-o", output, "--quiet", *(flags or ["--sigma", 1])).stderr
        return tmp_path / output

    return run


def tags_of(source):
    with tifffile.TiffFile(source) as file:
        return {tag.code: (tag.dtype, np.asarray(tag.value).tolist()) for tag in file.pages[0].tags}


@pytest.mark.parametrize("byte_order", "<>")
def test_a_tiff_keeps_every_tag_exactly(blur, byte_order):
    data = by_tifffile(
        GREY, extratags=MAP_TAGS, byteorder=byte_order, resolution=((10**9, 7), (3, 11), "centimeter")
    )
    before, after = tags_of(io.BytesIO(data)), tags_of(blur(data, "o.tif"))
    strip_tags = {273, 278, 279}
    assert {code: after[code] for code in before.keys() - strip_tags} == {
        code: before[code] for code in before.keys() - strip_tags
    }
    blur(data, "o.png")
    assert "cannot hold the input's georeferencing" in blur.stderr


def test_statistics_of_the_old_pixels_are_removed(blur):
    xml = '<GDALMetadata><Item name="STATISTICS_MEAN">3</Item><Item name="A">1</Item></GDALMetadata>'
    result = blur(by_tifffile(GREY, extratags=[(42112, "s", 0, xml)]), "o.tif")
    assert tags_of(result)[42112][1] == '<GDALMetadata><Item name="A">1</Item></GDALMetadata>'


JPEG = by_pillow(RGB, "JPEG")


@pytest.mark.parametrize(
    "name, data, words",
    [
        ("a.tif", by_tifffile(GREY, extratags=[(37724, "B", 6, b"layers")]), "Photoshop's layers"),
        ("a.jpg", JPEG + bytes(100_000), "after its last image"),
        ("a.jpg", JPEG[:2] + b"\xff\xe3\x80\x02" + bytes(0x8000) + JPEG[2:], "APP3"),
    ],
    ids=["layers", "video", "raw image"],
)
def test_what_cannot_be_copied_is_not_lost_from_the_only_copy(clfit, tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    assert words in clfit("blur", name, "-o", name, "--sigma", 1, status=2).stderr
    assert (tmp_path / name).read_bytes() == data
    assert words in clfit("blur", name, "-o", "other.tif", "--sigma", 1).stderr


@pytest.mark.parametrize(
    "dtype, value, text",
    [
        (np.uint8, 0, "0"),
        (np.int16, -32768, " -32768.0"),
        (np.uint64, 2**64 - 1, "18446744073709551615"),
        (np.float32, np.nan, "nan"),
        (np.float32, np.finfo(np.float32).min, "-3.40282e+38"),
        (np.float64, -9999.9, "-9999,9"),
    ],
)
def test_no_data_is_left_out_of_each_band_and_stays(blur, dtype, value, text):
    bands = (1 + noise((30, 41, 2), np.uint8) // 2).astype(dtype)
    is_valid = noise(bands.shape, np.uint8) > 60
    is_valid[8:24, 10:30, 0] = False
    bands[~is_valid] = value
    data = by_tifffile(bands, planarconfig="contig", extratags=[(NO_DATA, "s", 0, text)])
    result = tifffile.imread(blur(data, "o.tif"))
    np.testing.assert_array_equal(result[~is_valid], bands[~is_valid])
    assert_near(result[is_valid], weighted(bands, is_valid)[is_valid], dtype)


def test_an_average_never_turns_into_no_data(blur):
    stripes = np.tile(np.int16([-1, 1]), (4, 20))
    result = tifffile.imread(blur(by_tifffile(stripes, extratags=[(NO_DATA, "s", 0, "0")]), "o.tif"))
    assert set(result.ravel()) == {-1, 1}


def test_the_real_part_of_a_complex_number_says_whether_it_is_no_data(blur):
    samples = np.full((9, 9), 3 + 4j, np.complex64)
    samples[4, 4] = -9999
    result = tifffile.imread(blur(by_tifffile(samples, extratags=[(NO_DATA, "s", 0, "-9999")]), "o.tif"))
    np.testing.assert_allclose(result, samples, rtol=1e-6)


def test_floats_that_nothing_shows_stay_as_they_are(blur):
    pixels = noise((12, 12, 4), np.float32) * np.float32([1, 1, 1, 0])
    assert np.array_equal(tifffile.imread(blur(by_tifffile(pixels, photometric="rgb"), "o.tif")), pixels)


def test_tiles_that_are_left_out_hold_no_data(blur):
    tiles = (None if index == 1 else np.full((16, 16), 7, np.int16) for index in range(4))
    data = by_tifffile(
        tiles, shape=(30, 30), dtype=np.int16, tile=(16, 16), extratags=[(NO_DATA, "s", 0, "-5")]
    )
    expected = np.full((30, 30), 7)
    expected[:16, 16:] = -5
    assert np.array_equal(tifffile.imread(blur(data, "o.tif")), expected)


def test_masked_pixels_are_left_out_and_the_mask_stays(blur):
    is_valid, data = GREY > 80, io.BytesIO()
    with tifffile.TiffWriter(data) as file:
        file.write(RGB, metadata=None)
        file.write(is_valid, photometric="mask", subfiletype=4, metadata=None)
    with tifffile.TiffFile(blur(data.getvalue(), "o.tif")) as file:
        image, mask = file.pages
        assert mask.is_mask and np.array_equal(mask.asarray(), is_valid)
        assert_near(
            image.asarray(), np.where(is_valid[..., None], weighted(RGB, is_valid[..., None]), RGB), np.uint8
        )
    assert np.array_equal(np.asarray(Image.open(blur(data.getvalue(), "o.png")))[..., 3], is_valid * 255)


def gdal_metadata(items):
    return (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")


@pytest.mark.parametrize("other_tags", [[], [(NO_DATA, "s", 0, "0")]])
def test_a_no_data_colour_is_left_out_only_where_all_channels_have_it(blur, other_tags):
    image = RGB.copy()
    image[GREY < 80] = 0, 0, 9
    image[GREY > 200] = 0, 50, 9
    is_valid = (image != (0, 0, 9)).any(axis=2, keepdims=True)
    tags = [gdal_metadata('<Item name="NODATA_VALUES">0 0 9</Item>'), *other_tags]
    with tifffile.TiffFile(blur(by_tifffile(image, extratags=tags), "o.tif")) as file:
        result, mask = (page.asarray() for page in file.pages)
    assert_near(result, np.where(is_valid, weighted(image, is_valid), image), np.uint8)
    assert np.array_equal(mask, is_valid[..., 0])


def test_a_band_that_gdal_calls_something_else_is_not_alpha(blur):
    image = np.dstack([RGB, GREY])
    role = gdal_metadata('<Item name="COLORINTERP" sample="3" role="colorinterp">Undefined</Item>')
    data = by_tifffile(image, extrasamples=["unassalpha"], extratags=[role])
    assert_near(tifffile.imread(blur(data, "o.tif")), blurred(image), np.uint8)


@pytest.mark.parametrize("role, value", [("scale", "0.004"), ("offset", "-10"), ("unittype", "m")])
def test_the_colour_table_of_a_calibrated_band_is_not_applied(blur, role, value):
    table = noise((3, 256), np.uint16)
    item = gdal_metadata(f'<Item name="{role.upper()}" sample="0" role="{role}">{value}</Item>')
    with tifffile.TiffFile(blur(by_tifffile(GREY, colormap=table, extratags=[item]), "o.tif")) as file:
        assert_near(file.asarray(), blurred(GREY), np.uint8)
        assert np.array_equal(file.pages[0].colormap, table)


def test_a_cmyk_jpeg_keeps_its_resolution_and_its_inks(blur):
    data = io.BytesIO()
    Image.new("CMYK", (45, 37), (10, 80, 160, 240)).save(data, "JPEG", dpi=(300, 150))
    with Image.open(blur(data.getvalue(), "o.jpg")) as image:
        assert image.info["dpi"] == (300, 150)
        np.testing.assert_allclose(image.getpixel((5, 5)), (10, 80, 160, 240), atol=2)


@pytest.mark.parametrize("border", ["reflect", "constant"])
def test_straight_alpha_weights_the_colours(blur, border):
    alpha = GREY[..., None].copy()
    alpha[:, 25:] = 0
    result = blur(by_pillow(np.dstack([RGB, alpha]), "PNG"), "o.png", "--sigma", 1, "--border", border)
    colours = weighted(RGB, alpha, mode=border)
    # Where nothing shows, the colours have their plain average.
    colours = np.where(np.isnan(colours), weighted(RGB, 1, mode=border), colours)
    assert_near(np.asarray(Image.open(result)), np.dstack([colours, blurred(alpha, mode=border)]), np.uint8)


@pytest.mark.parametrize("role", ["unspecified", "assocalpha", "unassalpha"])
def test_each_extra_band_keeps_its_role_and_only_straight_alpha_weights(blur, role):
    bands = abs(noise((20, 25, 6), np.float32))
    data = by_tifffile(bands, photometric="rgb", extrasamples=["unspecified", role, "unspecified"])
    exact = weighted(bands, bands[..., 4:5] if role == "unassalpha" else 1)
    exact[..., 4] = blurred(bands[..., 4])
    result = blur(data, "o.tif")
    assert_near(tifffile.imread(result), exact, np.float32)
    assert tags_of(result)[338] == tags_of(io.BytesIO(data))[338]


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_display_table_is_carried_over_and_not_applied(blur, kind):
    table = noise((3, 256), np.uint16)
    data = by_tifffile(GREY, colormap=table, **{kind: True})
    with tifffile.TiffFile(blur(data, "o.tif")) as file:
        assert_near(file.asarray(), blurred(GREY), np.uint8)
        assert file.pages[0].photometric == tifffile.PHOTOMETRIC.PALETTE
        assert np.array_equal(file.pages[0].colormap, table)
    with Image.open(blur(data, "o.png")) as image:
        assert_near(np.asarray(image), blurred(GREY), np.uint8)
        assert image.getpalette() == (table.T >> 8).ravel().tolist()


def test_a_palette_picture_is_blurred_as_colours(blur):
    table = noise((3, 256), np.uint16)
    result = tifffile.imread(blur(by_tifffile(GREY, colormap=table), "o.tif"))
    assert_near(result, blurred((table.T >> 8)[GREY]), np.uint8)


def test_zero_stays_white_in_a_tiff_and_a_picture_looks_the_same(blur):
    data = by_tifffile(GREY, photometric="miniswhite")
    with tifffile.TiffFile(blur(data, "o.tif")) as file:
        assert file.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
        assert_near(file.asarray(), blurred(GREY), np.uint8)
    assert_near(np.asarray(Image.open(blur(data, "o.png"))), blurred(~GREY), np.uint8)


def test_twelve_bits_keep_their_values_in_a_tiff_and_are_marked_in_a_png(blur):
    data = io.BytesIO(by_tifffile(np.uint8([[0x12, 0x3F, 0xFF]]), metadata=None))
    with tifffile.TiffFile(data) as file:
        file.pages[0].tags["BitsPerSample"].overwrite(12)
        file.pages[0].tags["ImageWidth"].overwrite(2)
    result = blur(data.getvalue(), "o.tif", "--sigma", 0)
    assert tifffile.imread(result).tolist() == [[0x123, 0xFFF]] and tags_of(result)[281][1] == 4095
    assert b"sBIT\x0c" in blur(data.getvalue(), "o.png", "--sigma", 0).read_bytes()


def test_exif_xmp_and_the_description_pass_through_every_format(blur):
    exif = Image.Exif()
    exif[271], exif[0x8825], exif[0x8769] = (
        "maker",
        {1: "N", 2: (48.0, 8.0, 15.5)},
        {0x9003: "2020:01:02 03:04:05"},
    )
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", "a lake", zip=True)
    text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    data = by_pillow(RGB, "PNG", exif=exif, pnginfo=text)
    for name in ["a.tif", "b.jpg", "c.png"]:
        path = blur(data, name)
        data = path.read_bytes()
        with Image.open(path) as image:
            kept = image.getexif()
            assert (kept[270], kept[271], kept.get_ifd(0x8825), kept.get_ifd(0x8769)) == (
                "a lake",
                "maker",
                exif[0x8825],
                exif[0x8769],
            )
        assert XMP in data and blur.stderr == ""


def test_a_png_keeps_its_text_its_scale_and_its_significant_bits(blur):
    chunks = {"sBIT": b"\5", "sCAL": b"\0011.5\0002.5", "tEXt": b"Lab\0north", "oFFs": bytes(9)}
    result = blur(png(1, 1, 8, 0, [b"a"], **chunks), "o.png").read_bytes()
    assert all(name.encode() + contents in result for name, contents in chunks.items())


@pytest.mark.parametrize(
    ("name", "text", "status", "message"),
    [
        (
            "a.tif.aux.xml",
            "<PAMDataset><PAMRasterBand><NoDataValue>0</NoDataValue>",
            2,
            "no-data value is in",
        ),
        ("a.tif.msk", "", 2, "mask is in"),
        ("a.tfw", "30 0 0 -30 500000 4000000", 0, "copy it to b.tfw"),
        ("a.tif.aux.xml", '<PAMDataset><MDI key="STATISTICS_MEAN">3</MDI>', 0, None),
    ],
)
def test_what_a_file_beside_the_image_says_is_not_passed_over(clfit, tmp_path, name, text, status, message):
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    (tmp_path / name).write_text(text)
    result = clfit("blur", "a.tif", "-o", "b.tif", "--sigma", 1, "--quiet", status=status)
    assert message in result.stderr if message else not result.stderr
    assert (tmp_path / "b.tif").exists() == (status == 0)


def test_a_text_that_is_too_long_is_left_out_with_a_warning_and_not_cut(blur):
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", "a" * (17 << 20), zip=True)
    with Image.open(blur(by_pillow(RGB, "PNG", pnginfo=text), "a.tif")) as image:
        assert 270 not in image.getexif()
    assert "more than 16 MiB" in blur.stderr
