"""A whole study: audit, lungs, classifiers, detector, mining, model folders and report."""

import shutil
import time
from pathlib import Path
from typing import Any

from tblesion import ranks
from tblesion.dataset.crops import Prepared
from tblesion.errors import InputError
from tblesion.evaluation.results import OUTPUTS
from tblesion.files import StrPath, alone_in, claim
from tblesion.labels.cases import DataSet, Split
from tblesion.progress import log
from tblesion.screening.export import trained, write_model
from tblesion.screening.folder import ModelFolder
from tblesion.study.classifier_recipe import classifier_recipes
from tblesion.study.classifiers import Classifiers, train_classifiers
from tblesion.study.detector import Training, train_detector
from tblesion.study.file import Study
from tblesion.study.model_stages import model_stage
from tblesion.study.prepare import crops_of_size, prepare_films
from tblesion.study.recipe import detector_recipe
from tblesion.study.report import films_of, report, seconds_to_report
from tblesion.study.stages import Stage

STAGES = "audit", "prepared", "plan", "classifiers", "detector", "mining", "model", "screening"
CLASSIFIERS_SHARE = 0.25  # of the time, beside a detector


def run(study: StrPath, *, out: StrPath, minutes: float | None = None, started: float | None = None) -> dict[str, Any]:
    """Run a study, or the stages of it whose inputs have changed. Returns the content of metrics.json.

    `minutes` fits the steps to that time, counted from `started` (by `time.monotonic`) or from this call.
    """
    started = started or time.monotonic()
    settings = Study.read(Path(study))
    figures = run_on(settings, settings.dataset(), Path(out), minutes, started)
    defined = (f"{name} {figures[name]:.3f}" for name in ("auc", "ap30", "ap50") if figures[name] is not None)
    log.info("Done. %sSee %s", "".join(f"{figure}. " for figure in defined), Path(out, "report.html"))
    return figures


def run_on(study: Study, dataset: DataSet, out: Path, minutes: float | None, started: float) -> dict[str, Any]:
    """The classifiers go first, so that the detector can take all the time that they leave."""
    if minutes is not None and not 0 < minutes < 10**6:
        raise InputError(f"--minutes is {minutes}: give a time above 0.")
    out = out.resolve()
    with ranks.held_by_first(alone_in(out, STAGES)):
        ranks.on_first(claim, out, "run", [*STAGES, "sweep.csv", *OUTPUTS])
        prepared = ranks.on_first(prepare_films, study, dataset, out / "prepared", out / "audit")
        detector = detector_recipe(study, dataset) if study.has_detector(dataset) else None
        recipes, left_out = classifier_recipes(study, dataset, detector)
        if not detector:
            why = "the study asks for none" if study.recipe == "none" else "no training film has a box"
            left_out = f"The detector was left out: {why}. The model is the classifiers' ensemble."
        if left_out:
            log.info("%s", left_out)

        classifiers = training = None
        if recipes:
            folder, size = out / "classifiers", max(config.model.size for config in recipes.values())
            budget = (minutes and minutes * CLASSIFIERS_SHARE, time.monotonic()) if detector else (minutes, started)
            crops = ranks.on_first(crops_of_size, size, prepared, dataset, folder / ".prepared")
            classifiers = train_classifiers(recipes, crops, folder, *budget)
        if detector:
            training = train_detector(prepared, out, minutes, started - seconds_to_report(classifiers))
            model = _export(training, prepared, out / "model")
        else:
            assert classifiers
            model = _copy_ensemble(classifiers, out / "model")
        return report(study, dataset, prepared, model, training, classifiers, left_out, out)


def _export(training: Training, prepared: Prepared, folder: Path) -> ModelFolder:
    def write(partial: Path) -> None:
        log.info("Exporting the model.")
        config, weights = trained(training.best.folder)
        config.data_root = str(prepared.folder)
        write_model(partial, config, weights)

    inputs = training.best.key, films_of(prepared, Split.VAL), prepared.index.referral_classes
    return model_stage(Stage(folder, *inputs), write)


def _copy_ensemble(classifiers: Classifiers, folder: Path) -> ModelFolder:
    def write(partial: Path) -> None:
        shutil.copytree(classifiers.ensemble.path, partial, dirs_exist_ok=True)

    return model_stage(Stage(folder, classifiers.ensemble.info), write)
