"""Reading the cached crops of a prepared folder."""

from collections.abc import Sequence

from tblesion.dataset.crops import Prepared
from tblesion.detection.decode import Decoding
from tblesion.labels.cases import Case
from tblesion.labels.readings import Reading
from tblesion.progress import in_threads, track
from tblesion.screening.network import Network, detect


def read_crops(network: Network, decoding: Decoding, prepared: Prepared, cases: Sequence[Case]) -> list[Reading]:
    records = prepared.index.crops
    crops = in_threads(lambda case: (case.film, prepared.pixels(records[case.film].file)), cases)
    found = track(detect(network, decoding, crops), "Scoring", len(cases))
    return [prepared.reading(film, detections) for film, detections in found]
