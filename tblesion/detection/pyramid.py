"""A batch's feature pyramid as one table, so that reading from any level of any film is one operation."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

ROIS_AT_ONCE = 32  # in an exported graph, so that the gathered rows stay in the cache


class Pyramid:
    """`levels` are B x C x S x S. Rows of the table run over films, then levels, then y, then x."""

    def __init__(self, levels: Sequence[Tensor]) -> None:
        self.levels = levels
        self.sides = [level.shape[-1] for level in levels]
        table = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1)
        self.film_starts = torch.arange(len(table), device=table.device) * table.shape[1]
        self.table = table.flatten(0, 1).float()

    def _geometry(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """The first row within its film, and the side, of each level."""
        start = sum(((level > index) * side**2 for index, side in enumerate(self.sides)), torch.zeros_like(level))
        side = sum(((level == index) * side for index, side in enumerate(self.sides)), torch.zeros_like(level))
        return start, side

    def patches(self, positions: Tensor) -> Tensor:
        """The zero-padded 3 x 3 patch around each of B x N rows, as B x N x 9 x C."""
        level, end = torch.zeros_like(positions), 0
        for count in self.sides[:-1]:
            end += count**2
            level += positions >= end
        start, side = (value[..., None] for value in self._geometry(level))
        steps = torch.arange(9, device=positions.device)
        within = positions[..., None] - start
        y, x = within // side + steps // 3 - 1, within % side + steps % 3 - 1
        inside = (x >= 0) & (x < side) & (y >= 0) & (y < side)
        rows = self.film_starts[:, None, None] + start + (y * side + x) * inside
        return F.embedding(rows, self.table) * inside[..., None]

    def roi_align(self, rois: Tensor, strides: Sequence[int], finest_scale: int, bins: int, samples: int) -> Tensor:
        """RoIAlign of B x N boxes inside the image, each from the level that suits it, as BN x C x bins x bins."""
        low, sides = rois[..., :2], rois[..., 2:] - rois[..., :2]
        scale = (sides[..., 0] * sides[..., 1]).sqrt()
        level = torch.log2(scale / finest_scale + 1e-6).floor().clamp(0, len(strides) - 1).long()
        start, side = self._geometry(level)
        stride = sum(((level == index) * value for index, value in enumerate(strides)), torch.zeros_like(level))

        steps = (torch.arange(bins * samples, device=rois.device) + 0.5) / (bins * samples)
        last = (side - 1)[..., None, None]
        points = (low[..., None] + sides[..., None] * steps) / stride[..., None, None] - 0.5
        points = torch.minimum(points.clamp(min=0), last.float())
        before = points.floor()
        taps = torch.stack([before.long(), torch.minimum(before.long() + 1, last)], -1).view(-1, 2, bins, 2 * samples)
        shares = torch.stack([1 - (points - before), points - before], -1).view(taps.shape) / samples

        lines = (start + self.film_starts[:, None]).view(-1, 1, 1) + taps[:, 1] * side.view(-1, 1, 1)
        rows = (lines[:, :, None, :, None] + taps[:, 0, None, :, None, :]).view(-1, 4 * samples**2)
        weights = (shares[:, 1, :, None, :, None] * shares[:, 0, None, :, None, :]).view(rows.shape)
        if torch.compiler.is_exporting():  # ONNX has no weighted gather
            parts = zip(rows.split(ROIS_AT_ONCE * bins**2), weights.split(ROIS_AT_ONCE * bins**2), strict=True)
            pooled = torch.cat([share[:, None] @ F.embedding(part, self.table) for part, share in parts])
        else:
            pooled = F.embedding_bag(rows, self.table, mode="sum", per_sample_weights=weights)
        return pooled.view(-1, bins, bins, self.table.shape[1]).permute(0, 3, 1, 2)
