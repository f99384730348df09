"""The one inference path: crops in, lesions out, around a network that runs in torch or as its exported graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from tblesion.classifiers.maps import MapDecoding, Maps
from tblesion.detection.decode import Decoding
from tblesion.films.film import Grey
from tblesion.graphs import Graph
from tblesion.labels.boxes import Detections
from tblesion.labels.readings import Reading
from tblesion.lungs.crop import Crop
from tblesion.progress import cores, in_threads

Tag = TypeVar("Tag")
Found = TypeVar("Found")
AnyDecoding = Decoding | MapDecoding
Outputs = tuple[NDArray[Any], NDArray[Any]]

FILMS_AT_ONCE = 8  # more cores than this work together on each film, which bounds the memory


class Network(Protocol):
    batch: int
    threads: int

    def __call__(self, crops: Sequence[Grey]) -> list[Outputs]: ...


class GraphNetwork:
    """Each core takes a film of its own, unless there are too few films for that."""

    batch = 1

    def __init__(self, graph: bytes, films: int) -> None:
        self.threads = max(1, min(cores(), films, FILMS_AT_ONCE))
        self._graph = Graph(graph, cores() // self.threads)

    def __call__(self, crops: Sequence[Grey]) -> list[Outputs]:
        return [(first[0], second[0]) for first, second in map(self._graph, crops)]


def detect(
    network: Network, decoding: Callable[..., Found], crops: Iterable[tuple[Tag, Grey | None]]
) -> Iterator[tuple[Tag, Found | None]]:
    """Lesions or maps in each crop, in order. None where there was no crop, or the network's output is not finite."""

    def run(batch: list[tuple[Tag, Grey | None]]) -> list[tuple[Tag, Found | None]]:
        outputs = iter(network([pixels for _, pixels in batch if pixels is not None]))
        return [(tag, None if pixels is None else decoding(*next(outputs))) for tag, pixels in batch]

    waiting = iter(crops)
    batches = iter(lambda: list(islice(waiting, network.batch)), [])
    for results in in_threads(run, batches, network.threads):
        yield from results


def reading_of(film: str, crop: Crop, found: object, size: int, referral_labels: Sequence[int]) -> Reading:
    """A classifier's score is its probability, even where its map is empty and gives no box."""
    if not isinstance(found, Maps):
        return crop.reading(film, found if isinstance(found, Detections) else None, size, referral_labels)
    label = max(referral_labels, key=lambda label: found.scores[label])
    heat = found.heat[label]
    row, column = np.add(np.unravel_index(heat.argmax(), heat.shape), 0.5)
    x, y, *_ = crop.square_to_film([column, row] * 2, len(heat))[0].tolist()
    return replace(
        crop.reading(film, found.boxes, size, referral_labels),
        score=float(found.scores[label]),
        class_scores=tuple(found.scores.tolist()),
        peak=(x, y) if heat.any() else None,
    )
