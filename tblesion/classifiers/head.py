"""A classifier's head, and its Grad-CAM."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from tblesion.errors import InputError

Pooling = Literal["average", "max_and_average", "flatten"]


class Head(nn.Module):
    """Pooling, then dense layers of `hidden` units. With `norm`, batch norm and dropout come before each linear layer.

    Otherwise dropout comes before the last one alone. `shape` is that of one film's features.
    """

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        pooling: Pooling = "average",
        hidden: Sequence[int] = (),
        dropout: float = 0.0,
        norm: bool = False,
    ) -> None:
        super().__init__()
        if pooling not in get_args(Pooling):
            raise InputError(f"model.head.pooling is {pooling!r}: use one of {', '.join(get_args(Pooling))}.")
        self.pooling = pooling
        layers: list[nn.Module] = []
        for number, (wide, narrow) in enumerate(
            pairwise([self.pool(torch.zeros(1, *shape)).shape[1], *hidden, classes])
        ):
            layers += [nn.BatchNorm1d(wide)] if norm else []
            layers += [nn.Dropout(dropout)] if norm or number == len(hidden) else []
            layers += [nn.Linear(wide, narrow), nn.ReLU()]
        self.layers = nn.Sequential(*layers[:-1])

    def pool(self, features: Tensor) -> Tensor:
        if self.pooling == "flatten":
            return features.flatten(1)
        average = features.mean((2, 3))
        return average if self.pooling == "average" else torch.cat([features.flatten(2).max(2).values, average], 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(self.pool(features))

    def with_cam(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and each class's Grad-CAM. The backward pass is written out, since a graph has no autograd."""
        flow = [self.pool(features)]
        for layer in self.layers:
            flow.append(layer(flow[-1]))
        logits = flow.pop()
        films, classes = logits.shape
        slopes = torch.eye(classes, device=logits.device).expand(films, -1, -1)
        for layer, given in zip(reversed(self.layers), reversed(flow), strict=True):
            if isinstance(layer, nn.Linear):
                slopes = slopes @ layer.weight
            elif isinstance(layer, nn.ReLU):
                slopes = slopes * (given > 0)[:, None]
            elif isinstance(layer, nn.BatchNorm1d):
                assert layer.running_var is not None
                slopes = slopes * layer.weight * (layer.running_var + layer.eps).rsqrt()
        channels = features.shape[1]
        if self.pooling == "flatten":
            weights = slopes.reshape(films, classes, channels, -1).sum(3)
        else:  # either pooling passes a channel's whole slope on, to one place or spread over all
            weights = slopes.reshape(films, classes, -1, channels).sum(2)
        return logits, (weights @ features.flatten(2)).relu().view(films, classes, *features.shape[2:])
