"""Weight gradients on a CPU with AVX2, where oneDNN's kernel for channels-last is up to five times slower."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

LEAST_CHANNELS = 64  # below this, the copies cost what they gain


class _PlanarWeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor | None, conv: nn.Conv2d) -> Tensor:
        context.save_for_backward(images, weight)
        context.conv = conv
        return nn.Conv2d._conv_forward(conv, images, weight, bias)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        (images, weight), (slope,), conv = context.saved_tensors, slopes, context.conv

        def gradients(tensors: list[Tensor], wanted: list[bool]) -> Any:
            geometry = conv.stride, conv.padding, conv.dilation, False, [0, 0], 1
            return torch.ops.aten.convolution_backward(*tensors, [len(weight)], *geometry, wanted)

        of_images, of_weight, of_bias, _ = context.needs_input_grad
        first = gradients([slope, images, weight], [True, False, False])[0] if of_images else None
        planar = [tensor.contiguous() for tensor in (slope, images, weight)]
        _, second, third = gradients(planar, [False, of_weight, of_bias])
        return first, second, third if of_bias else None, None


def _convolve(conv: nn.Conv2d, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    in_float32 = images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if images.is_cpu and in_float32 and weight.requires_grad and torch.is_grad_enabled():
        return _PlanarWeightGradient.apply(images, weight, bias, conv)
    return nn.Conv2d._conv_forward(conv, images, weight, bias)


def use_planar_weight_gradients(model: nn.Module) -> None:
    """For the dense convolutions that are wider than 1 x 1. The results stay the same, up to rounding."""
    for conv in model.modules():
        if not isinstance(conv, nn.Conv2d) or conv.padding_mode != "zeros" or isinstance(conv.padding, str):
            continue
        if conv.groups == 1 and conv.kernel_size != (1, 1) and conv.in_channels >= LEAST_CHANNELS:
            conv._conv_forward = partial(_convolve, conv)  # type: ignore[method-assign]
