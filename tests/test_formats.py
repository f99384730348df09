"""What users stored with a release must open in every later one. Add a folder per format; never remake one."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

import tblesion
from tblesion.screening.folder import WEIGHTS, ModelFolder
from tblesion.screening.reading import read_films
from tblesion.screening.torch_network import TorchNetwork, build_detector
from tblesion.study.file import Study

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"


def test_a_format_1_model_gives_the_same_reading_as_a_graph_and_in_torch(tmp_path):
    model = ModelFolder.open(FORMAT_1 / "model")
    in_torch = TorchNetwork(build_detector(model.info.architecture, load_file(model.path / WEIGHTS)), "cpu")
    for (reading,) in (
        tblesion.screen(model.path, FORMAT_1 / "films", out=tmp_path, device="cpu").readings,
        read_films(model, in_torch, {"film": FORMAT_1 / "films" / "demo_003.png"}),
    ):
        assert reading.score == pytest.approx(0.3661, abs=1e-3)
        np.testing.assert_allclose(reading.detections.corners[0], [224.7, 190.5, 258.9, 219.9], atol=0.5)
        assert reading.seen


def test_a_format_1_study_opens_whole():
    study = Study.read(FORMAT_1 / "study.toml")
    assert (study.films, study.exclude, study.seed) == ((FORMAT_1 / "films").resolve(), ["left out.png"], 3)
    assert (study.recipe, study.steps, study.referral_classes) == ("cpu", 500, ["nodule"])
    assert study.options == {"model.size": 512}
