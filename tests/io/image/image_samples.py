"""Image files of every kind that clfit reads, each with the pixels that it holds."""

import io
import struct
import zlib

import numpy as np
import tifffile
from PIL import Image

rng = np.random.default_rng(3)
GREY = rng.integers(0, 256, (37, 45), np.uint8)
RGBA = rng.integers(0, 256, (37, 45, 4), np.uint8)
RGB = RGBA[..., :3]
DEEP = rng.integers(0, 65536, (37, 45, 4), np.uint16)
PALETTE = rng.integers(0, 256, (16, 4), np.uint8)


def by_pillow(image, file_format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, file_format, **options)
    return file.getvalue()


def by_tifffile(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def as_pillow_reads(data):
    return data, np.asarray(Image.open(io.BytesIO(data)))


def png(columns, rows, depth, colour_type, lines, interlaced=False, **chunks):
    """Pillow writes no interlaced files, and no 16-bit colour."""
    header = struct.pack(">IIBBBBB", columns, rows, depth, colour_type, 0, 0, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + line for line in lines))
    data = b"\x89PNG\r\n\x1a\n"
    for name, contents in {"IHDR": header, **chunks, "IDAT": pixels, "IEND": b""}.items():
        body = name.encode() + contents
        data += struct.pack(">I", len(contents)) + body + struct.pack(">I", zlib.crc32(body))
    return data


def interlaced_lines(image):
    passes = [
        (0, 8, 0, 8),
        (0, 8, 4, 8),
        (4, 8, 0, 4),
        (0, 4, 2, 4),
        (2, 4, 0, 2),
        (0, 2, 1, 2),
        (1, 2, 0, 1),
    ]
    return [row.astype(">u2").tobytes() for y, down, x, along in passes for row in image[y::down, x::along]]


def packed_lines(image, bits):
    return [np.packbits(np.unpackbits(row[:, None], axis=1)[:, -bits:]).tobytes() for row in image]


def readable():
    indices = GREY % 16
    colour_map = np.zeros((3, 256), np.uint16)
    colour_map[:, :16] = PALETTE[:, :3].T.astype(np.uint16) * 257
    floats = rng.standard_normal((37, 45)).astype(np.float32)
    cmyk = Image.frombytes("CMYK", (45, 37), RGBA.tobytes())
    plain = "P2\r\n# a comment\r\n45 37\r\n255\r\n" + "\r\n".join(" ".join(map(str, row)) for row in GREY)
    tables = {"PLTE": PALETTE[:, :3].tobytes(), "tRNS": PALETTE[:, 3].tobytes()}
    jpeg, jpeg_pixels = as_pillow_reads(by_pillow(RGB, "JPEG"))
    tiles = (GREY[:16, :16] if index == 0 else None for index in range(256))
    corner = np.pad(GREY[:16, :16], (0, 240))
    return {
        "png 2-bit grey": (png(45, 37, 2, 0, packed_lines(GREY % 4, 2)), GREY % 4 * 85),
        "png palette with alpha": (png(45, 37, 4, 3, packed_lines(indices, 4), **tables), PALETTE[indices]),
        "png grey with alpha": (by_pillow(RGBA[..., :2], "PNG"), RGBA[..., :2]),
        "png 16-bit interlaced": (png(45, 37, 16, 6, interlaced_lines(DEEP), interlaced=True), DEEP),
        "tiff big-endian planes in tiles": (
            by_tifffile(
                np.moveaxis(DEEP[..., :3], 2, 0),
                photometric="rgb",
                planarconfig="separate",
                tile=(16, 32),
                byteorder=">",
            ),
            DEEP[..., :3],
        ),
        "bigtiff of floats": (by_tifffile(floats, bigtiff=True, compression="zlib", rowsperstrip=5), floats),
        "tiff palette": (by_tifffile(indices, colormap=colour_map), PALETTE[indices, :3]),
        "tiff 1-bit, white is zero": (
            by_tifffile(GREY > 99, photometric="miniswhite"),
            np.where(GREY > 99, 0, 255).astype(np.uint8),
        ),
        "tiff lzw": (by_pillow(RGBA, "TIFF", compression="tiff_lzw"), RGBA),
        "jpeg progressive": as_pillow_reads(by_pillow(RGB, "JPEG", progressive=True)),
        "tiff of half floats": (
            by_tifffile(floats.astype(np.float16), byteorder=">"),
            floats.astype(np.float16),
        ),
        "tiff of 64-bit integers": (by_tifffile(GREY.astype(np.int64) << 55), GREY.astype(np.int64) << 55),
        "sparse tiff": (by_tifffile(tiles, shape=(256, 256), dtype=np.uint8, tile=(16, 16)), corner),
        "jpeg padded before its end mark": (jpeg[:-2] + bytes(300) + jpeg[-2:], jpeg_pixels),
        "jpeg without its end mark": (jpeg[:-2], jpeg_pixels),
        "jpeg followed by other data": (jpeg + GREY.tobytes(), jpeg_pixels),
        "jpeg cmyk": as_pillow_reads(by_pillow(cmyk, "JPEG")),
        "plain pgm from windows": (plain.encode(), GREY),
        "10-bit ppm": (b"P6 45 37 1023\n" + (DEEP[..., :3] >> 6).astype(">u2").tobytes(), DEEP[..., :3] >> 6),
    }


def spoiled(data, offset):
    return data[:offset] + bytes(byte ^ 0x55 for byte in data[offset : offset + 40]) + data[offset + 40 :]


def unreadable():
    """Each with the finding that it should get."""
    whole_png, jpeg = by_pillow(RGB, "PNG"), by_pillow(RGB, "JPEG", quality=95)
    tiff = by_tifffile(RGB % 4, compression="zlib")
    size_at = jpeg.index(b"\xff\xc0") + 5
    wide_tiff = by_tifffile(GREY).replace(
        struct.pack("<HHII", 256, 4, 1, 45), struct.pack("<HHII", 256, 4, 1, 2**31)
    )
    return {
        "cut png": (whole_png[:-20], "truncated-file"),
        "cut tiff": (tiff[:-20], "truncated-file"),
        "tiff cut after a page": (by_tifffile(np.stack([GREY, GREY]))[:3000], "truncated-file"),
        "cut jpeg": (jpeg[:-200], "truncated-file"),
        "cut pgm": (b"P2 3 2 255 100 200 100 200 100", "truncated-file"),
        "tiff cut in its tags": (
            by_pillow(RGB, "TIFF", compression="tiff_lzw", icc_profile=bytes(200))[:-9],
            "truncated-file",
        ),
        "png with a spoiled gamma": (
            png(1, 1, 8, 0, [b"a"], gAMA=b"\0\0AB").replace(b"AB", b"AC"),
            "damaged-file",
        ),
        "tiff wider than its jpeg": (
            by_pillow(RGB, "TIFF", compression="jpeg").replace(
                struct.pack("<HHII", 256, 3, 1, 45), struct.pack("<HHII", 256, 3, 1, 60)
            ),
            "damaged-file",
        ),
        "absurd arithmetic jpeg": (
            jpeg[: size_at - 4]
            + b"\xc9"
            + jpeg[size_at - 3 : size_at]
            + b"\xff\x00\xff\x00"
            + jpeg[size_at + 4 :],
            "truncated-file",
        ),
        "spoiled png": (spoiled(whole_png, 2000), "damaged-file"),
        "spoiled tiff": (spoiled(tiff, len(tiff) - 400), "damaged-file"),
        "jpeg that ends early": (jpeg[:-400] + b"\xff\xd9", "damaged-file"),
        "pgm sample above its maximum": (b"P5 2 1 100 \x10\x70", "damaged-file"),
        "absurd png": (png(900_000_000, 900_000_000, 8, 0, [b"0"]), "truncated-file"),
        "absurd tiff": (wide_tiff, "size-too-large"),
        "absurd jpeg": (jpeg[:size_at] + b"\xff\x00\xff\x00" + jpeg[size_at + 4 :], "truncated-file"),
        "absurd ppm": (b"P6 99999999999999999999999 2 255 abc", "size-too-large"),
        "jpeg with coded data left over": (jpeg[:-2] + jpeg[-400:], "damaged-file"),
        "cut progressive jpeg": (by_pillow(RGB, "JPEG", progressive=True)[:-2], "truncated-file"),
        "tiff in cielab": (by_tifffile(RGB, photometric="cielab"), "unsupported-format"),
        "tiff with a word for no-data": (
            by_tifffile(GREY, extratags=[(42113, "s", 0, "none")]),
            "damaged-file",
        ),
        "gif": (by_pillow(GREY, "GIF"), "unsupported-format"),
    }
