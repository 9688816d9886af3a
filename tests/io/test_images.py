import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from unknot import InputError, io
from unknot.data._images import as_seen, opened


def put(folder, name, image, **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    image.save(folder / name, **options)


def test_a_folder_with_stray_files_and_mixed_sizes_and_modes(tmp_path):
    put(tmp_path, "cat/a.png", Image.new("RGB", (6, 4), (10, 20, 30)))
    put(tmp_path, "cat/b.PNG", Image.new("L", (12, 12), 77))
    put(tmp_path, "dog/c.png", Image.new("RGBA", (6, 4), (0, 0, 0, 0)))
    put(tmp_path, "dog/d.png", Image.fromarray(np.full((4, 6), 100 * 257, np.uint16)))
    for stray in ("dog/Thumbs.db", "dog/._c.png", ".DS_Store"):
        (tmp_path / stray).write_text("not an image")

    images = io.read_images(tmp_path)
    assert images.pixels.shape == (4, 4, 6, 3)
    assert images.pixels[:, 0, 0].tolist() == [[10, 20, 30], [77] * 3, [255] * 3, [100] * 3]
    assert images.labels == ["cat", "cat", "dog", "dog"]
    assert images.names[1] == "cat/b.PNG"
    assert "skipped 1 other file: '.db'" in images.notes[0]


@pytest.mark.parametrize(
    ("black", "white", "dtype"),
    [
        (0, 1023, "u2"),
        (0, 4095, "u2"),
        (0, 65535, "u2"),
        (0, 255, "i4"),
        (-4095, 4095, "i4"),
        (0, 1, "f4"),
        (-1, 1, "f4"),
        (0, 4095, "f4"),
    ],
)
def test_deep_images_use_every_shade_and_dark_ones_stay_dark(black, white, dtype, tmp_path):
    shades = np.arange(256).reshape(16, 16)
    for name, part in (("bright.tif", shades), ("dark.tif", shades // 8)):
        put(tmp_path, name, Image.fromarray((black + part / 255 * (white - black)).astype(dtype)))
    assert_allclose(io.read_images(tmp_path).pixels, [shades, shades // 8], atol=1)
    with opened(tmp_path / "bright.tif") as alone:
        assert_allclose(np.asarray(as_seen(alone, "L")), shades, atol=1)


def test_twelve_bit_colour_that_would_be_read_as_black_is_refused(tmp_path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixel = chunk(b"IDAT", zlib.compress(struct.pack(">B3H", 0, 4095, 2000, 0)))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + head + pixel + chunk(b"IEND", b""))
    with pytest.raises(InputError, match="16-bit colours"):
        io.read_images(tmp_path)


def test_exif_rotation_is_applied(tmp_path):
    upright = np.arange(6, dtype=np.uint8).reshape(3, 2)
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn a quarter clockwise to view.
    put(tmp_path, "a.png", Image.fromarray(np.rot90(upright)), exif=exif)
    images = io.read_images(tmp_path)
    assert_array_equal(images.pixels[0], upright)
    assert images.labels is None


def test_a_broken_image_or_an_empty_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        io.read_images(tmp_path)
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(InputError, match=r"broken\.jpg is not a readable image"):
        io.read_images(tmp_path)


def test_an_image_that_claims_a_huge_size_is_refused_unread(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 50000 50000 255 ")
    with pytest.raises(InputError, match=r"huge\.pgm is over the limit"):
        io.read_images(tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_stack_in_an_array_file_takes_the_wanted_shape(dtype, tmp_path):
    np.savez(tmp_path / "t.npz", images=np.full((2, 1, 4, 4), 9, dtype), labels=[1.0, 2.0])
    assert io.holds_images(tmp_path / "t.npz")
    images = io.read_images(tmp_path / "t.npz", shape=(8, 6, 3))
    assert_array_equal(images.pixels, np.full((2, 8, 6, 3), 9))
    assert images.labels == ["1", "2"]
