import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from deper_jax.data import images
from deper_jax.data.images import find_images, image_size, is_blank, open_image, verify_image
from deper_jax.errors import DeperError

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 64, 3), np.uint8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(9))
def test_images_are_turned_upright_once(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / f"a{suffix}", exif=exif)
    image = open_image(path)
    assert image.size == ((40, 64) if orientation > 4 else (64, 40))
    with path.open("rb") as file:
        np.testing.assert_array_equal(image, ImageOps.exif_transpose(Image.open(file)))
    np.testing.assert_array_equal(open_image(image), image)


@pytest.mark.parametrize(
    ("mode", "value", "name", "options", "rgb"),
    [
        ("RGBA", (9, 9, 9, 0), "a.png", {}, (255, 255, 255)),
        ("RGBA", (0, 0, 255, 51), "a.png", {}, (204, 204, 255)),
        ("LA", (9, 0), "a.png", {}, (255, 255, 255)),
        ("P", (200, 10, 20), "a.gif", {}, (200, 10, 20)),
        ("P", (200, 10, 20), "a.png", {"transparency": 0}, (255, 255, 255)),
        ("L", 70, "a.png", {}, (70, 70, 70)),
        ("1", 1, "a.bmp", {}, (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "a.tif", {}, (255, 0, 0)),
        ("I;16", 100 * 257, "a.png", {}, (100, 100, 100)),
        ("I;16", 9, "a.png", {"transparency": 9}, (255, 255, 255)),
        ("F", 0.2, "a.tif", {}, (51, 51, 51)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, value, name, options, rgb):
    Image.new(mode, (1, 1), value).save(tmp_path / name, **options)
    image = open_image(str(tmp_path / name))
    assert (image.mode, image.getpixel((0, 0))) == ("RGB", rgb)


@pytest.mark.filterwarnings("error")
def test_the_pixel_limit_is_read_from_the_header(tmp_path):
    for size, message in [
        ("8000 6000", "damaged"),
        ("10000 10000", "80 megapixels"),
        ("50000 50000", "80 megapixels"),
    ]:
        (tmp_path / "a.pbm").write_text(f"P4 {size} ")
        with pytest.raises(DeperError, match=message):
            open_image(tmp_path / "a.pbm")


@pytest.mark.parametrize("read", [open_image, verify_image])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("share", [None, 0, 0.8])
def test_missing_and_truncated_files_are_named(tmp_path, read, name, share):
    path = tmp_path / name
    if share is not None:
        Image.fromarray(PIXELS).save(path)
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(DeperError, match=name):
        read(path)


def test_folders_are_expanded(tmp_path, caplog):
    for name in ("z.JPG", "b/a.png", "b/._a.png", ".cache/c.png", "notes.txt", "camera.NEF"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    found = find_images([tmp_path / "notes.txt", tmp_path])
    assert found == [tmp_path / name for name in ("notes.txt", "b/a.png", "z.JPG")]
    assert "2 other files" in caplog.text and ".nef" in caplog.text


def test_thumbnails_and_deleted_files_of_the_system_are_passed_over(tmp_path):
    for folder in ("@eaDir/a.jpg", "#recycle", "@Recycle", "$RECYCLE.BIN", "__MACOSX", "@home"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.jpg").touch()
    assert find_images([tmp_path]) == [tmp_path / "@home/a.jpg"]


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_heic_is_upright(tmp_path, orientation):
    stored = Image.new("RGB", (96, 64), "blue")
    stored.paste("red", (0, 0, 48, 32))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    pillow_heif.register_heif_opener()
    stored.save(path := tmp_path / "IMG_1.HEIC", exif=stored.getexif().tobytes())
    upright = np.asarray(ImageOps.exif_transpose(stored), int)
    assert np.abs(np.asarray(open_image(path)) - upright).mean() < 10
    assert find_images([tmp_path]) == [path]


def test_a_huge_jpeg_is_reduced_and_keeps_its_true_size(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(PIXELS).save(path := tmp_path / "a.jpg", exif=exif)
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert (open_image(path).size, image_size(path)) == ((10, 16), (40, 64))
    monkeypatch.setattr(images, "MAX_JPEG_PIXELS", 2000)
    with pytest.raises(DeperError, match="64×40 is over the limit"):
        open_image(path)


@pytest.mark.parametrize(
    ("left", "right", "outline", "background"),
    [
        ("white", "white", None, 0),
        ("#ffffff60", "#ffffff60", None, 0),
        ("ivory", "red", None, 0),
        ("white", "black", None, 128),
        ("black", "black", None, 255),
        ("orange", "blue", None, 255),
        ("white", "white", "black", 255),
        ("red", "red", "white", 255),
    ],
)
def test_a_logo_stands_out_from_its_background(left, right, outline, background):
    logo = Image.new("RGBA", (200, 100))
    ImageDraw.Draw(logo).ellipse((10, 10, 90, 90), left, outline)
    ImageDraw.Draw(logo).ellipse((110, 10, 190, 90), right, outline)
    assert open_image(logo).getpixel((0, 0)) == (background,) * 3
    assert not is_blank(logo)


def test_blank_pictures(tmp_path):
    noisy = np.random.default_rng(0).normal((90, 140, 200), 2, (300, 400, 3))
    Image.fromarray(noisy.astype(np.uint8)).save(tmp_path / "a.jpg", quality=90)
    assert is_blank(open_image(tmp_path / "a.jpg")) and is_blank(Image.new("RGBA", (1, 1)))
    page = Image.new("RGB", (1240, 1754), "white")
    assert is_blank(page)
    ImageDraw.Draw(page).text((600, 900), "end", "silver")
    assert not is_blank(page)


def test_finding_nothing_is_an_error(tmp_path):
    with pytest.raises(DeperError, match="no images"):
        find_images([tmp_path])
    with pytest.raises(DeperError, match="absent: no such"):
        find_images([tmp_path / "absent"])
