"""The training stages: the detector, then rounds of mining."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config

from tblesion import ranks
from tblesion.dataset.crops import Prepared
from tblesion.detection.config import ready, without
from tblesion.detection.mining import Mined, false_boxes, merit, minable, random_normals
from tblesion.files import sha256, write_json
from tblesion.labels.cases import Case, DataSet, Split
from tblesion.labels.readings import Reading, Screening
from tblesion.metrics.summary import film_arrays, summarise
from tblesion.metrics.threshold import choose_threshold
from tblesion.progress import log
from tblesion.screening.crops import read_crops
from tblesion.screening.export import trained
from tblesion.screening.torch_network import TorchNetwork, build_detector
from tblesion.study.model_stages import given_weights, train_stage
from tblesion.study.prepare import CONFIG
from tblesion.study.schedule import fit_steps
from tblesion.study.stages import Stage
from tblesion.training.checkpoints import final_checkpoint
from tblesion.training.config import read_config


@dataclass
class Training:
    """`best` is `first`, or the last round of mining that was kept."""

    config: Config
    first: Stage
    best: Stage
    rounds: list[dict[str, Any]] = field(default_factory=list)
    no_mining: str = ""  # why there was none


def score(work_dir: Path, prepared: Prepared, cases: Sequence[Case]) -> list[Reading]:
    config, weights = trained(work_dir)
    model = build_detector(config.model, weights)
    return read_crops(TorchNetwork(model), model.decoding, prepared, cases)


def screen_at_own_threshold(work_dir: Path, prepared: Prepared, truth: DataSet) -> Screening:
    """For a detector that is not exported. Its threshold is chosen on the validation films."""
    val = prepared.truth.of_split(Split.VAL).cases
    readings = score(work_dir, prepared, [*val, *truth.cases])
    threshold, method = choose_threshold(*film_arrays(val, readings[: len(val)]))
    return Screening(prepared.truth.classes, readings[len(val) :], threshold, method, truth.folder)


def train_detector(prepared: Prepared, out: Path, minutes: float | None, started: float) -> Training:
    config = read_config(prepared.folder / CONFIG)
    no_mining = _why_no_mining(config, prepared)
    rounds = 0 if no_mining else config.mining.rounds
    if minutes:
        plan = Stage(out / "plan", _inputs(config, prepared), config.mining.to_dict(), minutes)
        if not plan.done:
            plan.begin()
            steps = {"steps": fit_steps(_for_training(config), prepared, rounds, started + 60 * minutes, out)}
            ranks.on_first(write_json, plan.folder / "steps.json", steps)
            plan.finish(steps)
        config.train_cfg.max_iters = plan.result["steps"]
        log.info("To repeat this run, put `steps = %d` in the study file.", config.train_cfg.max_iters)

    first = train_first(config, prepared, out / "detector")
    training = Training(config, first, first, no_mining=no_mining)
    for number in range(1, rounds + 1):
        if not _mine(training, prepared, out / "mining" / f"round_{number}", number):
            break
    return training


def train_first(config: Config, prepared: Prepared, folder: Path) -> Stage:
    stage = Stage(folder, _inputs(config, prepared))
    train_stage(stage, _for_training(config), "Training the detector")
    return stage


def train_on(
    config: Config, prepared: Prepared, start: Stage, folder: Path, number: int, *, control: bool = False
) -> Stage | None:
    """A round of mining, unless `start` draws no false box. The `control` takes as many normals at random instead."""
    config = deepcopy(config)
    settings = config.mining
    stage = Stage(folder, start.key, {key: value for key, value in settings.items() if key != "rounds"}, control)
    config.randomness.seed += number
    mined: Mined = stage.result.get("mined", {})
    if not stage.done:
        stage.begin()
        mined = false_boxes(prepared, score(start.folder, prepared, minable(prepared)), settings.boxes_per_film)
        if not mined:
            return None
        if control:
            mined = random_normals(prepared, len(mined), config.randomness.seed)
        for crop, boxes in start.result.get("mined", {}).items():
            mined[crop] = mined.get(crop, []) + boxes
        ranks.on_first(write_json, folder / "mined.json", mined, indent=None)
    config.load_from = str(final_checkpoint(start.folder))
    config.train_cfg.max_iters = round_steps(config)
    config.optim_wrapper.optimizer.lr *= settings.rate
    config.train_dataloader.dataset.mined = str(folder / "mined.json")
    train_stage(
        stage,
        _for_training(config),
        "Training on random normals" if control else f"Mining, round {number}",
        mined=mined,
    )
    return stage


def round_steps(config: Config) -> int:
    return max(1, round(config.train_cfg.max_iters * config.mining.share))


def _inputs(config: Config, prepared: Prepared) -> list[object]:
    recipe = {key: value for key, value in config.to_dict().items() if key not in ("data_root", "mining")}
    return [recipe, sha256(prepared.coco(Split.TRAIN)), given_weights(config)]


def _for_training(config: Config) -> Config:
    config = ready(config)
    for loop in ("val", "test"):
        without(config, loop)
    return config


def _why_no_mining(config: Config, prepared: Prepared) -> str:
    if not config.mining.rounds:
        return "There was no mining: the study asks for no rounds."
    if not minable(prepared):
        return "There was no mining: it takes false boxes from normal films, and no training film is normal."
    if not any(case.status.is_tb for case in prepared.truth.of_split(Split.VAL).cases):
        return "There was no mining: no validation film has TB, so a round could not be judged."
    return ""


def _validate(stage: Stage, prepared: Prepared) -> dict[str, float | None]:
    """Kept with the stage until the validation films change."""
    cases = prepared.truth.of_split(Split.VAL).cases
    inputs = stage.key, cases, sha256(prepared.coco(Split.VAL)), prepared.index.referral_classes
    check = Stage(stage.folder / "validation", *inputs)
    if not check.done:
        check.begin()
        figures = summarise(cases, score(stage.folder, prepared, cases), prepared.truth.classes)
        ranks.on_first(write_json, check.folder / "metrics.json", figures)
        check.finish(figures)
    return check.result


def _mine(training: Training, prepared: Prepared, folder: Path, number: int) -> bool:
    """One round, from the best detector so far. Returns whether it was kept."""
    start = training.best
    stage = train_on(training.config, prepared, start, folder, number)
    if stage is None:
        if not training.rounds:
            training.no_mining = "There was no mining: the detector drew no false box on the training normals."
        return False
    mined = stage.result["mined"]
    before, after = (merit(_validate(trained_stage, prepared)) or 0.0 for trained_stage in (start, stage))
    kept = after > before
    counts = {"films": len(mined), "boxes": sum(map(len, mined.values())), "steps": round_steps(training.config)}
    training.rounds.append({**counts, "validation_before": before, "validation_after": after, "kept": kept})
    log.info("Round %d is %s: validation went from %.3f to %.3f.", number, "kept" if kept else "dropped", before, after)
    if kept:
        training.best = stage
    return kept
