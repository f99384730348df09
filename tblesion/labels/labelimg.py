"""labelImg's three formats: Pascal VOC XML, YOLO and CreateML. Its coordinates are pixel edges from 0, as ours are."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from tblesion.errors import InputError
from tblesion.files import StrPath, write_text
from tblesion.labels.boxes import Box
from tblesion.labels.cases import Case
from tblesion.labels.drawing import Awaits, Drawing, around_centre, coordinate, recorded_size
from tblesion.labels.text import MAX_FILM_FILE_BYTES, read_bytes, read_text

CORNERS = ("xmin", "ymin", "xmax", "ymax")
YES = ("yes", "1", "true", "1.0")
LIKE_YOLO = re.compile(rb"^[ \t]*\S+[ \t]+[-\d.,e]+[ \t]+[-\d.,e]+[ \t]+[-\d.,e]+", re.MULTILINE)
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_xml(path: StrPath) -> Drawing:
    content = read_bytes(path, MAX_FILM_FILE_BYTES)
    if b"<!ENTITY" in content.replace(b"\0", b""):  # without the zeros of UTF-16
        raise InputError(f"{path}: declares XML entities, which are not expanded. Remove its DOCTYPE.")
    try:
        root = ET.fromstring(content.lstrip())
    except (ET.ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{path}: is damaged, or is not UTF-8 XML ({error}). Mend it, or label the film anew."
        ) from None
    if root.tag != "annotation":
        raise InputError(f"{path}: is not labelImg's XML, which starts with <annotation>. Move it away.")
    drawing = Drawing(str(path), [_box(element) for element in root.findall("object")])
    if not drawing.boxes and any(element.tag.lower() == "bndbox" for element in root.iter()):
        raise InputError(f"{path}: has boxes that are not in an <object> under <annotation>, where labelImg puts them.")
    if (size := root.find("size")) is not None:
        drawing.size = recorded_size(size.findtext("width"), size.findtext("height"))
    drawing.verified = root.get("verified", "").strip().lower() in YES
    if not drawing.verified and (awaits := root.get("awaits")):
        drawing.awaits = Awaits.DISPUTE if awaits == Awaits.DISPUTE else Awaits.MODEL
    return drawing


def _box(element: ET.Element) -> Box:
    bounds = element.find("bndbox")
    text = (element if bounds is None else bounds).findtext
    x0, y0, x1, y1 = map(coordinate, map(text, CORNERS))
    # labelImg raises a minimum of 0 to 1, so an empty box at the border is saved with minimum 1 and maximum 0.
    x0, y0 = (0.0 if (x0, x1) == (1, 0) else x0), (0.0 if (y0, y1) == (1, 0) else y0)
    difficult = element.findtext("difficult", "").strip().lower() in YES
    return Box(element.findtext("name", ""), x0, y0, x1, y1, difficult)


def whole_pixels(box: Box, width: int, height: int) -> Box:
    """The nearest box that labelImg can hold: whole pixels, inside the film, and not empty."""

    def side(low: float, high: float, length: int) -> tuple[int, int]:
        start = min(max(round(low), 0), length - 1)
        return start, min(max(round(high), start + 1, 2), length)

    (x0, x1), (y0, y1) = side(box.x0, box.x1, width), side(box.y0, box.y1, height)
    return Box(box.name, x0, y0, x1, y1, box.ignored)


def write_xml(path: Path, case: Case, verified: bool = False, awaits: Awaits | None = None) -> None:
    """Corners are rounded to whole pixels, and an ignored box is written as difficult."""

    def add(parent: ET.Element, tag: str, **children: object) -> ET.Element:
        element = ET.SubElement(parent, tag)
        for child, text in children.items():
            ET.SubElement(element, child).text = NOT_IN_XML.sub("", str(text))
        return element

    root = ET.Element("annotation", {"verified": "yes"} if verified else {"awaits": awaits} if awaits else {})
    add(root, "filename").text = NOT_IN_XML.sub("", PurePosixPath(case.film).name)
    add(root, "size", width=case.width, height=case.height, depth=1)
    add(root, "segmented").text = "0"
    for drawn in case.boxes:
        box = whole_pixels(drawn, case.width, case.height)
        at_border = min(box.x0, box.y0) <= 1 or box.x1 == case.width or box.y1 == case.height
        flags = {"pose": "Unspecified", "truncated": int(at_border), "difficult": int(box.ignored)}
        add(add(root, "object", name=box.name, **flags), "bndbox", **dict(zip(CORNERS, box.corners, strict=True)))
    ET.indent(root, "\t")
    write_text(path, ET.tostring(root, encoding="unicode") + "\n")


def read_yolo(path: StrPath, names: Sequence[str] | None) -> Drawing | None:
    """`names` are the lines of the classes.txt beside the file. None for other text, such as a radiologist's report."""
    content = read_bytes(path, MAX_FILM_FILE_BYTES).replace(b"\0", b"").strip()
    if not (LIKE_YOLO.search(content) or (names and re.match(rb"\d+\s|\d*$", content))):
        return None
    if names is None:
        raise InputError(f"{path}: is in YOLO format, whose class numbers need labelImg's classes.txt beside it.")
    drawing = Drawing(str(path), in_fractions=True)
    for number, line in enumerate(read_text(path, MAX_FILM_FILE_BYTES).splitlines(), 1):
        if not (words := line.split()):
            continue
        if len(words) != 5:
            raise InputError(f"{path}, line {number}: a YOLO line holds a class number, centre x and y, width, height.")
        index, *numbers = map(coordinate, words)
        if not (index.is_integer() and 0 <= index < len(names)):
            raise InputError(f"{path}, line {number}: classes.txt has no class number {words[0]}. Put back its list.")
        drawing.boxes.append(around_centre(names[int(index)], *numbers))
    return drawing


def is_createml(content: object) -> bool:
    return isinstance(content, list) and any(isinstance(entry, dict) and "annotations" in entry for entry in content)


def parse_createml(path: StrPath, content: list[Any]) -> list[tuple[str, Drawing]]:
    """Each entry's image name and boxes."""
    try:
        return [
            (
                str(entry["image"]),
                Drawing(
                    str(path), list(map(_createml_box, entry["annotations"])), verified=entry.get("verified") is True
                ),
            )
            for entry in content
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: is not CreateML as labelImg writes it: missing or misplaced {error}.") from None


def _createml_box(annotation: dict[str, Any]) -> Box:
    numbers = (coordinate(annotation["coordinates"].get(key)) for key in ("x", "y", "width", "height"))
    return around_centre(str(annotation["label"] or ""), *numbers)
