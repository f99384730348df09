import numpy as np
import pytest

from tblesion.detection.decode import Decoding


def outputs(boxes, probabilities):
    classes = len(probabilities[0]) - 1
    return np.array(boxes, np.float32)[:, None].repeat(classes, 1), np.log(np.array(probabilities, np.float32))


def test_doubt_between_classes_does_not_lower_a_pooled_score():
    twice = outputs([[0, 0, 10, 10], [0, 0, 10, 12]], [[0.5, 0.4, 0.1], [0.2, 0.6, 0.2]])
    found = Decoding(0.3, 10, pool_classes=True)(*twice)
    assert found.labels.tolist() == [0, 1]
    assert found.scores == pytest.approx([0.9, 0.4])


def test_boxes_vote_by_their_scores():
    found = Decoding(0.3, 10, vote_iou=0.5)(*outputs([[0, 0, 10, 10], [0, 0, 10, 14]], [[0.75, 0.25], [0.25, 0.75]]))
    assert found.corners[0] == pytest.approx([0, 0, 10, 11])
    assert len(found) == 1


def test_the_clearest_films_are_not_tied_by_a_floor_or_by_rounding():
    box = np.array([[[0, 0, 9, 9]]], np.float32)
    scores = [Decoding(0.3, 10)(box, np.array([[logit, 0]], np.float32)).scores[0] for logit in (-40, -30, 20, 25)]
    assert 0 < scores[0] < scores[1] < scores[2] < scores[3] < 1


def test_an_output_that_is_no_number_gives_no_detections_rather_than_a_normal_film():
    assert Decoding(0.3, 10)(*outputs([[0, 0, 9, 9]], [[np.nan, 0.5]])) is None
