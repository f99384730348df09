"""Telling an upright frontal chest film from anything else, which a detector would score all the same."""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from tblesion.films.film import Film
from tblesion.graphs import Graph

SIZE = 64
LEAST_CHANCE = 0.2  # of FRONTAL. Severe disease lowers it, so a film in doubt is kept


class View(IntEnum):
    FRONTAL = 0
    NEGATIVE = 1
    ON_ITS_SIDE = 2
    UPSIDE_DOWN = 3
    OTHER = 4


REASONS = {
    View.NEGATIVE: "it looks like a negative, with the bones dark. Export it with the bones bright",
    View.ON_ITS_SIDE: "it looks like a chest film on its side. Save it upright, and redraw any boxes",
    View.UPSIDE_DOWN: "it looks like a chest film upside down. Save it upright, and redraw any boxes",
    View.OTHER: "it does not look like a frontal chest film. Check that this is the right picture",
}


@cache
def _graph() -> Graph:
    return Graph(Path(__file__).with_name("view.onnx").read_bytes())


def wrong_view(film: Film) -> str:
    """Why this is no upright frontal chest film with the bones bright, or nothing if it is one."""
    logits = _graph()(film.resized(SIZE, resample=Image.Resampling.BOX))[0][0]
    odds = np.exp(logits - logits.max())
    return "" if odds[View.FRONTAL] >= LEAST_CHANCE * odds.sum() else REASONS[View(int(odds.argmax()))]
