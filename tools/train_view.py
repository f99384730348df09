"""Train tblesion/lungs/view.onnx, which tells an upright frontal chest film from anything else.

python tools/train_view.py SHENZHEN --out view.onnx

It learns from the train and val films of SHENZHEN, the demo's drawn films, and pictures that are made here.
"""

import argparse
import string
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage.data
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor, nn
from torch.nn import functional

from tblesion.films.read import read_film
from tblesion.labels.tables import read_rows
from tblesion.lungs.view import SIZE, View
from tblesion.progress import track
from tblesion.study.demo_films import LESIONS, draw_film
from tblesion.training.export import to_onnx

SOURCE = 96  # pictures are kept larger than the network sees them, so that zooming in does not blur them
PHOTOS = "astronaut", "brick", "camera", "cell", "coffee", "coins", "grass", "moon", "page", "retina", "rocket"
BATCH = 64
rng = np.random.default_rng(0)


def part_of(picture: Image.Image, wide: float, high: float, top: float | None = None) -> Image.Image:
    x, y = rng.uniform(0, 1 - wide), rng.uniform(0, 1 - high) if top is None else top
    return picture.crop(tuple(np.multiply([x, y, x + wide, y + high], picture.size * 2)))


def part_of_a_chest(film: Image.Image) -> Image.Image:
    """Stands in for other radiographs: a shoulder, an abdomen, or the single lung field of a lateral film."""
    top = rng.uniform(0.7, 0.8)
    wide, high = rng.uniform(0.2, 0.45, 2)
    choices = (wide, high), (rng.uniform(0.5, 1), 1 - top, top), (rng.uniform(0.6, 1), high / 2, 0.0)
    half = film.crop((0, 0, film.width * rng.uniform(0.42, 0.52), film.height))
    halves = half, half.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return halves[rng.integers(2)] if rng.random() < 0.35 else part_of(film, *choices[rng.integers(3)])


def clouds() -> Image.Image:
    field = sum(
        rng.random() ** 2 * np.asarray(Image.fromarray(rng.random((cells, cells), np.float32)).resize((SOURCE,) * 2))
        for cells in rng.choice([2, 3, 5, 8, 16, 32, SOURCE], 3)
    )
    field = field + np.fliplr(field) * rng.integers(2)
    return Image.fromarray(((field - field.min()) * 255 / np.ptp(field)).astype(np.uint8))


def text() -> Image.Image:
    page, size = Image.new("L", (256, 256), 255), int(rng.choice([5, 8, 12, 24, 48]))
    lines = ["".join(rng.choice(list(string.ascii_letters + " " * 12), rng.integers(60))) for _ in range(30)]
    ImageDraw.Draw(page).text(tuple(rng.uniform(0, 60, 2)), "\n".join(lines), 0, ImageFont.load_default(size))
    return page


def bones() -> Image.Image:
    """Bright shafts in soft tissue, like a limb, a hand or a pelvis."""
    picture = Image.new("L", (SOURCE, SOURCE), int(rng.integers(60)))
    draw, count = ImageDraw.Draw(picture), rng.integers(1, 7)
    shafts = rng.uniform((20, -20, 20, 50), (76, 40, 76, 116), (count, 4)).tolist()
    for grey, width in (rng.integers(60, 150), rng.integers(12, 70)), (rng.integers(160, 255), rng.integers(3, 14)):
        for shaft in shafts:
            draw.line(shaft, int(grey), int(width))
    return textured(picture)


def cross_section() -> Image.Image:
    """An oval with organs in it, like a CT slice or a skull."""
    picture = Image.new("L", (SOURCE, SOURCE), int(rng.integers(40)))
    draw, wide, high = ImageDraw.Draw(picture), rng.uniform(34, 47), rng.uniform(24, 42)

    def oval(x: float, y: float, shares: ArrayLike, grey: float) -> None:
        centre, radii = SOURCE / 2 + np.array([x * wide, y * high]), np.multiply(shares, [wide, high])
        draw.ellipse([*(centre - radii), *(centre + radii)], int(grey))

    tissue, organs = rng.uniform(90, 230), rng.choice([rng.uniform(0, 50), rng.uniform(0, 255)])
    oval(0, 0, 1, tissue)
    for side in (-1, 1):
        oval(0.43 * side, 0, rng.uniform((0.25, 0.5), (0.42, 0.78)), organs)
    oval(rng.uniform(0, 0.2), -0.25, rng.uniform(0.15, 0.4, 2), tissue)
    oval(0, 0.5, (0.12, 0.16), 255)
    return textured(picture)


def textured(picture: Image.Image) -> Image.Image:
    return Image.blend(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2))), clouds(), rng.uniform(0, 0.4))


def stacked(pictures: list[Image.Image]) -> Tensor:
    small = [picture.resize((SOURCE, SOURCE), Image.Resampling.BILINEAR) for picture in pictures]
    return torch.from_numpy(np.array(small))[:, None]


def sources(data: Path) -> tuple[Tensor, Tensor]:
    """Chest films, and other pictures."""
    names = [row["film"] for row in read_rows(data / "films.csv", ("film", "split")) if row["split"] != "test"]
    films = [Image.fromarray(read_film(data / "films" / name, 512).pixels) for name in names]
    drawn = [draw_film(1000 + seed, tuple(rng.permutation(list(LESIONS))[: seed % 4]))[0] for seed in range(40)]
    photos = [Image.fromarray(getattr(skimage.data, name)()).convert("L").resize((256, 256)) for name in PHOTOS]
    makers: list[tuple[int, Callable[[], Image.Image]]] = [
        (2000, lambda: part_of_a_chest(films[rng.integers(len(films))])),
        (1000, lambda: part_of(photos[rng.integers(len(photos))], *rng.uniform(0.3, 1, 2))),
        (1200, clouds),
        (100, text),
        (700, bones),
        (700, cross_section),
    ]
    others = [make() for count, make in makers for _ in range(count)]
    return stacked([*films, *map(Image.fromarray, drawn)]), stacked(others)


def between(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(BATCH, *(shape or (1, 1, 1)))


def varied(pictures: Tensor) -> Tensor:
    """As other hospitals and severe disease change a film: a white lung, a tilt, borders, and other grey levels."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, SOURCE)] * 2, indexing="ij")
    pictures = pictures / 255
    level = pictures[..., 30:80, 42:54].mean((2, 3), keepdim=True) * between(0.8, 1.1)
    for side, density in (-1, between(-1.5, 1.6)), (1, between(-2, 0.7)):
        distance = ((x - 0.42 * side) / between(0.25, 0.5)) ** 2 + ((y - between(-0.5, 0.4)) / between(0.3, 1.1)) ** 2
        pictures = pictures + (level - pictures).relu() * (2.5 - 2 * distance).clamp(0, 1) * density.clamp(0, 1)
    pictures = pictures.clamp(0, 1) ** between(-0.8, 0.8).exp()

    angle, scale = 0.3 * between(-1, 1, 1) ** 3, (0.8 + 0.9 * between(0, 1, 1) ** 2) * between(-0.2, 0.2, 2).exp()
    scale[:, 0] *= between(-1, 1, 1)[:, 0].sign()
    turn = torch.cat([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2) * scale[:, None]
    shift = between(-1, 1, 2, 1) * (0.12 + (scale[..., None].abs() - 1).relu())
    grid = functional.affine_grid(torch.cat([turn, shift], 2), [BATCH, 1, SIZE, SIZE], align_corners=False)
    pictures = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
    outside = (grid.abs().amax(-1)[:, None] > between(0.88, 1.05)) & (between(0, 1) < 0.8)
    pictures = torch.where(outside, between(-3, 2).clamp(0, 1), pictures)

    shading = functional.interpolate(between(-1, 1, 1, 3, 3), SIZE, mode="bilinear")
    blurred = functional.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    pictures = torch.lerp(pictures, blurred, between(-1, 1)) + between(0, 0.12) * shading
    pictures = (pictures - 0.5) * between(0.7, 1.4) + 0.5 + between(-0.1, 0.1)
    return (pictures + torch.randn_like(pictures) * between(-0.02, 0.02).relu()).clamp(0, 1) * 255


def batch(chests: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    views = torch.multinomial(torch.tensor([0.4, 0.1, 0.08, 0.08, 0.34]), BATCH, replacement=True)
    chest, other = (pool[torch.randint(len(pool), (BATCH,))] for pool in (chests, others))
    pictures = varied(torch.where((views == View.OTHER).view(-1, 1, 1, 1), other, chest))
    for picture, view in zip(pictures, views.tolist(), strict=True):
        any_way = rng.integers(4) * rng.integers(2)
        turns = {View.FRONTAL: 0, View.ON_ITS_SIDE: rng.choice([1, 3]), View.UPSIDE_DOWN: 2}.get(view, any_way)
        negative = view == View.NEGATIVE or (view == View.OTHER and rng.random() < 0.3)
        picture[:] = (255 - picture if negative else picture).rot90(int(turns), (1, 2))
    return pictures, views


class ViewNet(nn.Sequential):
    def __init__(self) -> None:
        layers: list[nn.Module] = []
        for before, after, stride in (1, 16, 2), (16, 32, 2), (32, 48, 2), (48, 48, 1), (48, 64, 2):
            layers += [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
        super().__init__(*layers, nn.Conv2d(64, 64, SIZE // 16), nn.ReLU(), nn.Flatten(), nn.Linear(64, len(View)))

    def forward(self, image: Tensor) -> Tensor:
        centred = image.float() - image.float().mean((2, 3), keepdim=True)
        return super().forward(centred / (centred.square().mean((2, 3), keepdim=True) + 1).sqrt())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds films/, and a films.csv with a `split` column")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=3000)
    given = parser.parse_args()
    torch.manual_seed(0)
    chests, others = sources(given.data)
    network = ViewNet().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, given.steps, pct_start=0.1)
    for _ in track(range(given.steps), "Training", given.steps):
        pictures, views = batch(chests, others)
        optimiser.zero_grad()
        functional.cross_entropy(network(pictures), views).backward()
        optimiser.step()
        schedule.step()
    given.out.write_bytes(to_onnx(network, SIZE, ["logits"]).SerializeToString())


if __name__ == "__main__":
    main()
