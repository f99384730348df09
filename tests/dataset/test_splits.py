from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tblesion.dataset.splits import assign_splits
from tblesion.errors import InputError
from tblesion.labels.boxes import Box
from tblesion.labels.cases import Case, DataSet, Split, Status


def cases(count, name=None, status=Status.NORMAL, **more):
    boxes = (Box(name, 1, 1, 9, 9),) if name else ()
    return [
        Case(f"{name}{status}{more}{n}", 99, 99, Status.TB if name else status, boxes, **more) for n in range(count)
    ]


def split(given_cases, **options):
    return assign_splits(DataSet(("common", "rare"), tuple(given_cases)), **options)


def counts(found):
    return Counter(case.split for case in found)


def test_each_status_and_class_gets_its_share():
    found = split(cases(100) + cases(80, "common") + cases(20, "rare") + cases(5, status=Status.UNLABELLED))
    assert counts(found.cases[:100]) == {"train": 65, "val": 15, "test": 20}
    assert counts(found.cases[100:180]) == {"train": 52, "val": 12, "test": 16}
    assert counts(found.cases[180:200]) == {"train": 13, "val": 3, "test": 4}
    assert counts(found.cases[200:]) == {None: 5}
    assert "by film" in found.notes[0]


def test_the_seed_decides_and_the_order_does_not():
    assert split(cases(40)).cases == split(cases(40)[::-1]).cases[::-1]
    assert split(cases(40)).cases != split(cases(40), seed=1).cases


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from([None, "common", "rare", "rarer"])), min_size=1),
    st.integers(),
)
def test_a_patient_stays_in_one_split(films, seed):
    drawn = [replace(cases(1, name)[0], film=str(n), patient=f"p{patient}") for n, (patient, name) in enumerate(films)]
    found = split(drawn, seed=seed).cases
    assert len({(case.patient, case.split) for case in found}) == len({case.patient for case in found})
    assert None not in counts(found)
    trained = {box.name for case in found if case.split is Split.TRAIN for box in case.boxes}
    assert trained == {name for _, name in films if name}


@pytest.mark.parametrize("others", range(8))
def test_a_class_with_one_patient_is_trained_on(others):
    lone = [case for number in range(others + 1) for case in cases(1, f"class {number}")]
    assert counts(split(lone).cases) == {"train": others + 1}


def test_the_tables_splits_win():
    given_cases = cases(3, split=Split.TRAIN) + cases(9, split=Split.VAL) + cases(1, split=Split.TEST, patient="p")
    found = split(given_cases + cases(4) + cases(1, "rare", patient="p")).cases
    assert found[:13] == tuple(given_cases)
    assert [case.split for case in found[13:]] == ["train"] * 4 + ["test"]


def test_validation_is_carved_from_a_table_without_it_and_no_test_films_are_made():
    assert counts(split(cases(100, split=Split.TRAIN)).cases) == {"train": 85, "val": 15}
    assert counts(split(cases(5, split=Split.TEST) + cases(20)).cases) == {"train": 17, "val": 3, "test": 5}


def test_a_leak_and_impossible_shares_are_refused():
    with pytest.raises(InputError, match="patient p is in test and train"):
        split(cases(1, split=Split.TRAIN, patient="p") + cases(1, split=Split.TEST, patient="p"))
    with pytest.raises(InputError, match="no training films"):
        split(cases(9), val=0.5, test=0.5)
