import pytest
import torch

from tblesion.training import precision


@pytest.mark.parametrize(
    ("setting", "native", "training", "dtype"),
    [
        ("auto", True, True, torch.bfloat16),
        ("auto", True, False, torch.float32),
        ("auto", False, True, torch.float32),
        ("bfloat16", False, False, torch.bfloat16),
        ("float32", True, True, torch.float32),
    ],
)
def test_a_cpu_takes_bfloat16_unasked_only_to_train(monkeypatch, setting, native, training, dtype):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: native)
    with precision.mixed_precision(setting, torch.device("cpu"), training):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == dtype
