"""From a work folder to a model folder."""

import shutil
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import torch
from mmengine.config import Config
from safetensors.torch import save_file

from tblesion.dataset.crops import Prepared
from tblesion.detection.config import is_detector
from tblesion.detection.rcnn import LesionRCNN
from tblesion.errors import InputError
from tblesion.files import StrPath, atomic, sha256
from tblesion.labels.cases import Split
from tblesion.metrics.summary import film_arrays, summarise
from tblesion.metrics.threshold import choose_threshold
from tblesion.progress import log
from tblesion.screening import folder as parts
from tblesion.screening import int8
from tblesion.screening.crops import read_crops
from tblesion.screening.folder import ModelFolder, ModelInfo, new_model_folder
from tblesion.screening.reading import Device, load_network
from tblesion.screening.torch_network import build_detector
from tblesion.training.checkpoints import final_checkpoint, read_checkpoint
from tblesion.training.config import read_config
from tblesion.training.export import to_onnx
from tblesion.training.runner import CONFIG_NAME

LIBRARIES = "tblesion", "torch", "timm", "onedl-mmdetection", "onedl-mmengine", "onnxruntime"


class _Detect(torch.nn.Module):
    def __init__(self, model: LesionRCNN) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.model.detect(images)


def trained(work_dir: Path) -> tuple[Config, dict[str, torch.Tensor]]:
    """The config and the final weights of a run."""
    checkpoint = final_checkpoint(work_dir)
    return read_config(work_dir / CONFIG_NAME), read_checkpoint(checkpoint)["state_dict"]


def detector_graph(architecture: dict[str, object], weights: dict[str, torch.Tensor]) -> bytes:
    model = build_detector({**architecture, "precision": "float32"}, weights)
    return to_onnx(_Detect(model), model.size, ["boxes", "logits"]).SerializeToString()


def export(work_dir: StrPath, *, out: StrPath) -> Path:
    """Write a model folder, with its threshold chosen on the validation films. A lung model becomes one .onnx file."""
    config, weights = trained(Path(work_dir))
    out = Path(out)
    if not Path(work_dir, f"iter_{config.train_cfg.max_iters}.pth").is_file():
        log.warning("%s: training has not ended. This exports its latest checkpoint.", work_dir)
    if is_detector(config):
        with new_model_folder(out) as folder:
            write_model(folder, config, weights)
    else:
        _export_lungs(out, config, weights)
    log.info("Wrote %s", out)
    return out


def write_unjudged(folder: Path, config: Config, weights: dict[str, torch.Tensor]) -> ModelInfo:
    """A whole model folder in float32, with no threshold yet."""
    prepared = Prepared(Path(config.data_root))
    index, truth = prepared.index, prepared.truth
    if sha256(prepared.coco(Split.TRAIN)) != config.trained_on:
        raise InputError(
            f"{prepared.folder}: its training films or classes have changed since {config.work_dir} was trained, so "
            "the model's classes and threshold could be wrong. Prepare the earlier study there again, or train again."
        )
    architecture = config.model.to_dict()
    if source := architecture["backbone"].get("pretrained"):
        architecture["backbone"]["pretrained"] = Path(source).name  # a path can name a person
    seen = [case for case in truth.cases if case.split in (Split.TRAIN, Split.VAL)]
    prints = sorted(bytes.fromhex(index.crops[case.film].fingerprint) for case in seen)
    (folder / parts.GRAPH).write_bytes(detector_graph(architecture, weights))
    (folder / parts.FINGERPRINTS).write_bytes(b"".join(prints))
    shutil.copyfile(prepared.lung_model, folder / parts.LUNGS)
    save_file({name: tensor.contiguous() for name, tensor in weights.items()}, folder / parts.WEIGHTS)
    shutil.copymode(folder / parts.GRAPH, folder / parts.WEIGHTS)  # safetensors writes for the owner alone
    info = ModelInfo(
        classes=list(truth.classes),
        referral_classes=index.referral_classes,
        ignored_names=sorted({box.name for case in seen for box in case.boxes if box.ignored} - set(truth.classes)),
        size=index.size,
        margin=index.margin,
        decoding=config.model.test_cfg.rcnn.to_dict(),
        threshold=None,
        threshold_method="",
        architecture=architecture,
        films={
            split: Counter(str(case.status) for case in seen if case.split is split)
            for split in (Split.TRAIN, Split.VAL)
        },
        validation={},
        versions={name: version(name) for name in LIBRARIES},
        checksums={part: sha256(folder / part) for part in parts.PARTS},
    )
    info.write(folder)
    return info


def write_model(folder: Path, config: Config, weights: dict[str, torch.Tensor]) -> None:
    info, prepared = write_unjudged(folder, config, weights), Prepared(Path(config.data_root))
    cases = prepared.truth.of_split(Split.VAL).cases
    graph = folder / parts.GRAPH
    if info.size >= int8.FROM_SIZE and (faster := int8.checked(graph.read_bytes(), info.decoding, prepared)):
        graph.write_bytes(faster)
        info.graph_precision, info.checksums[parts.GRAPH] = "int8", sha256(graph)
    device: Device = "cpu" if info.graph_precision == "int8" else "auto"
    readings = read_crops(load_network(ModelFolder(folder, info), device, len(cases)), info.decoding, prepared, cases)
    if any(reading.score is None for reading in readings):
        raise InputError(f"{config.work_dir}: the detector's output is not a number. Train again at a lower rate.")
    info.threshold, info.threshold_method = choose_threshold(*film_arrays(cases, readings))
    info.validation = summarise(cases, readings, info.classes, info.threshold)
    info.write(folder)


def _export_lungs(out: Path, config: Config, weights: dict[str, torch.Tensor]) -> None:
    from tblesion.lungs.unet import LungUNet

    if out.suffix != ".onnx" or out.exists():
        raise InputError(f"{out}: a lung model is one new file. Give a name that is free and ends in .onnx.")
    model = LungUNet(**{key: value for key, value in config.model.items() if key != "type"})
    model.load_state_dict(weights)
    with atomic(out) as partial:
        partial.write_bytes(model.graph())
