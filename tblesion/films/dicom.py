"""DICOM, through pydicom's pixel pipeline.

The order is: stored values, modality table or rescale, the first VOI table or else the first window, then one
inversion if the film is MONOCHROME1 or its presentation shape is INVERSE, or both.
"""

import warnings
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, apply_windowing

from tblesion.films.dicom_codecs import decode
from tblesion.films.dicom_header import check_chest_film
from tblesion.films.grey import Values, luma, to_grey
from tblesion.films.limits import CUT_SHORT, MAX_FILE_BYTES, Refusal, check_size

warnings.filterwarnings("ignore", module="pydicom")  # its warnings quote header values, such as names

_META_STARTS = 144  # after the preamble, DICM, and the element that gives the length of the file meta
_SYNTAX_OF_ENCODING = {  # by (implicit VR, little endian), for old files that name none
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_header(path: Path) -> pydicom.Dataset:
    return _read(path, stop_before_pixels=True)


def dicom_size(path: Path) -> tuple[int, int]:
    return _checked_size(read_header(path))


def read_dicom(path: Path, shrink_to: int | None) -> tuple[Image.Image, tuple[int, int]]:
    """The grey image, which the decoder may have shrunk, and the full size."""
    dataset = _read(path)
    size = _checked_size(dataset)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[bool(implicit), bool(little_endian)]
    values = decode(dataset, shrink_to)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, dataset)
    if values.ndim == 3:
        return to_grey(luma(values)), size
    if values.dtype.itemsize > 2:
        return to_grey(_brightness(dataset, values)), size
    return to_grey(values, partial(_brightness, dataset)), size


def _read(path: Path, stop_before_pixels: bool = False) -> pydicom.FileDataset:
    with path.open("rb") as file:
        head = file.read(1024)
        if uid.DeflatedExplicitVRLittleEndian.encode() in head:
            file.seek(_META_STARTS + int.from_bytes(head[_META_STARTS - 4 : _META_STARTS], "little"))
            _check_inflated_size(file)
        file.seek(0)
        return pydicom.dcmread(file, force=True, stop_before_pixels=stop_before_pixels)


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, even to read its header."""
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (part := file.read(2**16)):
        size += len(inflater.decompress(part))
        if size > MAX_FILE_BYTES:
            raise Refusal(f"the file unpacks past the limit of {MAX_FILE_BYTES // 2**20} MB. Save a smaller copy")


def _checked_size(dataset: pydicom.Dataset) -> tuple[int, int]:
    check_chest_film(dataset)
    if not dataset.get("Rows") or not dataset.get("Columns"):
        raise Refusal(f"the DICOM file holds no image, or {CUT_SHORT}")
    return check_size(dataset.Columns, dataset.Rows)


def _brightness(dataset: pydicom.Dataset, stored: Values) -> Values:
    for keyword in ("RescaleSlope", "RescaleIntercept"):
        if keyword in dataset and dataset.get(keyword) is None:
            del dataset[keyword]
    values = _values_of_interest(dataset, apply_modality_lut(stored, dataset)).astype(np.float64)
    shape = str(dataset.get("PresentationLUTShape", "")).upper()
    return -values if dataset.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE" else values


def _values_of_interest(dataset: pydicom.Dataset, values: Values) -> Values:
    """A table or window that is malformed, or that would show nothing, is passed over."""
    if dataset.get("VOILUTSequence"):
        with suppress(Exception):
            if np.ptp(shown := apply_voi(_within_table(dataset, values), dataset)):
                return shown
    if dataset.get("WindowWidth"):
        with suppress(Exception):
            if np.ptp(shown := apply_windowing(values, dataset)):
                return shown
    return values


def _within_table(dataset: pydicom.Dataset, values: Values) -> Values:
    """pydicom indexes a table with the type of its entries, so that values past its end would wrap round."""
    entries, first, _ = dataset.VOILUTSequence[0].LUTDescriptor
    return np.rint(values).astype(np.int64).clip(first, first + (entries or 2**16) - 1)
