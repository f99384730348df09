"""Fitting a study's steps to a time."""

import time
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

from mmengine.config import Config

from tblesion import ranks
from tblesion.dataset.crops import Prepared
from tblesion.detection.mining import minable
from tblesion.files import PARTIAL
from tblesion.labels.cases import Split
from tblesion.progress import log
from tblesion.training.runner import Stopwatch, train

LEAST_STEPS = 10
EXPORT_AND_REPORT_SECONDS = 30
SCORING_SHARE = 0.4  # of the time that training takes on a film


def fit_steps(config: Config, prepared: Prepared, rounds: int, deadline: float, scratch: Path) -> int:
    """Time a few steps, and give the number before mining that ends the whole study near `deadline`."""
    watch = Stopwatch(seconds=min(15.0, max(2.0, (deadline - time.monotonic()) / 100)))
    with TemporaryDirectory(prefix=PARTIAL, dir=scratch) as work_dir:
        trial = deepcopy(config)
        trial.merge_from_dict({"work_dir": work_dir, "train_cfg.max_iters": 10**6, "default_hooks.checkpoint": None})
        train(trial, "Timing", watch)
    val, test = (len(prepared.truth.of_split(split).cases) for split in (Split.VAL, Split.TEST))
    scored = val * (3 + rounds) + test * (1 + bool(rounds)) + rounds * len(minable(prepared))
    scoring = scored * SCORING_SHARE * watch.seconds_a_step / config.train_dataloader.batch_size / ranks.count()
    left = deadline - time.monotonic() - scoring - EXPORT_AND_REPORT_SECONDS
    steps = int(left / watch.seconds_a_step / (1 + rounds * config.mining.share))
    if steps < LEAST_STEPS:
        log.warning("--minutes leaves no time to train. The study takes %d steps, and will run over.", LEAST_STEPS)
    return ranks.on_first(max, steps, LEAST_STEPS)
