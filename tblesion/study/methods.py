"""What a study did, in words for its report."""

from collections import Counter

from tblesion.dataset.crops import Prepared
from tblesion.labels.cases import DataSet, Split
from tblesion.screening.folder import ModelInfo
from tblesion.study.detector import Training
from tblesion.study.file import Study

NECKS = {"FPN": "FPN", "NASFPN": "NAS-FPN", "ChannelMapper": "a single feature scale"}
STATUSES = {"tb": "TB with boxes", "tb_unlocalised": "TB without boxes", "normal": "normal", "not_tb": "not TB"}
SPLITS = {Split.TRAIN: "Training", Split.VAL: "Validation", Split.TEST: "Test"}


def methods(study: Study, dataset: DataSet, prepared: Prepared, training: Training, info: ModelInfo) -> dict[str, str]:
    config = training.config
    model, optimiser = config.model, config.optim_wrapper.optimizer
    start = "from ImageNet weights" if model.backbone.get("pretrained") else "from scratch"
    if study.weights or config.get("load_from"):
        start = "from the given weights"
    whole = sum(record.crop.whole_film for record in prepared.index.crops.values())
    margins = ", ".join(f"{share:.0%}" for share in info.margin)
    return {
        "Data and splits": _data(dataset),
        "Lungs": f"A U-Net outlined the lungs. Each film was cropped to them with margins of {margins} (left, top, "
        f"right, bottom) and resized to {info.size} x {info.size} px. For {whole} of {len(prepared.index.crops)} films "
        "the outline was implausible, and the whole film was used.",
        "Detector": f"Faster R-CNN with {NECKS.get(model.neck.type, model.neck.type)} on {model.backbone.name} was "
        f"trained {start} for {config.train_cfg.max_iters} steps of {config.train_dataloader.batch_size} films, with "
        f"{optimiser.type} at a rate of {optimiser.lr:g} and seed {study.seed}. A film's score is its highest lesion "
        f"score among: {', '.join(info.referral_classes)}.",
        "Mining": training.no_mining or _mining(training),
        "Training software": ", ".join(f"{name} {version}" for name, version in info.versions.items()) + ".",
    }


def _data(dataset: DataSet) -> str:
    sentences = []
    for split, title in SPLITS.items():
        counts = Counter(str(case.status) for case in dataset.of_split(split).cases)
        kinds = ", ".join(f"{counts[status]} {words}" for status, words in STATUSES.items() if status in counts)
        sentences.append(f"{title}: {counts.total()} films" + (f" ({kinds})." if kinds else "."))
    unlabelled = sum(case.split is None for case in dataset.cases)
    return " ".join([*sentences, f"Left out: {len(dataset.excluded)} excluded films and {unlabelled} unlabelled."])


def _mining(training: Training) -> str:
    rounds = (
        f"Round {number} trained for {done['steps']} more steps with {done['boxes']} false boxes from {done['films']} "
        f"normal training films as background. The mean of validation AUC and class-blind AP30 went from "
        f"{done['validation_before']:.3f} to {done['validation_after']:.3f}, "
        f"so it was {'kept' if done['kept'] else 'dropped'}."
        for number, done in enumerate(training.rounds, 1)
    )
    return " ".join(rounds)


def notes(prepared: Prepared, training: Training) -> list[str]:
    found = [*prepared.index.warnings, *filter(None, [training.no_mining])]
    if training.rounds and training.best is training.first:
        found.append("Mining did not improve validation and was dropped, so the model is the same before and after it.")
    taught = {box.name for case in prepared.truth.of_split(Split.TRAIN).cases for box in case.boxes if not box.ignored}
    if untaught := [name for name in prepared.truth.classes if name not in taught]:
        found.append(f"No training film shows {', '.join(untaught)}, so the model cannot find it.")
    return found
