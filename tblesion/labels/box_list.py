"""A table with a box on each row, such as NIH's BBox_List_2017.csv."""

import math
from pathlib import Path

from tblesion.errors import InputError
from tblesion.labels.boxes import Box
from tblesion.labels.classes import name_key
from tblesion.labels.drawing import Drawing, recorded_size
from tblesion.labels.labelimg import CORNERS
from tblesion.labels.tables import LABEL_WORDS, Row, read_rows

NO_LESION = {word for status, words in LABEL_WORDS.items() if not status.is_tb for word in words}
CLASS_COLUMNS = ("class", "finding label", "label", "name", "category", "finding")
CORNER_COLUMNS = (CORNERS, ("x_min", "y_min", "x_max", "y_max"), ("x0", "y0", "x1", "y1"), ("x1", "y1", "x2", "y2"))
SIDE_COLUMNS = (("bbox [x", "y", "w", "h]"), ("x", "y", "w", "h"), ("x", "y", "width", "height"))


def read_box_list(path: Path) -> list[tuple[str, Drawing]]:
    """Beside columns of corners, `width` and `height` are the film's size. A row may also say 'no finding'."""
    rows = read_rows(path, ["film"])
    if not rows:
        raise InputError(f"{path}: has no rows under its header.")
    header = rows[0].cells.keys()
    name = next((column for column in CLASS_COLUMNS if column in header), None)
    columns = next((columns for columns in (*CORNER_COLUMNS, *SIDE_COLUMNS) if {*columns} <= header), None)
    if not (name and columns):
        raise InputError(
            f"{path}: a list of boxes needs the columns film, class, and either xmin, ymin, xmax, ymax or x, y, w, h. "
            f"It has {', '.join(header)}. A table of films goes under --table."
        )
    if "score" in header:
        raise InputError(f"{path}: has a score column, so it holds a model's boxes. Use `tblesion suggest` for those.")

    drawings: dict[str, Drawing] = {}
    faults: list[str] = []
    for row in rows:
        try:
            drawing = drawings.setdefault(row["film"], Drawing(str(path)))
            if box := _box(row, name, columns):
                drawing.boxes.append(box)
            if columns in CORNER_COLUMNS:
                drawing.size = recorded_size(row["width"], row["height"])
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*faults)
    return list(drawings.items())


def _box(row: Row, name: str, columns: tuple[str, ...]) -> Box | None:
    if not row["film"]:
        raise InputError(f"{row.where}: names no film. Fill in the cell, or remove the row.")
    numbers = [row.number(column) for column in columns]
    if numbers == [None] * 4 and name_key(row[name]) in NO_LESION:
        return None
    x, y, third, fourth = (math.nan if number is None else number for number in numbers)
    if columns in CORNER_COLUMNS:
        return Box(row[name], x, y, third, fourth)
    return Box(row[name], x, y, round(x + third, 9), round(y + fourth, 9))
