"""What a model says of each film."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tblesion.labels.boxes import Detections


@dataclass(frozen=True, slots=True)
class Reading:
    """Boxes are in the film's own pixels. A film that was not scored has no score, and `reason` says why.

    On a scored film, `reason` holds a flag, such as that the whole film was used for want of a lung mask.
    """

    film: str
    score: float | None
    detections: Detections = field(default_factory=Detections.empty)
    reason: str = ""
    seen: bool = False  # the model was trained on this film, or its threshold was chosen on it
    class_scores: tuple[float, ...] = ()  # a classifier's probability for each of its classes
    peak: tuple[float, float] | None = None  # x and y of the highest point of the map behind a classifier's score


@dataclass(frozen=True)
class Screening:
    """A model's readings of some films. A film is TB if its score is above the threshold."""

    classes: tuple[str, ...]
    readings: Sequence[Reading]
    threshold: float | None = None
    threshold_method: str = ""  # how the threshold was chosen, or why there is none
    folder: Path | None = None  # holds the films


def film_score(detections: Detections, referral_labels: Collection[int]) -> float:
    """The film rule: the highest score among the lesions that count towards referral."""
    return float(detections.scores[np.isin(detections.labels, list(referral_labels))].max(initial=0.0))
