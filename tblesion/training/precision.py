"""Mixed precision where the hardware gains by it."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Literal, get_args

import torch

from tblesion.errors import InputError

Precision = Literal["auto", "bfloat16", "float32"]


@cache
def has_bfloat16(device_type: str) -> bool:
    """Whether bfloat16 is native. Emulated, it is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(precision: Precision, device: torch.device) -> AbstractContextManager[object]:
    if precision not in get_args(Precision):
        raise InputError(f"model.precision is {precision!r}: use one of {', '.join(get_args(Precision))}.")
    if precision == "bfloat16" or (precision == "auto" and has_bfloat16(device.type)):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()
