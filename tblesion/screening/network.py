"""The one inference path: crops in, lesions out, around a network that runs in torch or as its exported graph."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from tblesion.detection.decode import Decoding
from tblesion.films.film import Grey
from tblesion.graphs import Graph
from tblesion.labels.boxes import Detections
from tblesion.progress import cores, in_threads

Tag = TypeVar("Tag")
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
        return [(boxes[0], logits[0]) for boxes, logits in map(self._graph, crops)]


def detect(
    network: Network, decoding: Decoding, crops: Iterable[tuple[Tag, Grey | None]]
) -> Iterator[tuple[Tag, Detections | None]]:
    """Lesions in each crop's pixels, in order. None where there was no crop, or the network's output is not finite."""

    def run(batch: list[tuple[Tag, Grey | None]]) -> list[tuple[Tag, Detections | None]]:
        outputs = iter(network([pixels for _, pixels in batch if pixels is not None]))
        return [(tag, None if pixels is None else decoding(*next(outputs))) for tag, pixels in batch]

    waiting = iter(crops)
    batches = iter(lambda: list(islice(waiting, network.batch)), [])
    for results in in_threads(run, batches, network.threads):
        yield from results
