"""The training stages: the detector, then rounds of mining."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config

from tblesion.dataset.crops import Prepared
from tblesion.detection.config import ready, without
from tblesion.detection.mining import Mined, false_boxes, merit, minable
from tblesion.files import sha256, write_json
from tblesion.labels.cases import Case, Split
from tblesion.labels.readings import Reading
from tblesion.metrics.summary import summarise
from tblesion.progress import log
from tblesion.screening.crops import read_crops
from tblesion.screening.export import trained
from tblesion.screening.torch_network import TorchNetwork, build_detector
from tblesion.study.prepare import CONFIG
from tblesion.study.schedule import fit_steps
from tblesion.study.stages import Stage
from tblesion.training.checkpoints import final_checkpoint
from tblesion.training.config import read_config
from tblesion.training.runner import train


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


def train_detector(prepared: Prepared, out: Path, minutes: float | None, started: float) -> Training:
    config = read_config(prepared.folder / CONFIG)
    recipe = {key: value for key, value in config.to_dict().items() if key not in ("data_root", "mining")}
    given = [Path(name) for name in (config.model.backbone.get("pretrained"), config.get("load_from")) if name]
    checksums = [sha256(path) for path in (prepared.coco(Split.TRAIN), *given) if path.is_file()]
    config = ready(config)
    for loop in ("val", "test"):
        without(config, loop)
    no_mining = _why_no_mining(config, prepared)
    rounds = 0 if no_mining else config.mining.rounds

    if minutes:
        plan = Stage(out / "plan", [recipe, checksums], config.mining.to_dict(), minutes)
        if not plan.done:
            plan.begin()
            steps = {"steps": fit_steps(config, prepared, rounds, started + 60 * minutes, out)}
            write_json(plan.folder / "steps.json", steps)
            plan.finish(steps)
        config.train_cfg.max_iters = plan.result["steps"]
        log.info("To repeat this run, put `steps = %d` in the study file.", config.train_cfg.max_iters)
    recipe["train_cfg"]["max_iters"] = config.train_cfg.max_iters

    first = Stage(out / "detector", [recipe, checksums])
    _train(first, config, "Training the detector")
    training = Training(config, first, first, no_mining=no_mining)
    for number in range(1, rounds + 1):
        if not _mine(training, prepared, out / "mining" / f"round_{number}", number):
            break
    return training


def _why_no_mining(config: Config, prepared: Prepared) -> str:
    if not config.mining.rounds:
        return "There was no mining: the study asks for no rounds."
    if not minable(prepared):
        return "There was no mining: it takes false boxes from normal films, and no training film is normal."
    if not any(case.status.is_tb for case in prepared.truth.of_split(Split.VAL).cases):
        return "There was no mining: no validation film has TB, so a round could not be judged."
    return ""


def _train(stage: Stage, config: Config, title: str, **result: Any) -> None:
    if stage.done:
        log.info("%s: done already.", title)
        return
    stage.begin()
    log.info("%s: %d steps.", title, config.train_cfg.max_iters)
    config = deepcopy(config)
    config.update(work_dir=str(stage.folder), resume=True)
    train(config, title)
    for checkpoint in set(stage.folder.glob("iter_*.pth")) - {final_checkpoint(stage.folder)}:
        checkpoint.unlink()
    stage.finish(result)


def _validate(stage: Stage, prepared: Prepared) -> dict[str, float | None]:
    """Kept with the stage until the validation films change."""
    cases = prepared.truth.of_split(Split.VAL).cases
    inputs = stage.key, cases, sha256(prepared.coco(Split.VAL)), prepared.index.referral_classes
    check = Stage(stage.folder / "validation", *inputs)
    if not check.done:
        check.begin()
        figures = summarise(cases, score(stage.folder, prepared, cases), prepared.truth.classes)
        write_json(check.folder / "metrics.json", figures)
        check.finish(figures)
    return check.result


def _mine(training: Training, prepared: Prepared, folder: Path, number: int) -> bool:
    """One round, from the best detector so far. Returns whether it was kept."""
    config, start = deepcopy(training.config), training.best
    settings = config.mining
    stage = Stage(folder, start.key, {key: value for key, value in settings.items() if key != "rounds"})
    mined: Mined = stage.result.get("mined", {})
    if not stage.done:
        stage.begin()
        mined = false_boxes(prepared, score(start.folder, prepared, minable(prepared)), settings.boxes_per_film)
        if not mined:
            if not training.rounds:
                training.no_mining = "There was no mining: the detector drew no false box on the training normals."
            return False
        for crop, boxes in start.result.get("mined", {}).items():
            mined[crop] = mined.get(crop, []) + boxes
        write_json(folder / "mined.json", mined, indent=None)
    config.load_from = str(final_checkpoint(start.folder))
    config.randomness.seed += number
    config.train_cfg.max_iters = max(1, round(config.train_cfg.max_iters * settings.share))
    config.optim_wrapper.optimizer.lr *= settings.rate
    config.train_dataloader.dataset.mined = str(folder / "mined.json")
    _train(stage, config, f"Mining, round {number}", mined=mined)

    before, after = (merit(_validate(trained_stage, prepared)) or 0.0 for trained_stage in (start, stage))
    kept = after > before
    counts = {"films": len(mined), "boxes": sum(map(len, mined.values())), "steps": config.train_cfg.max_iters}
    training.rounds.append({**counts, "validation_before": before, "validation_after": after, "kept": kept})
    log.info("Round %d is %s: validation went from %.3f to %.3f.", number, "kept" if kept else "dropped", before, after)
    if kept:
        training.best = stage
    return kept
