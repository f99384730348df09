"""From a work folder to a model folder."""

from pathlib import Path

import torch
from mmengine.config import Config

from tblesion.classifiers.config import is_classifier
from tblesion.dataset.crops import Prepared
from tblesion.detection.config import is_detector
from tblesion.detection.rcnn import LesionRCNN
from tblesion.errors import InputError
from tblesion.files import StrPath, atomic, sha256
from tblesion.labels.cases import Split
from tblesion.progress import log
from tblesion.screening import int8
from tblesion.screening.classifier import write_classifier
from tblesion.screening.folder import ModelFolder, ModelInfo, new_model_folder
from tblesion.screening.parts import architecture_of, check_unchanged, set_threshold, write_parts
from tblesion.screening.torch_network import build_detector
from tblesion.training.checkpoints import final_checkpoint, read_checkpoint
from tblesion.training.config import read_config
from tblesion.training.export import to_onnx
from tblesion.training.runner import CONFIG_NAME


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
    if not config.get("patience") and not Path(work_dir, f"iter_{config.train_cfg.max_iters}.pth").is_file():
        log.warning("%s: training has not ended. This exports its latest checkpoint.", work_dir)
    if is_detector(config) or is_classifier(config):
        with new_model_folder(out) as folder:
            write_model(folder, config, weights)
    else:
        _export_lungs(out, config, weights)
    log.info("Wrote %s", out)
    return out


def write_unjudged(folder: Path, config: Config, weights: dict[str, torch.Tensor]) -> ModelInfo:
    """A detector's whole model folder in float32, with no threshold yet."""
    prepared, architecture = Prepared(Path(config.data_root)), architecture_of(config)
    check_unchanged(config, sha256(prepared.coco(Split.TRAIN)))
    seen = [case for case in prepared.truth.cases if case.split in (Split.TRAIN, Split.VAL)]
    ignored = {box.name for case in seen for box in case.boxes if box.ignored}
    return write_parts(
        folder,
        prepared,
        detector_graph(architecture, weights),
        weights,
        classes=list(prepared.truth.classes),
        referral_classes=prepared.index.referral_classes,
        ignored_names=sorted(ignored - set(prepared.truth.classes)),
        decoding=config.model.test_cfg.rcnn.to_dict(),
        architecture=architecture,
    )


def write_model(folder: Path, config: Config, weights: dict[str, torch.Tensor]) -> None:
    if is_classifier(config):
        write_classifier(folder, config, weights)
        return
    info, prepared = write_unjudged(folder, config, weights), Prepared(Path(config.data_root))
    graph = folder / info.graph
    if info.size >= int8.FROM_SIZE and (faster := int8.checked(graph.read_bytes(), info.decoding, prepared)):
        graph.write_bytes(faster)
        info.graph_precision, info.checksums[info.graph] = "int8", sha256(graph)
    set_threshold(ModelFolder(folder, info), prepared, "cpu" if info.graph_precision == "int8" else "auto")


def _export_lungs(out: Path, config: Config, weights: dict[str, torch.Tensor]) -> None:
    from tblesion.lungs.unet import LungUNet

    if out.suffix != ".onnx" or out.exists():
        raise InputError(f"{out}: a lung model is one new file. Give a name that is free and ends in .onnx.")
    model = LungUNet(**{key: value for key, value in config.model.items() if key != "type"})
    model.load_state_dict(weights)
    with atomic(out) as partial:
        partial.write_bytes(model.graph())
