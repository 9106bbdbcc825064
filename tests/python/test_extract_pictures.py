"""Every kind of picture gives the features of the plain 8-bit one that it stands for."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from test_extract_support import TINY, extracted

ROWS, COLUMNS = np.indices((64, 64)) - 32
CIRCLE = ROWS**2 + COLUMNS**2 < 400
SHAPE = (CIRCLE * 255).astype("u1")
RAMP = np.tile(np.arange(0, 256, 5, dtype="u1"), (52, 1))


def features(folder, *flags):
    tensors, metadata, _ = extracted(folder, *TINY, *flags)
    return dict(zip(metadata["ids"], tensors["features"], strict=True))


def assert_looks_like(folder, pixels, *flags):
    files = len(list(folder.iterdir()))
    Image.fromarray(pixels).save(folder / "plain.png")
    Image.fromarray(pixels * 0).save(folder / "black.png")
    found = features(folder, *flags)
    plain, black = found.pop("plain.png"), found.pop("black.png")
    assert (len(found), plain != pytest.approx(black, abs=1e-4)) == (files, True)
    for name, row in found.items():
        assert row == pytest.approx(plain, abs=1e-6), name


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    return tmp_path / "pictures"


@pytest.mark.parametrize(("ink", "shown"), [(0, 255 - SHAPE), (255, SHAPE)])
def test_a_drawing_on_nothing_gets_a_ground_that_shows_it(folder, ink, shown):
    drawing = Image.fromarray(np.dstack([np.full_like(SHAPE, ink), SHAPE]))
    drawing.save(folder / "grey.png")
    drawing.convert("RGBA").save(folder / "colour.webp", lossless=True)
    indexed = Image.fromarray(CIRCLE.astype("u1"))
    indexed.putpalette([ink] * 6)
    indexed.save(folder / "palette.png", transparency=0)
    assert_looks_like(folder, shown)


def test_deep_pictures_are_stretched_over_their_own_range(folder):
    hot = (CIRCLE * 200 + 20).astype("u2")
    hot[32, 32] = 2000
    deep = {
        "float.tif": (CIRCLE * 0.9).astype("f4"),
        "signed.tif": (CIRCLE * 3000 - 1000).astype("i4"),
        "dim.tif": (CIRCLE * 200 + 20).astype(">u2"),
        "dim.png": (CIRCLE * 200 + 20).astype("u2"),
        "hot.png": hot,
        "holes.tif": np.where(ROWS < -25, np.nan, CIRCLE * 1e-6).astype("f4"),
        "no-data.tif": np.where(ROWS < -25, -9999, CIRCLE * 30 + 5).astype("f4"),
    }
    for name, values in deep.items():
        Image.fromarray(values).save(folder / name)
    assert_looks_like(folder, SHAPE)


def test_dim_16_bit_colour_keeps_its_low_bytes(folder):
    colours = np.dstack([RAMP, RAMP.T, 255 - RAMP])
    values = colours.astype("u2") * 2 + 7
    # Pillow writes neither of these.
    lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in values)
    header = struct.pack(">2I5B", 52, 52, 16, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(lines), b"IEND"]
    (folder / "dim.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + b"".join(
            struct.pack(">I", len(chunk) - 4)
            + chunk
            + struct.pack(">I", zlib.crc32(chunk))
            for chunk in chunks
        )
    )
    raw = values.astype("<u2").tobytes()
    for compression, body in [(1, raw), (8, zlib.compress(raw))]:
        tags = {
            256: 52,
            257: 52,
            258: 16,
            259: compression,
            262: 2,
            273: 110,
            277: 3,
            279: len(body),
        }
        table = b"".join(
            struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items()
        )
        (folder / f"dim{compression}.tif").write_bytes(
            b"II*\0" + struct.pack("<IH", 8, len(tags)) + table + bytes(4) + body
        )
    assert_looks_like(folder, colours)


def test_a_given_range_keeps_brightness(folder):
    Image.fromarray((CIRCLE * 1000).astype("u2")).save(folder / "dim.png")
    assert_looks_like(folder, (CIRCLE * 51).astype("u1"), "--range=0,5000")


def test_whatever_pillow_opens_is_read(folder):
    for name, kind in [
        ("a.tga", "TGA"),
        ("b.pgm", "PPM"),
        ("c.jp2", "JPEG2000"),
        ("no-suffix", "PNG"),
        ("d.dat", "BMP"),
    ]:
        Image.fromarray(SHAPE).save(folder / name, kind)
    assert_looks_like(folder, SHAPE)


def test_what_is_skipped_blank_or_partly_read_is_named(folder, capsys):
    shape = Image.fromarray(SHAPE)
    shape.save(folder / "a.jfif", "JPEG")
    shape.save(folder / "stack.tif", save_all=True, append_images=[shape])
    Image.new("F", (8, 8), 3.0).save(folder / "blank.tif")
    (folder / "data.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(99))
    (folder / "notes.txt").write_text("some notes")
    assert list(features(folder)) == ["a.jfif", "blank.tif", "stack.tif"]
    warnings = capsys.readouterr().err
    assert "no image in them: 2 (data.h5, notes.txt)" in warnings
    assert f"one colour: 1 ({folder / 'blank.tif'})" in warnings
    assert f"first frame is read: 1 ({folder / 'stack.tif'})" in warnings
