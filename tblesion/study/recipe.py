"""The detector's config for a study."""

import torch
from mmengine.config import Config

from tblesion.detection.config import is_detector
from tblesion.detection.plan import plan
from tblesion.errors import InputError
from tblesion.labels.cases import DataSet, Split
from tblesion.study.file import Study, dotted
from tblesion.training.config import read_config


def detector_recipe(study: Study, dataset: DataSet) -> Config:
    path = study.recipe_path(torch.cuda.is_available())
    config = read_config(path)
    if not is_detector(config):
        raise InputError(f"{path}: is no detector's config. Start from one of configs/detectors/, as its `_base_`.")
    changes = {
        "data_root": ".",
        "randomness.seed": study.seed,
        "model.roi_head.bbox_head.num_classes": len(dataset.classes),
        "train_cfg.max_iters": study.steps,
        "mining.rounds": study.mining_rounds,
        "model.backbone.pretrained": study.weights and str(study.weights),
    }
    options = dict(dotted(study.options))
    if unknown := [key for key in options if key.split(".")[0] not in config]:
        raise InputError(
            f"[options] sets {', '.join(unknown)}, which no config has. Put study settings above [options]."
        )
    config.merge_from_dict({key: value for key, value in changes.items() if value is not None} | options)
    plan(config, dataset.of_split(Split.TRAIN).cases)
    return config
