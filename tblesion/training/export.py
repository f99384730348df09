"""From a torch module to an ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnxscript.optimizer import optimize
from torch import nn


def to_onnx(network: nn.Module, size: int, outputs: Sequence[str]) -> onnx.ModelProto:
    """The graph takes one grey uint8 image, 1 x 1 x `size` x `size`, named `image`."""
    image = torch.randint(256, (1, 1, size, size), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        network.eval()(image)  # fills the caches, which must not be filled while tracing
        program = torch.onnx.export(network, (image,), input_names=["image"], output_names=outputs, verbose=False)
    assert program is not None
    # torch leaves large weights as products with their folded norms, which the quantizer would take for activations.
    largest = max(weight.numel() for weight in network.parameters())
    optimize(program.model, input_size_limit=largest, output_size_limit=largest)
    model = program.model_proto
    graph: Any = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the paths of this machine
    return model
