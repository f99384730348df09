"""Screening a folder of films."""

from collections.abc import Mapping
from pathlib import Path

from tblesion.files import StrPath, claim
from tblesion.films.find import find_films
from tblesion.labels.readings import Screening
from tblesion.progress import log, track
from tblesion.report.scores import write_screening
from tblesion.screening.folder import ModelFolder
from tblesion.screening.reading import Device, load_network, read_films


def screen_films(model: ModelFolder, films: Mapping[str, Path], folder: Path, device: Device = "auto") -> Screening:
    readings = read_films(model, load_network(model, device, len(films)), films)
    info = model.info
    return Screening(
        tuple(info.classes),
        list(track(readings, "Screening", len(films))),
        info.threshold,
        info.threshold_method,
        folder,
    )


def screen(model: StrPath, films: StrPath, *, out: StrPath, device: Device = "auto") -> Screening:
    """Score a film or a folder of films. Writes scores.csv, boxes.csv and report.html.

    A film that cannot be read gets no score and a reason, and the rest go on.
    """
    folder, root, out = ModelFolder.open(Path(model)), Path(films), Path(out)
    found = find_films(root)
    claim(out, "screen", ["scores.csv", "boxes.csv", "screening.json", "report.html"])
    screening = screen_films(folder, found, root if root.is_dir() else root.parent, device)
    write_screening(out, screening)
    scores = [reading.score for reading in screening.readings if reading.score is not None]
    above = (
        "" if screening.threshold is None else f", {sum(s > screening.threshold for s in scores)} above the threshold"
    )
    log.info("Scored %d of %d films%s. See %s", len(scores), len(found), above, out / "report.html")
    return screening
