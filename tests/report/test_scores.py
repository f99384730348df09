import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tblesion.errors import InputError
from tblesion.labels.boxes import Detections
from tblesion.labels.readings import Reading, Screening
from tblesion.report.scores import read_screening, write_screening

SCORE = np.float32(0.6)  # a little above 0.6
BOXES = Detections(
    np.array([[1, 2, 30, 40], [5, 5, 9, 9]], np.float32), np.array([SCORE, 0.1], np.float32), np.array([1, 0])
)


def screening(folder=None, threshold=0.6):
    readings = [
        Reading("low.png", 0.0, seen=True),
        Reading("=1+1.png", SCORE, BOXES, reason="the whole film was used"),
        Reading("<img src=x>.png", None, reason="is <b>truncated</b>"),
    ]
    return Screening(("nodule", "<i>渗出"), readings, threshold, "Chosen by hand.", folder)


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def test_decisions_follow_from_the_written_scores(tmp_path):
    write_screening(tmp_path, screening())
    assert rows(tmp_path / "scores.csv") == [
        ["low.png", "scored", "0.0", "not_tb", ""],
        ["./=1+1.png", "scored", "0.6000000238418579", "tb", "the whole film was used"],
        ["<img src=x>.png", "not_scored", "", "", "is <b>truncated</b>"],
    ]
    assert rows(tmp_path / "boxes.csv")[0][:4] == ["./=1+1.png", "<i>渗出", "0.6000000238418579", "1.0"]


def test_no_threshold_gives_no_decisions(tmp_path):
    write_screening(tmp_path, screening(threshold=None))
    assert {row[3] for row in rows(tmp_path / "scores.csv")} == {""}


def test_a_screening_reads_back(tmp_path):
    written = screening(tmp_path)
    write_screening(tmp_path / "out", written)
    read = read_screening(tmp_path / "out")
    assert (read.classes, read.threshold, read.folder) == (written.classes, 0.6, tmp_path.resolve())
    for got, expected in zip(read.readings, written.readings, strict=True):
        assert (got.film, got.score, got.reason, got.seen) == (
            expected.film,
            expected.score,
            expected.reason,
            expected.seen,
        )
        assert list(got.detections.rows()) == list(expected.detections.rows())


def test_the_worklist_puts_the_highest_score_first_and_keeps_names_as_text(tmp_path):
    Image.radial_gradient("L").save(tmp_path / "=1+1.png")
    write_screening(tmp_path / "out", screening(tmp_path))
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.index("=1+1.png") < page.index("low.png")
    assert page.count("data:image/jpeg") == 1
    assert "&lt;img src=x&gt;.png" in page
    assert not any(markup in page for markup in ("<img src=x", "<b>truncated", "<i>渗出"))


@pytest.mark.parametrize(
    ("name", "text", "faults"),
    [
        ("scores.csv", "film,score\na,high\nb,1\nb,2\n", ["line 4: b is listed twice", "line 2: score 'high'"]),
        ("boxes.csv", "film,class,score,xmin,ymin,xmax,ymax\na,n,1,5,5,1,9\na,n,,1,1,2,2\n", ["line 2", "line 3"]),
        ("screening.json", '{"format": 2}', ["later release"]),
    ],
)
def test_every_fault_of_a_screening_is_named(tmp_path, name, text, faults):
    write_screening(tmp_path, screening())
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError) as raised:
        read_screening(tmp_path)
    assert all(words in fault for words, fault in zip(faults, raised.value.faults, strict=True))


def test_writing_a_screening_imports_nothing_heavy():
    code = "import sys, tblesion.report.scores; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"matplotlib", "scipy.stats", "sklearn", "statsmodels", "pandas", "torch"} & set(modules)


def test_a_classifier_of_findings_gets_a_column_for_each_class(tmp_path):
    readings = [Reading("a.png", None, reason="blank"), Reading("b.png", 0.25, class_scores=(0.25, 0.5))]
    write_screening(tmp_path, Screening(("tb", "mass"), readings))
    assert (tmp_path / "scores.csv").read_text().split() == [
        "film,status,score,decision,reason,score_tb,score_mass",
        "a.png,not_scored,,,blank,,",
        "b.png,scored,0.25,,,0.25,0.5",
    ]
    assert "This model is a classifier" in (tmp_path / "report.html").read_text(encoding="utf-8")
