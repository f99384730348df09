"""Which classifiers a study trains, and their configs."""

from pathlib import Path

from mmengine.config import Config

from tblesion.classifiers.config import NOTHING_TO_LEARN, is_classifier
from tblesion.classifiers.targets import classes_of
from tblesion.errors import InputError
from tblesion.evaluation.classifiers import DETECTOR, ENSEMBLE
from tblesion.labels.cases import DataSet
from tblesion.study.file import Study, dotted
from tblesion.training.config import read_config

LEAST_STEPS = 10
PIXEL_SHARE = 0.4  # of the pixels that the detector trains on, which is about a fifth of the study's time


def classifier_recipes(study: Study, dataset: DataSet, detector: Config | None) -> tuple[dict[str, Config], str]:
    """The configs by name or, if there are none, why. The default ones never stop a study that has a detector."""
    optional = detector is not None and study.classifiers is None
    if study.classifiers == []:
        return {}, ""
    if not classes_of(dataset):
        if optional:
            return {}, f"The classifiers were left out: {NOTHING_TO_LEARN}."
        raise InputError(f"{study.table or study.films}: {NOTHING_TO_LEARN}. Label more films.")
    configs = {name: _recipe(study, path, detector) for name, path in study.classifier_paths().items()}
    if taken := sorted(configs.keys() & {DETECTOR, ENSEMBLE}):
        raise InputError(f"`classifiers` names {taken[0]}.py, and the report needs that name. Rename the file.")
    if optional and detector and not _downloads(detector) and any(map(_downloads, configs.values())):
        return {}, (
            "The classifiers were left out: the detector needs no download, and they would. "
            'To train them, put classifiers = ["light"] in the study file.'
        )
    if optional and detector:
        _keep_in_proportion(list(configs.values()), detector, study)
    return configs, ""


def _recipe(study: Study, path: Path, detector: Config | None) -> Config:
    config = read_config(path)
    if not is_classifier(config):
        raise InputError(f"{path}: is no classifier's config. Start from one of configs/classifiers/, as its `_base_`.")
    config.randomness.seed = study.seed + sum(path.stem.encode())  # members of an ensemble gain by differing
    encoder = config.model.backbone
    if detector and encoder.get("name") == detector.model.backbone.get("name") and not _downloads(detector):
        encoder.pretrained = detector.model.backbone.get("pretrained") or encoder.get("pretrained")
    if study.weights and not detector and "pretrained" in encoder:
        encoder.pretrained = str(study.weights)
    if study.classifier_steps:
        config.train_cfg.max_iters = study.classifier_steps
    options = dict(dotted(study.classifier_options))
    if unknown := [key for key in options if key.split(".")[0] not in config]:
        raise InputError(f"[classifier_options] sets {', '.join(unknown)}, which {path.name} does not have.")
    config.merge_from_dict(options)
    return config


def _keep_in_proportion(configs: list[Config], detector: Config, study: Study) -> None:
    def pixels(config: Config) -> int:
        return config.train_dataloader.batch_size * config.model.size**2

    if not (study.classifier_steps or "train_cfg.max_iters" in dict(dotted(study.classifier_options))):
        steps = PIXEL_SHARE * detector.train_cfg.max_iters * pixels(detector) / sum(map(pixels, configs))
        for config in configs:
            config.train_cfg.max_iters = max(LEAST_STEPS, round(steps))


def _downloads(config: Config) -> bool:
    source = config.model.backbone.get("pretrained")
    return bool(source) and not Path(source).is_file()
