"""From a study file to checked, split and cropped films, and a config that trains on them."""

from pathlib import Path

from tblesion.annotation.audit import audit_dataset
from tblesion.dataset.crops import Prepared, cut_crops, write_prepared
from tblesion.errors import InputError
from tblesion.files import StrPath, claim, write_text
from tblesion.labels.cases import DataSet, Split
from tblesion.labels.classes import ClassMap
from tblesion.progress import log
from tblesion.shipped import LUNG_MODEL
from tblesion.study.file import Study
from tblesion.study.recipe import detector_recipe
from tblesion.study.stages import Stage

CONFIG = "config.py"
OUTPUTS = "crops", "crops.json", "films.json", "train.json", "val.json", "test.json", "lungs.onnx", CONFIG


def prepare(study: StrPath, *, out: StrPath) -> Path:
    """Write splits, crops, their COCO files and a config for tools/train.py. Returns the config's path."""
    settings, out = Study.read(Path(study)), Path(out)
    claim(out, "prepare", [*OUTPUTS, "audit"])
    prepare_films(settings, settings.dataset(), out, out / "audit")
    log.info("Next: python tools/train.py %s --work-dir DIR", out / CONFIG)
    return out / CONFIG


def has_training_boxes(dataset: DataSet) -> bool:
    return any(not box.ignored for case in dataset.of_split(Split.TRAIN).cases for box in case.boxes)


def prepare_films(study: Study, dataset: DataSet, out: Path, audit: Path) -> Prepared:
    config = detector_recipe(study, dataset)
    if not has_training_boxes(dataset):
        raise InputError(
            f"{study.labels or study.films}: no training film has a box. Name labelImg's folder as `labels`."
        )
    if not dataset.of_split(Split.VAL).cases:
        raise InputError(
            f"{study.films}: too few films are labelled to keep any for validation. Label more, or raise `val`."
        )
    known = ClassMap.of(dataset.classes)
    wanted = study.referral_classes or dataset.classes
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(
            f"`referral_classes` names {', '.join(unknown)}. The classes are {', '.join(dataset.classes)}."
        )
    referral = [name for name in dataset.classes if name in {known[given] for given in wanted}]

    records = cut_crops(dataset, out, config.model.size, study.lung_model or LUNG_MODEL)
    stage = Stage(audit, dataset.cases, [record.file for record in records.values()], sorted(dataset.excluded))
    if not stage.done:
        stage.begin()
        lungs = {film: record.lungs for film, record in records.items() if not record.crop.whole_film}
        findings = audit_dataset(dataset, audit, lungs, {film: record.crop.corners for film, record in records.items()})
        stage.finish({"warnings": [str(finding) for finding in findings if not finding.film]})
    write_text(out / CONFIG, config.pretty_text)
    counts = ", ".join(f"{len(dataset.of_split(split).cases)} {split}" for split in Split)
    log.info("Films: %s. Classes: %s.", counts, ", ".join(dataset.classes))
    for note in dataset.notes:
        log.info("%s", note)
    return write_prepared(dataset, records, out, config.model.size, referral, stage.result["warnings"])
