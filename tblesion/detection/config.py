"""Fitting a detector's config to a prepared folder."""

from copy import deepcopy
from pathlib import Path

from mmengine.config import Config

from tblesion.dataset.crops import Prepared
from tblesion.detection.plan import plan
from tblesion.errors import InputError
from tblesion.files import sha256
from tblesion.labels.cases import Split
from tblesion.labels.coco import read_coco
from tblesion.training.config import attach_data


def is_detector(config: Config) -> bool:
    return config.get("model", {}).get("type") == "LesionRCNN"


def ready(config: Config) -> Config:
    """A copy that the Runner can take: it knows its data, their classes, and which splits have films."""
    config = attach_data(deepcopy(config))
    if not is_detector(config):
        return config
    prepared = Prepared(Path(config.data_root))
    if "plan" in config:
        plan(config, read_coco(prepared.coco(Split.TRAIN)).cases, cropped=True)
    if prepared.index.size != config.model.size:
        raise InputError(
            f"{prepared.folder}: its crops are {prepared.index.size} px, but model.size is {config.model.size}. "
            "Name this config as the study's `recipe`, and run `tblesion prepare` again."
        )
    config.model.roi_head.bbox_head.num_classes = len(prepared.truth.classes)
    config.trained_on = sha256(prepared.coco(Split.TRAIN))
    for loop in ("val", "test"):
        loader = config.get(f"{loop}_dataloader")
        if loader and prepared.truth.of_split(Split(loader.dataset.split)).cases:
            config[f"{loop}_evaluator"].update(data_root=config.data_root, split=loader.dataset.split)
        else:
            without(config, loop)
    return config


def without(config: Config, loop: str) -> None:
    """Switch off the train, val or test loop."""
    parts = ("optim_wrapper", "param_scheduler") if loop == "train" else (f"{loop}_evaluator",)
    for key in (f"{loop}_cfg", f"{loop}_dataloader", *parts):
        config[key] = None
