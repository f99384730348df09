"""Fitting a classifier's config to a prepared folder."""

import hashlib
import math
from copy import deepcopy
from pathlib import Path

from mmengine.config import Config

from tblesion.classifiers import hooks  # noqa: F401
from tblesion.classifiers.data import LOSS, ClassifiedCrops
from tblesion.classifiers.targets import classes_of, targets
from tblesion.dataset.crops import Prepared
from tblesion.detection.config import without
from tblesion.errors import InputError
from tblesion.labels.cases import Split
from tblesion.training.config import attach_data

NOTHING_TO_LEARN = "a classifier needs training films with TB and without, or findings"


def is_classifier(config: Config) -> bool:
    return config.get("model", {}).get("type") == "CAMClassifier"


def digest(prepared: Prepared, split: Split) -> str:
    """Changes with the split's crops, classes or targets, and not with its boxes."""
    cases, classes = prepared.truth.of_split(split).cases, classes_of(prepared.truth)
    files = [prepared.index.crops[case.film].file for case in cases]
    return hashlib.sha256(ascii((files, classes)).encode() + targets(cases, classes).tobytes()).hexdigest()


def ready(config: Config) -> Config:
    """A copy that the Runner can take: it knows its data, their classes, and its schedule in steps.

    `max_iters`, where it is given, stretches or shrinks the `epochs` to that many steps.
    """
    config = attach_data(deepcopy(config))
    prepared = Prepared(Path(config.data_root))
    if prepared.index.size < config.model.size:
        raise InputError(
            f"{prepared.folder}: its crops are {prepared.index.size} px, but model.size is {config.model.size}. "
            'Name this config under the study\'s `classifiers` with recipe = "none", and run `tblesion prepare` again.'
        )
    config.model.classes = classes_of(prepared.truth)
    if not config.model.classes:
        raise InputError(f"{prepared.folder}: {NOTHING_TO_LEARN}.")
    config.trained_on = digest(prepared, Split.TRAIN)
    loader, loop = config.train_dataloader, config.train_cfg
    if not loop.max_iters:
        films = len(ClassifiedCrops(config.data_root, loader.dataset.split, loader.dataset.balanced))
        loop.max_iters = config.epochs * math.ceil(films / loader.batch_size)
    loop.val_interval = math.ceil(loop.max_iters / config.epochs)
    config.custom_hooks = list(config.get("custom_hooks") or [])
    if config.head_first:
        config.custom_hooks.append({"type": "HeadFirst", "share": config.head_first})
        config.find_unused_parameters = True
    if config.patience:
        config.custom_hooks.append({"type": "StopEarly", "patience": config.patience})
        config.default_hooks.checkpoint.update(save_best=LOSS, rule="less")
    for name in ("val", "test"):
        loader = config.get(f"{name}_dataloader")
        if not (loader and prepared.truth.of_split(Split(loader.dataset.split)).cases):
            without(config, name)
    return config
