from tblesion.labels.boxes import Box
from tblesion.labels.matching import match_boxes


def pairs(first, second, **options):
    return [match[:2] for match in match_boxes(first, second, 0.5, **options)]


def test_the_best_single_pair_gives_way_to_two_pairs():
    first = [Box("a", 0, 0, 10, 10), Box("a", 3, 0, 13, 10)]
    second = [Box("a", 0.5, 0, 10.5, 10), Box("a", -3, 0, 7, 10)]
    assert pairs(first, second) == [(0, 1), (1, 0)]


def test_a_pair_has_one_class_and_one_flag():
    box = Box("Free effusion", 0, 0, 10, 10)
    others = [box._replace(name="nodule"), box._replace(ignored=True), box._replace(name="free_effusion")]
    assert pairs([box], others) == [(0, 2)]
    assert pairs([box], others[:1], by_class=False) == [(0, 0)]
    assert pairs([], others) == []
