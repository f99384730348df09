"""The one reader of tables: CSV and xlsx, as spreadsheets save them."""

import csv
import math
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

from tblesion.errors import InputError
from tblesion.files import FORMULA_STARTS
from tblesion.labels.cases import Split, Status
from tblesion.labels.classes import name_key, tidy
from tblesion.labels.text import MAX_SET_FILE_BYTES, MB, check_size, reading

HEADER_WITHIN_ROWS = 50
MAX_COLUMNS = 1000
MAX_LINE = 1_000_000  # characters
SEPARATORS = ",;\t|"
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "?"})

SUMMARY_WORDS = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})  # start a row that is no film

OTHER_COLUMN_NAMES = {
    "film": ("file", "filename", "file name", "image", "image index", "image name", "film name"),
    "patient": ("patient id", "patientid", "patient-id", "patient no", "patient number", "subject", "subject id"),
    "sex": ("gender", "patient sex", "patient gender"),
    "age": ("patient age",),
}
LABEL_WORDS = {
    Status.TB: ("tb", "tuberculosis", "ptb", "active tb", "tb unlocalised", "positive", "pos", "1", "yes", "true"),
    Status.NORMAL: ("normal", "healthy", "health", "no finding", "negative", "neg", "0", "no", "false"),
    Status.NOT_TB: ("not tb", "nottb", "non tb", "nontb", "sick", "sick but non tb"),
    Status.UNLABELLED: ("unlabelled", "unlabeled", *BLANKS),
}
SPLIT_WORDS = {
    Split.TRAIN: ("train", "training"),
    Split.VAL: ("val", "valid", "validation", "dev"),
    Split.TEST: ("test", "testing"),
}
_LABELS = {word: status for status, words in LABEL_WORDS.items() for word in words}
_SPLITS = {word: split for split, words in SPLIT_WORDS.items() for word in words}

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Row:
    """`cells` holds stripped text for every column of the table, by lower-cased column name."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        """The cell's text, which is empty if the table has no such column."""
        return self.cells.get(column, "")

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    def number(self, column: str) -> float | None:
        """A finite number, or None for a blank cell. Anything else raises InputError."""
        try:
            return parse_number(self[column])
        except ValueError as error:
            raise InputError(f"{self.where}: {column} {error}") from None


def is_blank(text: str) -> bool:
    return text.lower() in BLANKS


def parse_number(text: str) -> float | None:
    """Take a decimal point or a decimal comma. Raises ValueError, with a message, on what is no finite number."""
    if is_blank(text):
        return None
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if "," in plain and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", plain):
        raise ValueError(f"'{text}' may hold a decimal comma or a thousands comma. Write it with a point, or no mark.")
    try:
        number = float(plain.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"'{text}' is not a finite number. Write a plain number, without units.")
    return number


def parse_label(text: str) -> Status:
    """A blank cell is UNLABELLED. Raises ValueError, with a message, on an unknown word."""
    key = name_key(text).removesuffix(".0")
    if status := _LABELS.get(key) or _LABELS.get(key.replace("-", " ").rstrip(".")):
        return status
    raise ValueError(f"'{text}' is no label. Write tb, normal or not_tb, or leave the cell empty.")


def parse_split(text: str) -> Split | None:
    """Raises ValueError, with a message, on an unknown word."""
    if is_blank(text):
        return None
    if split := _SPLITS.get(name_key(text).rstrip(".")):
        return split
    raise ValueError(f"'{text}' is no split. Write train, val or test, or leave the cell empty.")


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows under the header, which is the first row to name every required column. Empty rows are passed over."""
    return list(iter_rows(path, required))


def iter_rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """As `read_rows`, one row at a time. Faults of single rows are raised together at the end."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this kind of spreadsheet is not read. Save it as xlsx or CSV.")
    with reading(path):
        check_size(path, MAX_SET_FILE_BYTES)
        yield from (_read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_csv)(path, required)


def _read_csv(path: Path, required: Sequence[str]) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = _short_lines(path, file)
        top = list(islice(lines, HEADER_WITHIN_ROWS))
        try:
            tops = {mark: [_split_line(line, mark) for line in top] for mark in SEPARATORS}
        except csv.Error as error:
            raise InputError(f"{path}: is not a CSV table: {error}.") from None
        places = {mark: at for mark, rows in tops.items() if (at := _find_header(rows, required)) is not None}
        if not places:
            raise _no_header(path, required, [row for rows in tops.values() for row in rows])
        mark = max(places, key=lambda mark: len(tops[mark][places[mark]]))
        yield from _rows(path, _csv_lines(path, chain(top[places[mark] :], lines), mark, places[mark]))


def _short_lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise InputError(f"{path}: has a line past the limit of {MAX_LINE:,} characters. Is it a CSV table?")
        yield line


def _split_line(line: str, mark: str) -> list[str]:
    return next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])


def _csv_lines(path: Path, file: Iterable[str], mark: str, above: int) -> Lines:
    reader = csv.reader(file, delimiter=mark, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Look for a stray quotation mark.") from None


def _read_workbook(path: Path, required: Sequence[str]) -> Iterator[Row]:
    import openpyxl  # slow to import, and most tables are CSV

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SET_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_SET_FILE_BYTES // MB} MB.")
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            tops = {sheet.title: list(islice(_sheet_rows(sheet), HEADER_WITHIN_ROWS)) for sheet in book.worksheets}
            places = {title: at for title, top in tops.items() if (at := _find_header(top, required)) is not None}
            if not places:
                raise _no_header(path, required, [row for top in tops.values() for row in top])
            if len(places) > 1:
                raise InputError(f"{path}: the sheets {', '.join(places)} each hold such a table. Keep one.")
            ((title, place),) = places.items()
            rows = list(_rows(path, islice(enumerate(_sheet_rows(book[title]), 1), place, None)))
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        LookupError,
        ValueError,
        SyntaxError,
        TypeError,
    ) as error:
        raise InputError(f"{path}: is not an xlsx workbook ({error}). Save it again, without a password.") from None
    yield from rows


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record a wrong size
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else str(cell).removesuffix(".0" * isinstance(cell, float)) for cell in row]


def _columns(header: Iterable[str]) -> list[str]:
    columns = [tidy(unicodedata.normalize("NFKC", cell)).lower() for cell in header]
    for column, others in OTHER_COLUMN_NAMES.items():
        if column not in columns and (other := next((c for c in columns if name_key(c) in others), None)):
            columns[columns.index(other)] = column
    return columns


def _find_header(top: list[list[str]], required: Sequence[str]) -> int | None:
    return next((place for place, row in enumerate(top) if any(row) and {*required} <= {*_columns(row)}), None)


def _no_header(path: Path, required: Sequence[str], rows: list[list[str]]) -> InputError:
    best = max(map(_columns, rows), key=lambda columns: (len({*required} & {*columns}), len(columns)), default=[])
    missing = ", ".join(f"'{column}'" for column in required if column not in best)
    found = f"The nearest thing to a header is: {', '.join(best)[:200]}" if any(best) else "The table is empty"
    return InputError(f"{path}: has no column {missing}. {found}. Name the columns in the first row.")


def _rows(path: Path, lines: Lines) -> Iterator[Row]:
    line, header = next(lines)
    columns = _columns(header)
    while not columns[-1]:
        columns.pop()
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{path}: has {len(columns):,} columns, and the limit is {MAX_COLUMNS:,}.")
    twice = [column for column, count in Counter(columns).items() if column and count > 1]
    faults = [f"{path}, line {line}: two columns are named '{column}'. Rename one." for column in twice]
    for line, raw in lines:
        cells = [_as_typed(cell) if "./" in cell else cell.strip() for cell in raw]
        if raw == header or not "".join(cells).strip("-=_`") or cells[0].startswith("# "):
            continue
        if cells[0].lower().rstrip(":") in SUMMARY_WORDS:
            continue
        if any(cells[len(columns) :]):
            faults.append(f"{path}, line {line}: has more cells than the header. Quote cells that hold the separator.")
            continue
        named = dict(zip_longest(columns, cells[: len(columns)], fillvalue=""))
        named.pop("", None)
        yield Row(path, line, named)
    if faults:
        raise InputError(*faults)


def _as_typed(cell: str) -> str:
    """Undo the `./` that our own tables put before text that looks like a formula."""
    cell = cell.strip()
    return cell[2:] if cell.startswith("./") and cell[2:].startswith(FORMULA_STARTS) else cell
