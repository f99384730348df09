"""Films as PNGs for labelImg, which opens no DICOM."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tblesion.errors import InputError
from tblesion.files import StrPath, write_csv
from tblesion.films.find import film_stem, find_films
from tblesion.films.patient import Patient, read_patient
from tblesion.films.read import read_film
from tblesion.films.write import write_png
from tblesion.labels.tables import read_rows
from tblesion.progress import in_threads, track

TABLE = "films.csv"
COLUMNS = ("film", "label", "patient", "sex", "age")
LONGEST_NAME = 120  # bytes: three UIDs in a row would pass Windows' limit on paths


class _Converted(NamedTuple):
    name: str
    patient: Patient
    digest: str  # of the pixels


def to_png(films: StrPath, *, out: StrPath) -> list[Path]:
    """Write each film to `out` as an 8-bit PNG of the same size, and list them in films.csv. Returns the PNGs.

    A second call adds new films, and keeps the PNGs and the rows that are there. Films that cannot be read are named
    in one InputError, once the others are written.
    """
    root, out = Path(films), Path(out)
    paths = _films_outside(root, out)
    rows = [dict(row.cells) for row in read_rows(out / TABLE, ["film"])] if (out / TABLE).exists() else []
    names = _png_names(paths)

    def convert(film: str) -> _Converted | InputError:
        try:
            return _convert(paths[film], out / names[film])
        except InputError as error:
            return error

    results = list(track(in_threads(convert, paths), "Writing PNGs", len(paths)))
    done = [result for result in results if isinstance(result, _Converted)]
    if new_rows := _new_rows(done, rows):
        columns = list(dict.fromkeys([*(rows[0] if rows else ()), *COLUMNS]))
        write_csv(out / TABLE, columns, ([row.get(column) for column in columns] for row in [*rows, *new_rows]))
    if faults := [str(result) for result in results if isinstance(result, InputError)]:
        raise InputError(*faults, f"{len(faults)} of {len(paths)} films were not converted. Any others are in {out}.")
    return [out / each.name for each in done]


def _films_outside(root: Path, out: Path) -> dict[str, Path]:
    paths = find_films(root)
    if root.is_dir() and out.resolve().is_relative_to(root.resolve()):
        if out.resolve() == root.resolve():
            raise InputError(f"{out}: this is the folder of the films themselves. Choose another --out.")
        own = f"{out.resolve().relative_to(root.resolve()).as_posix()}/"
        paths = {film: path for film, path in paths.items() if not film.startswith(own)}
    if not paths:
        raise InputError(f"{root}: holds no films. They may be PNG, JPEG, TIFF, BMP or DICOM.")
    return paths


def _png_names(films: Iterable[str]) -> dict[str, str]:
    """Folders become part of the name, because labelImg would save the boxes of p1/a and p2/a to one file."""
    stems = {film: film_stem(film).replace("/", "_") for film in films}
    counts = Counter(stem.casefold() for stem in stems.values())
    names = {}
    for film, stem in stems.items():
        whole = stem.encode(errors="replace")
        if counts[stem.casefold()] > 1 or len(whole) > LONGEST_NAME:
            mark = hashlib.sha256(ascii(film).encode()).hexdigest()[:8]
            stem = f"{whole[-LONGEST_NAME:].decode(errors='ignore').lstrip('.')}_{mark}"
        names[film] = f"{stem}.png"
    return names


def _convert(path: Path, png: Path) -> _Converted:
    pixels, patient = read_film(path).pixels, read_patient(path)
    if not png.exists():
        write_png(png, pixels)
    elif not np.array_equal(read_film(png).pixels, pixels):
        raise InputError(f"{png}: holds another picture than {path}, and was kept. Move it, or choose another --out.")
    return _Converted(png.name, patient, hashlib.sha256(pixels.data).hexdigest())


def _new_rows(done: list[_Converted], rows: Iterable[Mapping[str, str]]) -> list[dict[str, str]]:
    """A pseudonym comes from the pixels of the patient's first film, so no header can be guessed from it."""
    listed = {row["film"]: row.get("patient", "") for row in rows}
    pseudonyms = {each.patient.identity: listed[each.name] for each in done if listed.get(each.name)}
    new_rows = []
    for name, patient, digest in done:
        if name not in listed:
            pseudonym = pseudonyms.setdefault(patient.identity, f"P-{digest[:12]}") if patient.identity else ""
            age = "" if patient.age is None else str(patient.age)
            new_rows.append({"film": name, "patient": pseudonym, "sex": patient.sex, "age": age})
    return new_rows
