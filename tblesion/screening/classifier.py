"""The model folder of a classifier, and of an ensemble."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from mmengine.config import Config
from safetensors.torch import load_file
from torch import Tensor

from tblesion.classifiers.config import digest
from tblesion.classifiers.maps import MapDecoding
from tblesion.classifiers.model import Ensemble
from tblesion.classifiers.targets import TB
from tblesion.dataset.crops import Prepared
from tblesion.labels.cases import Split
from tblesion.metrics.summary import summarise
from tblesion.screening.crops import evenly, outputs_on_crops
from tblesion.screening.folder import CLASSIFIER_FORMAT, ModelFolder
from tblesion.screening.network import GraphNetwork, reading_of
from tblesion.screening.parts import architecture_of, check_unchanged, set_threshold, write_parts
from tblesion.training.export import to_onnx

OUTPUTS = "logits", "heat"
LEVELS = 0.5, 0.6, 0.4, 0.7, 0.3, 0.8  # the first wins a tie
MOST_BOXED_FILMS = 100


def write_classifier(folder: Path, config: Config, weights: Mapping[str, Tensor]) -> None:
    prepared, architecture = Prepared(Path(config.data_root)), architecture_of(config)
    check_unchanged(config, digest(prepared, Split.TRAIN))
    weights = {f"members.0.{name}": tensor for name, tensor in weights.items()}
    graph = to_onnx(Ensemble([{**architecture, "precision": "float32"}], weights), prepared.index.size, OUTPUTS)
    _write(folder, prepared, graph.SerializeToString(), weights, [architecture])


def write_ensemble(folder: Path, members: Sequence[ModelFolder], prepared: Prepared) -> None:
    """The members are single classifiers that were trained on `prepared`."""
    weights = {
        name.replace("members.0.", f"members.{number}.", 1): tensor
        for number, member in enumerate(members)
        for name, tensor in load_file(member.path / member.info.weights).items()
    }
    graph = _side_by_side([onnx.load(member.path / member.info.graph) for member in members])
    _write(folder, prepared, graph, weights, [member.info.architecture["members"][0] for member in members])


def _write(
    folder: Path, prepared: Prepared, graph: bytes, weights: Mapping[str, Tensor], members: list[dict[str, Any]]
) -> None:
    classes = members[0]["classes"]
    info = write_parts(
        folder,
        prepared,
        graph,
        weights,
        format=CLASSIFIER_FORMAT,
        classes=classes,
        referral_classes=[TB] if TB in classes else classes,
        ignored_names=[],
        decoding=_best_decoding(graph, classes, prepared),
        architecture={"members": members},
    )
    set_threshold(ModelFolder(folder, info), prepared, "auto")


def _best_decoding(graph: bytes, classes: list[str], prepared: Prepared) -> MapDecoding:
    """The level whose boxes fit those of the validation films best, by class-blind AP30."""
    cases = evenly([case for case in prepared.truth.of_split(Split.VAL).cases if case.boxes], MOST_BOXED_FILMS)
    outputs = list(outputs_on_crops(GraphNetwork(graph, len(cases)), lambda *raw: raw, prepared, cases))
    index, labels = prepared.index, range(len(classes))

    def fit(decoding: MapDecoding) -> float:
        readings = [
            reading_of(film, index.crops[film].crop, decoding(*raw), index.size, labels) for film, raw in outputs if raw
        ]
        return summarise(cases, readings, classes)["ap30_class_blind"] or 0

    return max((MapDecoding(index.size, level) for level in LEVELS), key=fit) if cases else MapDecoding(index.size)


def _side_by_side(models: Sequence[onnx.ModelProto]) -> bytes:
    """One graph that runs them all on one image, and lists their outputs."""
    graphs = [
        onnx.compose.add_prefix_graph(model.graph, f"{number}/", rename_inputs=False)
        for number, model in enumerate(models)
    ]
    lists = [
        onnx.helper.make_node("Concat", [f"{number}/{name}" for number in range(len(graphs))], [name], axis=1)
        for name in OUTPUTS
    ]
    whole = onnx.helper.make_graph(
        [*(node for graph in graphs for node in graph.node), *lists],
        "ensemble",
        models[0].graph.input,
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in OUTPUTS],
        [tensor for graph in graphs for tensor in graph.initializer],
    )
    first = models[0]
    return onnx.helper.make_model(
        whole, ir_version=first.ir_version, opset_imports=first.opset_import
    ).SerializeToString()
