"""Contrast-limited adaptive histogram equalisation, in torch so that it is part of the exported graph."""

from itertools import product

import torch
from torch import Tensor

TILES, LEVELS = 8, 256


def clahe(images: Tensor, clip_limit: float) -> Tensor:
    """B x 1 x S x S grey levels, where `TILES` divides S. The limit is OpenCV's: a multiple of a flat histogram."""
    levels = images[:, 0].round().clamp(0, LEVELS - 1).long()
    side = images.shape[-1] // TILES
    pixels = torch.arange(images.shape[-1], device=images.device)

    def slots(rows: Tensor, columns: Tensor) -> Tensor:
        return ((rows[:, None] * TILES + columns) * LEVELS + levels).flatten(1)

    own = slots(pixels // side, pixels // side)
    counts = images.new_zeros(len(images), TILES**2 * LEVELS).scatter_add(1, own, torch.ones_like(images).flatten(1))
    counts = counts.view(len(images), -1, LEVELS)
    clipped = counts.clamp(max=max(1, int(clip_limit * side**2 / LEVELS)))
    spread = clipped + (counts - clipped).mean(2, keepdim=True)
    tables = spread.cumsum(2).flatten(1) * ((LEVELS - 1) / side**2)

    place = pixels / side - 0.5
    before, share = place.floor().long(), place - place.floor()
    neighbours = (before.clamp(min=0), 1 - share), ((before + 1).clamp(max=TILES - 1), share)
    blend = torch.zeros_like(images)
    for (rows, down), (columns, across) in product(neighbours, repeat=2):
        blend = blend + tables.gather(1, slots(rows, columns)).view_as(images) * (down[:, None] * across)
    return blend
