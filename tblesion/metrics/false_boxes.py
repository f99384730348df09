"""False boxes on normal films, at a given lesion sensitivity, so that models with unlike scores can be compared."""

import numpy as np

from tblesion.metrics.arrays import Floats, ratio
from tblesion.metrics.intervals import Statistic
from tblesion.metrics.lesions import Lesions


def false_boxes_at(lesions: Lesions, sensitivity: float) -> Statistic:
    """Per normal film, once that share of the lesions is found: class-blind, at IoU 0.3. NaN if it never is."""
    boxes = lesions.boxes
    order = [index for index in np.argsort(-lesions.found_at) if not boxes.ignored[index]]
    found_at = np.r_[lesions.found_at[order], -np.inf]
    false = lesions.false & lesions.normal[boxes.film]

    def statistic(weights: Floats) -> Floats:
        found = weights[:, boxes.true_film[order]].cumsum(axis=1)
        threshold = found_at[np.sum(found < np.maximum(sensitivity * found[:, -1:] - 1e-9, 1e-9), axis=1)]
        count = np.sum(weights[:, boxes.film[false]] * (boxes.score[false] >= threshold[:, None]), axis=1)
        return np.where(np.isfinite(threshold), ratio(count, weights @ lesions.normal), np.nan)

    return statistic
