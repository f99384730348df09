"""A whole study: audit, lungs, detector, mining, model folder and report."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tblesion.dataset.crops import Prepared
from tblesion.errors import InputError
from tblesion.evaluation.evaluate import write_evaluation
from tblesion.evaluation.results import OUTPUTS
from tblesion.files import StrPath, claim
from tblesion.labels.cases import DataSet, Split
from tblesion.labels.readings import Screening
from tblesion.metrics.summary import film_arrays
from tblesion.metrics.threshold import choose_threshold
from tblesion.progress import log
from tblesion.report.scores import write_screening
from tblesion.screening.export import trained, write_model
from tblesion.screening.folder import ModelFolder, new_model_folder
from tblesion.screening.screen import screen_films
from tblesion.study.detector import Training, score, train_detector
from tblesion.study.file import Study
from tblesion.study.methods import methods, notes
from tblesion.study.prepare import prepare_films
from tblesion.study.stages import Stage

STAGES = "audit", "prepared", "plan", "detector", "mining", "model", "screening"


def run(study: StrPath, *, out: StrPath, minutes: float | None = None, started: float | None = None) -> dict[str, Any]:
    """Run a study, or the stages of it whose inputs have changed. Returns the content of metrics.json.

    `minutes` fits the steps to that time, counted from `started` (by `time.monotonic`) or from this call.
    """
    started = started or time.monotonic()
    settings = Study.read(Path(study))
    figures = run_on(settings, settings.dataset(), Path(out), minutes, started)
    defined = (f"{name} {figures[name]:.3f}" for name in ("auc", "ap30", "ap50") if figures[name] is not None)
    log.info("Done: %s. See %s", ", ".join(defined) or "no figure is defined", Path(out, "report.html"))
    return figures


def run_on(study: Study, dataset: DataSet, out: Path, minutes: float | None, started: float) -> dict[str, Any]:
    if minutes is not None and not 0 < minutes < 10**6:
        raise InputError(f"--minutes is {minutes}: give a time above 0.")
    out = out.resolve()
    with _alone_in(out):
        claim(out, "run", [*STAGES, "sweep.csv", *OUTPUTS])
        prepared = prepare_films(study, dataset, out / "prepared", out / "audit")
        training = train_detector(prepared, out, minutes, started)
        model = _export(training, prepared, out / "model")
        return _report(study, dataset, prepared, training, model, out)


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock", timeout=0):
            yield
    except Timeout:
        raise InputError(f"{out}: another run is at work here. Wait for it, or choose another --out.") from None


def _films_of(prepared: Prepared, *splits: Split) -> Sequence[object]:
    return [(case, prepared.index.crops[case.film].file) for case in prepared.truth.cases if case.split in splits]


def _export(training: Training, prepared: Prepared, folder: Path) -> ModelFolder:
    stage = Stage(folder, training.best.key, _films_of(prepared, Split.VAL), prepared.index.referral_classes)
    if not stage.done:
        log.info("Exporting the model.")
        if (folder / "model.json").is_file():
            _keep_earlier(folder)
        stage.begin()
        config, weights = trained(training.best.folder)
        config.data_root = str(prepared.folder)
        with new_model_folder(folder) as partial:
            write_model(partial, config, weights)
        stage.finish({})
    return ModelFolder.open(folder)


def _keep_earlier(model: Path) -> None:
    """A model may have given results already, so it is moved and never overwritten."""
    shelf = model.with_name("earlier_models")
    shelf.mkdir(exist_ok=True)
    place = shelf / str(1 + max((int(path.name) for path in shelf.iterdir() if path.name.isdecimal()), default=0))
    model.rename(place)
    log.info("The earlier model is now %s", place)


def _before_mining(work_dir: Path, prepared: Prepared, truth: DataSet) -> Screening:
    """Mining shifts all scores, so the first detector gets a threshold of its own."""
    val = prepared.truth.of_split(Split.VAL).cases
    readings = score(work_dir, prepared, [*val, *truth.cases])
    threshold, method = choose_threshold(*film_arrays(val, readings[: len(val)]))
    return Screening(truth.classes, readings[len(val) :], threshold, method, truth.folder)


def _report(
    study: Study, dataset: DataSet, prepared: Prepared, training: Training, model: ModelFolder, out: Path
) -> dict[str, Any]:
    split = Split.TEST if dataset.of_split(Split.TEST).cases else Split.VAL
    truth = dataset.of_split(split)
    paragraphs, remarks = methods(study, dataset, prepared, training, model.info), notes(prepared, training)
    stage = Stage(out / "screening", model.info, _films_of(prepared, split), paragraphs, remarks, dataset.notes)
    if stage.done and all((out / name).is_file() for name in ("report.html", "metrics.json", "sweep.csv")):
        return json.loads((out / "metrics.json").read_bytes())
    stage.begin()
    screening = screen_films(model, {case.film: study.films / case.film for case in truth.cases}, study.films)
    write_screening(stage.folder, screening)
    before: Screening | None = screening if training.rounds else None
    if training.best is not training.first:
        before = _before_mining(training.first.folder, prepared, truth)
    figures = write_evaluation(
        truth,
        screening,
        out,
        before_mining=before,
        methods=paragraphs,
        notes=remarks,
        extra={
            "training": {"seed": study.seed, "steps": training.config.train_cfg.max_iters, "mining": training.rounds}
        },
        films_are="test" if split is Split.TEST else "validation",
    )
    stage.finish({})
    return figures
