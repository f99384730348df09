"""Reading the cached crops of a prepared folder."""

import math
from collections.abc import Callable, Iterator, Sequence

from tblesion import ranks
from tblesion.dataset.crops import Prepared
from tblesion.labels.cases import Case
from tblesion.labels.readings import Reading
from tblesion.progress import in_threads, track
from tblesion.screening.network import AnyDecoding, Found, Network, detect, reading_of


def outputs_on_crops(
    network: Network, decoding: Callable[..., Found], prepared: Prepared, cases: Sequence[Case]
) -> Iterator[tuple[str, Found | None]]:
    records = prepared.index.crops
    crops = in_threads(lambda case: (case.film, prepared.pixels(records[case.film].file)), cases)
    return detect(network, decoding, crops)


def read_crops(
    network: Network,
    decoding: AnyDecoding,
    prepared: Prepared,
    cases: Sequence[Case],
    referral_labels: Sequence[int] | None = None,
) -> list[Reading]:
    """`referral_labels` are by default the prepared folder's, which are a detector's."""
    index, labels = prepared.index, referral_labels or prepared.referral_labels

    def read(share: Sequence[Case]) -> Iterator[Reading]:
        for film, found in outputs_on_crops(network, decoding, prepared, share):
            yield reading_of(film, index.crops[film].crop, found, index.size, labels)

    return list(track(ranks.spread(read, cases), "Scoring", len(cases)))


def evenly(cases: Sequence[Case], most: int) -> Sequence[Case]:
    return cases[:: max(1, math.ceil(len(cases) / most))]
