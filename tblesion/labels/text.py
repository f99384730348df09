"""Users' files as bytes, text and JSON, within the limits of size."""

import json
from pathlib import Path
from typing import Any

from tblesion.errors import InputError
from tblesion.files import StrPath

MB = 2**20
MAX_FILM_FILE_BYTES = 4 * MB  # the labels of one film
MAX_SET_FILE_BYTES = 2048 * MB  # a table, or the labels of a whole set
FIRST_READ_BYTES = 2**14


def read_bytes(path: StrPath, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123  (a Path for each of 100,000 files costs more than the reading)
            content = file.read(FIRST_READ_BYTES)
            if len(content) < FIRST_READ_BYTES:
                return content
            if Path(path).stat().st_size > limit:
                raise InputError(f"{path}: is larger than the limit of {limit // MB} MB for such a file.")
            return content + file.read()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def read_text(path: StrPath, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it again as UTF-8 (in Excel: 'CSV UTF-8').") from None


def read_json(path: StrPath, limit: int = MAX_SET_FILE_BYTES) -> Any:
    try:
        return json.loads(read_text(path, limit))
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON: {error}.") from None
    except RecursionError:
        raise InputError(f"{path}: is nested about 1,000 levels deep or more, which no label file is.") from None
