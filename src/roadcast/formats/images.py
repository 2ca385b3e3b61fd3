"""Photos and depth maps."""

import contextlib
import io
import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from jaxtyping import Float, UInt8
from PIL import Image, ImageCms, ImageOps

from roadcast.errors import InputError
from roadcast.formats.arrays import read_arrays
from roadcast.formats.files import require_file
from roadcast.geometry.camera import MAX_SIDE

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".heic", ".heif", ".ppm", ".pgm"}
MAX_PIXELS = 80_000_000
MIN_SIDE = 32
DEPTH_STEPS = 256
"""Per metre in a 16-bit depth picture, as in KITTI."""
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF", "HEIF", "PPM")
_BLACK = 2**12  # a 16-bit picture that stays below this holds fewer bits, unscaled

Picture = UInt8[np.ndarray, "height width 3"]

pi_heif.register_heif_opener()


def open_image(path: Path) -> Image.Image:
    require_file(path)
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height <= MAX_PIXELS and max(image.size) <= MAX_SIDE:
                return ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        pass
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a readable image; {', '.join(_FORMATS)} are read") from error
    except Exception as error:  # each decoder fails in its own way
        raise InputError(f"{path}: not a readable image: {' '.join(str(error).split())}") from error
    raise InputError(f"{path}: larger than the limits of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side")


def read_image(path: Path) -> Picture:
    """As a viewer shows it."""
    return as_picture(open_image(path), path)


def as_picture(image: Image.Image, source: object) -> Picture:
    """In 8-bit sRGB, without transparency."""
    if min(image.size) < MIN_SIDE:
        raise InputError(f"{source}: {image.width}x{image.height} is too small; each side needs {MIN_SIDE} pixels")
    if image.mode.startswith(("I", "F")):  # Pillow would clip these greys rather than scale them
        given = np.asarray(image)
        levels = given * 65535 if image.mode == "F" else given
        if not (levels.min() >= 0 and _BLACK <= levels.max() < 2**16):
            raise InputError(
                f"{source}: its grey levels run from {given.min():g} to {given.max():g}; stretch them over 16 bits, "
                "or save it with 8"
            )
        image = Image.fromarray((levels // 256).astype(np.uint8))
    elif profile := image.info.get("icc_profile"):  # such as a phone's Display P3
        with contextlib.suppress(ImageCms.PyCMSError):  # a viewer ignores a broken one too
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return np.array(image.convert("RGB"))


def read_classes(path: Path) -> UInt8[np.ndarray, "height width"]:
    """A class number for each pixel, stored as a grey level or as an index into a palette."""
    image = open_image(path)
    numbers = np.atleast_3d(np.asarray(image))[..., : 3 if image.mode.startswith("RGB") else 1]
    if (numbers != numbers[..., :1].astype(np.uint8)).any():
        raise InputError(f"{path}: labels must be class numbers up to 255, not colours")
    return numbers[..., 0].astype(np.uint8)


def write_png(path: Path, image: np.ndarray) -> None:
    """RGB, or one channel of 8 or 16 bits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", image[..., ::-1] if image.ndim == 3 else image)[1])


def encode_depth(depth: Float[np.ndarray, "height width"]) -> np.ndarray:
    """What 16 bits cannot hold becomes 0, for no depth."""
    steps = depth * DEPTH_STEPS + 0.5
    return np.where(steps < 2**16, steps, 0).astype(np.uint16)


def read_depth(path: Path) -> Float[np.ndarray, "height width"]:
    """Metres from a .npy file or a 16-bit PNG; 0 where unknown."""
    if path.suffix.lower() == ".npy":
        depth = read_arrays(path, ["depth"])["depth"].squeeze()
        if depth.dtype.kind not in "fiu":
            raise InputError(f"{path}: a depth map holds numbers, not {depth.dtype}")
    else:
        image = open_image(path)
        if not image.mode.startswith("I"):
            raise InputError(f"{path}: a depth picture must be 16-bit grey, in 1/{DEPTH_STEPS} m")
        depth = (np.asarray(image) / DEPTH_STEPS).astype(np.float32)
    if depth.ndim != 2:
        raise InputError(f"{path}: a depth map has rows and columns, but its shape is {depth.shape}")
    known = (depth > 0) & (depth <= np.finfo(np.float32).max)
    if not known.any() or not 1 < np.median(depth[known]) < 300:
        raise InputError(f"{path}: the depths are not those of a street in metres")
    return np.where(known, depth, 0).astype(np.float32)


def list_images(folder: Path) -> list[Path]:
    return in_order(
        path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    )


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted by the numbers in their names, so that 10 follows 9."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path).lower()))
