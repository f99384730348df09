"""The classifiers' stages: the search, training, the bee colony, and a model folder for each and for their mean."""

import time
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import MODELS

from tblesion import ranks
from tblesion.classifiers.colony import tune_head
from tblesion.classifiers.config import digest, ready
from tblesion.dataset.crops import Prepared
from tblesion.detection.config import without
from tblesion.evaluation.classifiers import ENSEMBLE
from tblesion.labels.cases import Split
from tblesion.progress import log
from tblesion.screening.classifier import write_classifier, write_ensemble
from tblesion.screening.export import trained
from tblesion.screening.folder import ModelFolder
from tblesion.study.classifier_recipe import LEAST_STEPS
from tblesion.study.model_stages import given_weights, model_stage, train_stage
from tblesion.study.stages import Stage
from tblesion.training.runner import Stopwatch, train

EXPORT_SECONDS = 15
SCORING_SHARE = 0.3  # of the time that training takes on a film
SPARE = 0.1  # of the time, since a few steps foretell the rest only roughly


@dataclass
class Member:
    """`colony` holds the losses before and after the bee colony, and whether it was kept."""

    config: Config
    colony: dict[str, Any] = field(default_factory=dict)


@dataclass
class Classifiers:
    """`models` holds the ensemble first, then each member with its other heads."""

    prepared: Prepared
    models: dict[str, ModelFolder] = field(default_factory=dict)
    members: dict[str, Member] = field(default_factory=dict)
    fitted_steps: int | None = None

    @property
    def ensemble(self) -> ModelFolder:
        return self.models[ENSEMBLE]


def train_classifiers(
    recipes: Mapping[str, Config], prepared: Prepared, out: Path, minutes: float | None, started: float
) -> Classifiers:
    """With `minutes`, all take the same steps, and the work ends by that time after `started`."""
    done, configs = Classifiers(prepared), deepcopy(dict(recipes))
    for config in configs.values():
        config.data_root = str(prepared.folder)
    if minutes:
        plan = Stage(out / ".plan", [_inputs(config, prepared) for config in configs.values()], minutes)
        if not plan.done:
            plan.begin()
            steps = _fit_steps(configs, prepared, started + 60 * minutes, plan.folder)
            plan.finish({"steps": ranks.on_first(lambda: steps)})
        done.fitted_steps = plan.result["steps"]
        log.info("To repeat this run, put `classifier_steps = %d` in the study file.", done.fitted_steps)
        for config in configs.values():
            config.train_cfg.max_iters = done.fitted_steps
    voters = [_member(name, config, done, out / name) for name, config in configs.items()]
    stage = Stage(out / ENSEMBLE / "model", [voter.info for voter in voters])
    ensemble = model_stage(stage, lambda folder: write_ensemble(folder, voters, prepared))
    done.models = {ENSEMBLE: ensemble} | done.models
    return done


def _member(name: str, config: Config, done: Classifiers, folder: Path) -> ModelFolder:
    """Train one config, and return the model that votes in the ensemble."""
    prepared = done.prepared
    if config.original_head:
        plain = deepcopy(config)
        plain.model.head = config.original_head
        title = f"{name}, original head"
        done.models[title] = _export(_train(plain, prepared, folder / "original_head", title), prepared)
    if config.hyperband:
        from tblesion.study.hyperband import search

        config.merge_from_dict(search(_for_training(config), Stage(folder / "search", _inputs(config, prepared))))
    training = _train(config, prepared, folder, name)
    voter = done.models[name] = _export(training, prepared)
    done.members[name] = Member(ready(config))
    if config.colony:
        stage = Stage(folder / "bee_colony" / "model", voter.info, dict(config.colony))
        tuned = model_stage(stage, lambda partial: _tune(partial, training, prepared, config.colony))
        done.models[f"{name}, bee colony"], done.members[name].colony = tuned, stage.result
        if stage.result["kept"]:
            return tuned
    return voter


def _inputs(config: Config, prepared: Prepared) -> list[object]:
    recipe = {
        key: value for key, value in config.to_dict().items() if key not in ("data_root", "colony", "original_head")
    }
    splits = [Split.TRAIN, Split.VAL] if _validates(config) else [Split.TRAIN]
    return [recipe, given_weights(config), [digest(prepared, split) for split in splits]]


def _validates(config: Config) -> bool:
    return bool(config.patience or config.hyperband)


def _for_training(config: Config) -> Config:
    config = ready(config)
    for loop in ["test"] if _validates(config) else ["val", "test"]:
        without(config, loop)
    return config


def _train(config: Config, prepared: Prepared, folder: Path, title: str) -> Stage:
    stage = Stage(folder / "training", _inputs(config, prepared))
    train_stage(stage, _for_training(config), f"Training {title}")
    return stage


def _trained(training: Stage, prepared: Prepared) -> tuple[Config, dict[str, Any]]:
    config, weights = trained(training.folder)
    config.data_root = str(prepared.folder)
    return config, weights


def _export(training: Stage, prepared: Prepared) -> ModelFolder:
    judged_on = prepared.truth.of_split(Split.VAL).cases, digest(prepared, Split.VAL)
    stage = Stage(training.folder.with_name("model"), training.key, judged_on)
    return model_stage(stage, lambda folder: write_classifier(folder, *_trained(training, prepared)))


def _tune(folder: Path, training: Stage, prepared: Prepared, settings: Mapping[str, int]) -> dict[str, Any]:
    config, weights = _trained(training, prepared)
    model = MODELS.build(config.model)
    model.load_state_dict(weights)
    result = tune_head(model, config.data_root, settings, config.randomness.seed)
    log.info("The bee colony is %s.", "kept" if result["kept"] else "dropped: it did not lower the validation loss")
    write_classifier(folder, config, model.state_dict())
    return result


def _fit_steps(configs: Mapping[str, Config], prepared: Prepared, deadline: float, scratch: Path) -> int:
    """Time a few steps of each. A search and early stopping are counted at their longest."""
    train_films, val, test = (len(prepared.truth.of_split(split).cases) for split in Split)
    a_step = fixed = 0.0
    for config in configs.values():
        trial, watch = _for_training(config), Stopwatch(seconds=2)
        trial.merge_from_dict({"work_dir": str(scratch), "default_hooks.checkpoint": None, "custom_hooks": []})
        trial.train_cfg.max_iters = 10**6
        without(trial, "val")
        train(trial, "Timing", watch)
        search = config.hyperband.trials * config.hyperband.max_epochs if config.hyperband else 0
        epochs = config.epochs * (1 + bool(config.original_head)) + search
        exports = 1 + bool(config.original_head) + bool(config.colony)
        scored = (
            (exports + 1) * (2 * val + test) + epochs * val * _validates(config) + train_films * bool(config.colony)
        )
        a_step += watch.seconds_a_step * epochs / config.epochs
        fixed += (
            exports * EXPORT_SECONDS + scored * SCORING_SHARE * watch.seconds_a_step / trial.train_dataloader.batch_size
        )
    steps = int((deadline - time.monotonic() - fixed) * (1 - SPARE) / a_step)
    if steps < LEAST_STEPS:
        log.warning("--minutes leaves no time for the classifiers. They take %d steps, and will run over.", LEAST_STEPS)
    return max(steps, LEAST_STEPS)
