"""From a study file to checked, split and cropped films, and a config that trains on them."""

from pathlib import Path

from tblesion.annotation.audit import audit_dataset
from tblesion.classifiers.config import NOTHING_TO_LEARN
from tblesion.classifiers.targets import classes_of
from tblesion.dataset.crops import Prepared, cut_crops, write_prepared
from tblesion.errors import InputError
from tblesion.files import StrPath, claim, write_text
from tblesion.labels.cases import DataSet, Split
from tblesion.labels.classes import ClassMap
from tblesion.progress import log
from tblesion.shipped import LUNG_MODEL
from tblesion.study.classifier_recipe import classifier_recipes
from tblesion.study.file import NO_DETECTOR, Study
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


def prepare_films(study: Study, dataset: DataSet, out: Path, audit: Path) -> Prepared:
    """The crops and the config are the detector's or, without one, those of the classifier with the largest input."""
    if study.has_detector(dataset):
        config = detector_recipe(study, dataset)
    elif classes_of(dataset) and study.classifiers != []:
        config = max(classifier_recipes(study, dataset, None)[0].values(), key=lambda each: each.model.size)
        config.data_root = "."
    elif study.recipe == NO_DETECTOR:
        raise InputError(
            f'The recipe is "none", and no classifier can be trained: {NOTHING_TO_LEARN}.'
            if study.classifiers != []
            else 'The recipe is "none", and `classifiers` is empty. Remove one.'
        )
    else:
        raise InputError(
            f"{study.labels or study.films}: no training film has a box. Name labelImg's folder as `labels` or, for "
            "classifiers alone, give a `table` with TB and normal films."
        )
    if not dataset.of_split(Split.VAL).cases:
        raise InputError(
            f"{study.films}: too few films are labelled to keep any for validation. Label more, or raise `val`."
        )
    classes = dataset.classes
    known, wanted = ClassMap.of(classes), study.referral_classes or classes
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"`referral_classes` names {', '.join(unknown)}. The classes are {', '.join(classes)}.")
    referral = [name for name in classes if name in {known[given] for given in wanted}]

    records, looks = cut_crops(dataset, out, config.model.size, study.lung_model or LUNG_MODEL)
    stage = Stage(audit, dataset.cases, [record.file for record in records.values()], sorted(dataset.excluded))
    if not stage.done:
        stage.begin()
        lungs = {film: record.lungs for film, record in records.items() if not record.crop.whole_film}
        crops = {film: record.crop.corners for film, record in records.items()}
        findings = audit_dataset(dataset, audit, lungs, crops, looks)
        stage.finish({"warnings": [str(finding) for finding in findings if not finding.film]})
    write_text(out / CONFIG, config.pretty_text)
    counts = ", ".join(f"{len(dataset.of_split(split).cases)} {split}" for split in Split)
    log.info("Films: %s. Classes: %s.", counts, ", ".join(dataset.classes or classes_of(dataset)))
    for note in dataset.notes:
        log.info("%s", note)
    return write_prepared(dataset, records, out, config.model.size, referral, stage.result["warnings"])


def crops_of_size(size: int, prepared: Prepared, dataset: DataSet, out: Path) -> Prepared:
    """The same films, cut anew into `out` if the prepared crops are smaller than `size`."""
    if prepared.index.size >= size:
        return prepared
    records, _ = cut_crops(dataset, out, size, prepared.lung_model)
    return write_prepared(dataset, records, out, size, [], prepared.index.warnings)
