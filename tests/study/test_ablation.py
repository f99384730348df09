import json

import pytest

from tblesion.errors import InputError
from tblesion.study.ablation import ablate
from tblesion.study.file import Study
from tblesion.training.config import read_config


def test_each_arm_gets_the_same_steps_and_differs_in_one_thing(drawn, tmp_path):
    Study.read(drawn).model_copy(update={"steps": 4}).write(tmp_path / "study.toml")
    figures = ablate(tmp_path / "study.toml", out=tmp_path / "out", seeds=1)
    assert list(figures["models"]) == ["single_scale", "fpn", "nasfpn", "nasfpn with mining"]
    runs = tmp_path / "out" / "runs"
    configs = [read_config(path) for path in sorted(runs.glob("*/seed_0/[cm]*/trained_config.py"))]
    assert [config.model.neck.type for config in configs] == ["FPN", "NASFPN", "NASFPN", "ChannelMapper"]
    assert {config.train_cfg.max_iters for config in configs} == {1}
    control, mined = (json.loads(path.read_text()) for path in sorted(runs.glob("nasfpn/seed_0/*/mined.json")))
    assert len(control) == len(mined) > 0
    assert all(mined.values())
    assert not any(control.values())
    last, before = (figures["models"][arm]["figures"]["auc"]["value"] for arm in ("nasfpn with mining", "nasfpn"))
    assert figures["pairs"][-1]["figures"]["auc"]["value"] == pytest.approx(last - before)
    assert f"{last:.3f}" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_unknown_neck_is_refused(drawn, tmp_path):
    with pytest.raises(InputError, match="single_scale, fpn, nasfpn"):
        ablate(drawn, out=tmp_path, necks=["bifpn"])
