import json
from dataclasses import replace

import pytest

from tblesion.errors import InputError
from tblesion.evaluation.calibrate import calibrate
from tblesion.report.scores import write_screening
from tblesion.screening.folder import ModelFolder

TB = [35, 52, 55, 60, 65, 70, 75, 80, 85, 95]
OTHERS = [*range(10, 42, 2), 58, 62, 72, 90]


@pytest.fixture
def scores(tmp_path):
    """On a scale of 0 to 100. Above 46, sensitivity is 9/10 and specificity 16/20."""
    rows = [f"{score},{label}" for label, each in (("positive", TB), ("negative", OTHERS)) for score in each]
    (tmp_path / "cad.csv").write_text("\n".join(["score,label", *rows]))
    return tmp_path / "cad.csv"


def test_the_command_gives_whos_table(tmp_path, command, scores, read_csv):
    programme = "--prevalence", 0.01, "--people", 10_000, "--test-cost", 10, "--film-cost", 2
    command("calibrate", scores, "--out", tmp_path / "out", *programme)
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert (metrics["threshold"], metrics["sensitivity"], metrics["specificity"]) == (46, 0.9, 0.8)
    assert (metrics["who_triage"]["met"], metrics["who_triage"]["certain"]) == (True, False)
    interval = metrics["options"][metrics["aim"]]["threshold"]
    assert interval["low"] < 46 < interval["high"]
    row = next(row for row in read_csv(tmp_path / "out" / "sweep.csv") if row["threshold"] == "46.0")
    expected = {
        "tp": 9,
        "fp": 4,
        "expected_tp": 90,
        "expected_fp": 1980,
        "expected_tn": 7920,
        "cases_missed": 10,
        "expected_ppv": 90 / 2070,
        "expected_npv": 7920 / 7930,
        "referral_rate": 0.207,
        "total_cost": 20_000 + 20_700,
        "cost_per_case_found": 40_700 / 90,
    }
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)


def test_a_referral_rate_is_met_at_the_programmes_prevalence(tmp_path, scores):
    metrics = calibrate(scores, out=tmp_path / "out", referral_rate=0.06, prevalence=0.01)
    assert 72 < metrics["threshold"] < 75
    assert metrics["options"][metrics["aim"]]["row"]["referral_rate"] == pytest.approx(0.01 * 0.4 + 0.99 * 0.05)


@pytest.mark.parametrize("biased", [True, False])
def test_testing_only_the_high_scorers_is_noticed(tmp_path, truth, screen, biased):
    screening = screen(truth)
    screening.readings[0] = replace(screening.readings[0], seen=True)
    write_screening(tmp_path / "screened", replace(screening, folder=None))
    pairs = list(zip(truth.cases, screening.readings, strict=True))
    tested = [case for case, reading in pairs if reading.score > 0.45] if biased else truth.cases[:24]
    (tmp_path / "results.csv").write_text("\n".join(["film,label", *(f"{case.film},{case.status}" for case in tested)]))
    metrics = calibrate(
        tmp_path / "screened" / "scores.csv", table=tmp_path / "results.csv", out=tmp_path / "out", referral_rate=0.25
    )
    assert metrics["left_out"]["unlabelled"] == 40 - len(tested)
    assert metrics["verification_bias"] is biased
    assert (metrics["who_triage"]["met"] is None) is biased
    assert ("Only the high scorers were tested" in (tmp_path / "out" / "report.html").read_text("utf-8")) is biased
    assert sum(reading.score > metrics["threshold"] for reading in screening.readings[1:]) in (9, 10)
    assert biased or metrics["left_out"]["seen"] == 1


def test_the_threshold_goes_into_a_copy_of_the_model(tmp_path, finished):
    (tmp_path / "scores.csv").write_text("score,label\n0.1,normal\n0.3,normal\n0.4,tb\n0.9,tb\nTotal,4\n")
    metrics = calibrate(tmp_path / "scores.csv", out=tmp_path / "out", model=finished / "model", sensitivity=1)
    assert 0.3 <= metrics["threshold"] < 0.4
    copy = ModelFolder.open(tmp_path / "out" / "model").info
    assert (copy.threshold, copy.threshold_method) == (metrics["threshold"], metrics["threshold_method"])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,normal\n2,normal", {"threshold": None, "auc": None}),
        ("1,tb\n2,tb", {"sensitivity": 1, "specificity": None}),
        ("5,tb\n5,normal\n5,tb", {"sensitivity": 1, "specificity": 0, "auc": 0.5}),
        ("100,tb\n100.00000000000001,normal", {"sensitivity": 1, "auc": 0}),
        (",tb\n3,", {"threshold": None, "auc": None}),
    ],
)
def test_thin_tables_give_what_can_be_known(tmp_path, rows, expected):
    (tmp_path / "cad.csv").write_text(f"score,label\n{rows}")
    metrics = calibrate(tmp_path / "cad.csv", out=tmp_path / "out", test_cost=10)
    assert {name: metrics[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "options", "faults"),
    [
        ("score,label\nhigh,tb\n3,perhaps", {}, ["line 2: score 'high'", "line 3: 'perhaps' is no label"]),
        ("score,label\n1e308,tb", {}, ["past the limit"]),
        ("score,label\n0,tb\n0.5,normal", {"model": "model"}, ["refers everyone"]),
        ("film,score\na,1", {}, ["no column 'label'"]),
        ("", {"sensitivity": 90, "threshold": 1, "test_cost": -1}, ["only one of", "write 0.05", "--test-cost is -1"]),
    ],
)
def test_every_fault_is_named(tmp_path, text, options, faults):
    (tmp_path / "cad.csv").write_text(text)
    with pytest.raises(InputError) as raised:
        calibrate(tmp_path / "cad.csv", out=tmp_path / "out", **options)
    assert all(words in fault for words, fault in zip(faults, raised.value.faults, strict=True))
    assert not (tmp_path / "out" / "metrics.json").exists()
