"""Checks on JPEG streams. Their decoder fills in what a damaged stream lacks, and says nothing."""

import struct
from typing import NamedTuple

from tblesion.films.grey import Values
from tblesion.films.limits import CUT_SHORT, Refusal

START = b"\xff\xd8\xff"
_END = b"\xff\xd9"
_START_OF_SCAN = 0xDA
_LOSSLESS = {0xC3, 0xCB, 0xF7}
_START_OF_FRAME = {0xC0, 0xC1, 0xC2, 0xC9, 0xCA, *_LOSSLESS}
_MAX_SEGMENTS = 10_000


class Frame(NamedTuple):
    bits: int
    height: int
    width: int
    lossless: bool
    scan: int  # where the pixels start


def read_frame(stream: bytes) -> Frame:
    """The header of a JPEG or JPEG-LS stream, at any bit depth."""
    at, frame = 2, None
    for _ in range(_MAX_SEGMENTS):
        at = stream.index(b"\xff", at)
        marker, length = struct.unpack_from(">BH", stream, at + 1)
        if marker in _START_OF_FRAME:
            bits, height, width = struct.unpack_from(">BHH", stream, at + 4)
            frame = Frame(bits, height, width, lossless=marker in _LOSSLESS, scan=0)
        elif marker == _START_OF_SCAN and frame:
            return frame._replace(scan=at)
        at += 1 if marker in (0x00, 0xFF) else 2 + length
    raise Refusal(CUT_SHORT)


def check_whole(stream: bytes, values: Values) -> None:
    """A stream that ends early lacks its end mark, or is decoded with mid-grey from there to the last row."""
    frame = read_frame(stream)
    mid_grey = 2 ** (frame.bits - 1)
    filled_in = (values[-1] == mid_grey).all() and not (values[0] == mid_grey).all()
    if filled_in or stream.find(_END, frame.scan) < 0:
        raise Refusal(CUT_SHORT)
