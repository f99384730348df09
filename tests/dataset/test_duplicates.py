import numpy as np

from tblesion.dataset.duplicates import duplicate_findings, find_copies
from tblesion.films.film import Film
from tblesion.films.fingerprint import fingerprint
from tblesion.labels.cases import Case, Split, Status
from tests.films.drawn import picture


def test_exact_and_resized_copies_form_one_group():
    films = [(0, 300), (1, 300), (0, 300), (2, 300), (0, 411), (2, 256)]
    prints = [fingerprint(Film(picture(seed, side, side), side, side)) for seed, side in films]
    assert find_copies(prints) == [[0, 2, 4], [3, 5]]
    assert find_copies([]) == []


def test_findings_stay_short_however_many_copies_there_are():
    splits = np.repeat([0, 1], [999, 1])
    copies = [Case(f"{n}.png", 9, 9, Status.NORMAL, split=list(Split)[split]) for n, split in enumerate(splits)]
    findings = list(duplicate_findings(copies))
    assert findings[0].detail == "is the same picture as 1.png, 2.png, 3.png, 4.png, 5.png and 994 more. Keep one."
    assert findings[1].detail.startswith("is in train, and its copy 999.png is in val.")
    assert sum(finding.stops for finding in findings) == 1000


def test_a_copy_without_a_split_is_no_leak():
    copies = [Case("a.png", 9, 9, Status.TB, split=Split.TEST), Case("b.png", 9, 9, Status.UNLABELLED)]
    assert [finding.kind for finding in duplicate_findings(copies)] == ["duplicate"] * 2
