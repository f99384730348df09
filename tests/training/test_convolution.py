from copy import deepcopy

import pytest
import torch
from torch import nn

from tblesion.training.convolution import use_planar_weight_gradients


@pytest.mark.parametrize("settings", [{"padding": 1}, {"stride": 2, "bias": False}, {"dilation": 2, "padding": 2}])
def test_gradients_equal_those_of_torch(settings):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(64, 64, 3, **settings), nn.ReLU(inplace=True), nn.Conv2d(64, 8, 3, **settings))
    planar = deepcopy(plain.to(memory_format=torch.channels_last))
    use_planar_weight_gradients(planar)
    images = torch.randn(2, 64, 12, 12).contiguous(memory_format=torch.channels_last)
    assert "Planar" in planar(images).grad_fn.name()
    for model in (plain, planar):
        model(images).square().mean().backward()
    for ours, theirs in zip(planar.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)
