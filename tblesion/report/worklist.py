"""The page of a screening: films in the order in which a person should look at them."""

from pathlib import Path
from typing import NamedTuple

from tblesion.labels.readings import Reading, Screening
from tblesion.progress import in_threads
from tblesion.report.page import write_page
from tblesion.report.thumbnails import Thumbnail, boxes_to_show, thumbnail

MOST_ROWS = 5000
MOST_PICTURES = 24


class _Row(NamedTuple):
    film: str
    score: float
    referred: bool
    lesion: str
    note: str


def write_worklist(path: Path, screening: Screening) -> None:
    threshold, folder = screening.threshold, screening.folder
    scored = [(reading.score, reading) for reading in screening.readings if reading.score is not None]
    scored.sort(key=lambda pair: -pair[0])

    def row(score: float, reading: Reading) -> _Row:
        found = reading.detections
        lesion = screening.classes[found.labels[found.scores.argmax()]] if len(found) else ""
        note = "; ".join(filter(None, [reading.reason, "seen in training or validation" if reading.seen else ""]))
        return _Row(reading.film, score, threshold is not None and score > threshold, lesion, note)

    def picture(reading: Reading) -> Thumbnail:
        assert folder is not None
        return thumbnail(
            folder / reading.film, detected=boxes_to_show(reading.detections, screening.classes, threshold)
        )

    rows = [row(*pair) for pair in scored[:MOST_ROWS]]
    pictures = in_threads(picture, [reading for _, reading in scored[:MOST_PICTURES] if folder])
    write_page(
        path,
        "worklist.html",
        films=len(screening.readings),
        scored=len(scored),
        referred=sum(threshold is not None and score > threshold for score, _ in scored),
        not_scored=[reading for reading in screening.readings if reading.score is None],
        seen=sum(reading.seen for reading in screening.readings),
        threshold=threshold,
        threshold_method=screening.threshold_method,
        rows=rows,
        most_rows=MOST_ROWS,
        gallery=list(zip(rows, pictures, strict=False)),
    )
