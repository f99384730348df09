"""Outlines from the VGG Image Annotator (VIA 1 and 2), as their bounding boxes."""

import math
from pathlib import Path
from typing import Any

from tblesion.errors import InputError
from tblesion.labels.boxes import Box
from tblesion.labels.classes import name_key
from tblesion.labels.drawing import Drawing, coordinate

# Under one of these keys, the value is the class. Otherwise the key is, as in NLM's Shenzhen outlines.
CLASS_KEYS = ("class", "label", "name", "type", "category", "finding", "lesion")


def _entries(content: dict[str, Any]) -> Any:
    """A saved project holds, under one key, what an export holds at the top."""
    return content.get("_via_img_metadata", content)


def is_via(content: object) -> bool:
    entries = _entries(content) if isinstance(content, dict) else None
    return isinstance(entries, dict) and any(
        isinstance(entry, dict) and "regions" in entry for entry in entries.values()
    )


def parse_via(path: Path, content: dict[str, Any]) -> list[tuple[str, Drawing]]:
    drawings, faults = [], []
    for key, entry in _entries(content).items():
        try:
            regions = entry["regions"].values() if isinstance(entry["regions"], dict) else entry["regions"]
            boxes = [box for region in regions if (box := _box(region))]
            drawings.append((str(entry["filename"]), Drawing(str(path), boxes, strays=len(regions) - len(boxes))))
        except (KeyError, TypeError, AttributeError) as error:
            faults.append(f"{path}: the entry {key} is not as VIA writes it: missing or misplaced {error}.")
        except ValueError as error:
            faults.append(f"{path}: the entry {key}: {error}")
    if faults:
        raise InputError(*faults)
    return drawings


def _box(region: dict[str, Any]) -> Box | None:
    """None for a point or a single stroke, which enclose nothing."""
    shape = region["shape_attributes"]
    match shape["name"]:
        case "point":
            return None
        case "polygon" | "polyline":
            xs, ys = ([*map(coordinate, shape[key])] for key in ("all_points_x", "all_points_y"))
            if len(xs) < 3:
                return None
            corners = (math.nan,) * 4 if math.isnan(sum(xs + ys)) else (min(xs), min(ys), max(xs), max(ys))
        case "rect":
            x, y, width, height = (coordinate(shape[key]) for key in ("x", "y", "width", "height"))
            corners = x, y, x + width, y + height
        case "circle" | "ellipse":
            x, y = coordinate(shape["cx"]), coordinate(shape["cy"])
            rx, ry = (coordinate(shape["r" if "r" in shape else key]) for key in ("rx", "ry"))
            turn = coordinate(shape.get("theta", 0))
            dx = math.hypot(rx * math.cos(turn), ry * math.sin(turn))
            dy = math.hypot(rx * math.sin(turn), ry * math.cos(turn))
            corners = x - dx, y - dy, x + dx, y + dy
        case other:
            raise ValueError(f"the shape '{other}' is unknown. Draw it as a polygon.")
    return Box(_class_name(region["region_attributes"]), *corners)


def _class_name(attributes: dict[str, Any]) -> str:
    by_key = {name_key(key): value for key, value in attributes.items()}
    chosen = next((by_key[key] for key in CLASS_KEYS if key in by_key), attributes)
    if not isinstance(chosen, dict):
        return str(chosen or "")
    names = [name for name, value in chosen.items() if value]  # also the ticks of a checkbox attribute
    if len(names) > 1:
        raise ValueError(f"a region may be any of {', '.join(names)}. Give it one, in an attribute named 'class'.")
    return names[0] if names else ""
