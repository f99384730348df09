"""PNG, JPEG, TIFF, BMP and other picture files."""

import io
import struct
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from tblesion.films import jpeg
from tblesion.films.grey import Values, luma, to_grey
from tblesion.films.limits import CUT_SHORT, MAX_PIXELS, Refusal, check_size, shrink_factor

Size = tuple[int, int]

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")
_DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_BIT_DEPTH_AT = 24
_WHITE_IS_ZERO = 0


def plain_size(head: bytes) -> Size | None:
    """The size of a PNG, or of a JPEG without EXIF, from its first bytes. This is ten times as fast as Pillow."""
    width = height = 0
    with suppress(ValueError, struct.error):
        if head.startswith(_PNG_START):
            width, height = struct.unpack_from(">2I", head, len(_PNG_START))
        elif head.startswith(jpeg.START) and b"Exif" not in head:
            frame = jpeg.read_frame(head)
            width, height = frame.width, frame.height
    return check_size(width, height) if width and height else None


def picture_size(path: Path) -> Size:
    try:
        with _open(path) as image:
            return _shown_size(image)
    except UnidentifiedImageError:
        return _deep_jpeg_size(path.read_bytes())


def read_picture(path: Path, shrink_to: int | None) -> tuple[Image.Image, Size]:
    """The grey image, which a JPEG decoder may have shrunk, and the full size."""
    stream = path.read_bytes()
    try:
        image = _open(io.BytesIO(stream))
    except UnidentifiedImageError:
        size = _deep_jpeg_size(stream)
        values = luma(imagecodecs.jpeg8_decode(stream))
        jpeg.check_whole(stream, values)
        return to_grey(values), size
    with image:
        size = _shown_size(image)
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            return _read_tiff(image, stream), size
        if image.format == "PNG":
            return to_grey(_png_values(image, stream)), size
        if _is_jpeg(image):
            return _read_jpeg(image, stream, shrink_to), size
        return to_grey(_values(image)), size


def _open(file: Path | io.BytesIO) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise Refusal(f"the image is past the limit of {MAX_PIXELS:,} pixels. Save a smaller copy") from None


def _deep_jpeg_size(stream: bytes) -> Size:
    """Pillow opens no JPEG of more than 8 bits."""
    if stream.startswith((b"\x89PNG", b"II*\0", b"MM\0*")):
        raise Refusal(CUT_SHORT)
    if not stream.startswith(jpeg.START):
        raise Refusal("the file is not PNG, JPEG, TIFF, BMP or DICOM. Export the film again as one of these")
    frame = jpeg.read_frame(stream)
    return check_size(frame.width, frame.height)


def _is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")


def _jpeg_orientation(image: Image.Image) -> int:
    """As labelImg has it: from EXIF alone. Pillow's `getexif` would also obey XMP."""
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
    except SyntaxError:
        return 1
    return exif.get(ExifTags.Base.Orientation, 1)


def _shown_size(image: Image.Image) -> Size:
    """Pillow turns a TIFF by itself. labelImg turns no PNG."""
    on_its_side = _is_jpeg(image) and _jpeg_orientation(image) in (5, 6, 7, 8)
    return check_size(image.height, image.width) if on_its_side else check_size(*image.size)


def _turn(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _values(image: Image.Image) -> Values:
    if image.mode in _DEEP_MODES:
        values = np.asarray(image)
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    image.info.pop("transparency", None)
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _png_values(image: Image.Image, stream: bytes) -> Values:
    """Pillow keeps only the top byte of 16-bit colour, and decodes without checking the checksums."""
    _open(io.BytesIO(stream)).verify()
    if stream[_PNG_BIT_DEPTH_AT] == 16:
        return luma(imagecodecs.png_decode(stream))
    if image.mode in ("RGB", "RGBA"):
        return luma(imagecodecs.spng_decode(stream))
    return _values(image)


def _read_jpeg(image: Image.Image, stream: bytes, shrink_to: int | None) -> Image.Image:
    factor = 1 if jpeg.read_frame(stream).lossless else shrink_factor(image.size, shrink_to)
    image.draft("L", (image.width // factor, image.height // factor))
    values = _values(image)
    jpeg.check_whole(stream, values)
    return _turn(to_grey(values), _jpeg_orientation(image))


def _read_tiff(image: TiffImagePlugin.TiffImageFile, stream: bytes) -> Image.Image:
    """Pillow keeps only the top byte of 16-bit colour, and inverts white-is-zero only up to 8 bits."""
    tags = image.tag_v2
    if image.mode in ("RGB", "RGBA") and tags[ExifTags.Base.BitsPerSample][0] > 8:
        colours = imagecodecs.tiff_decode(stream)
        in_planes = tags.get(ExifTags.Base.PlanarConfiguration) == 2
        grey = to_grey(luma(np.moveaxis(colours, 0, -1) if in_planes else colours))
        return _turn(grey, tags.get(ExifTags.Base.Orientation, 1))
    inverted = image.mode in _DEEP_MODES and tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    return to_grey(_values(image), np.negative if inverted else None)
