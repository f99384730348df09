"""Prepared crops as batches of tensors, and the figures of a validation or test loop."""

import json
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from mmengine.evaluator import BaseMetric
from mmengine.registry import DATASETS, FUNCTIONS, METRICS
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

import tblesion.training  # noqa: F401
from tblesion.dataset.crops import Prepared
from tblesion.detection.sampling import IGNORED, MINED, PADDING
from tblesion.labels.cases import Case, Split, Status
from tblesion.labels.coco import read_coco
from tblesion.labels.readings import Reading
from tblesion.metrics.summary import summarise

with redirect_stdout(None):  # the Runner would import it later, and it prints about a platform that we do not use
    import mmdet.datasets  # noqa: F401


@DATASETS.register_module()
class LungCrops(Dataset[dict[str, Tensor]]):
    """One split of a prepared folder, normal films included. `mined` is a JSON file of false boxes by crop.

    The training loader's films are `balanced`: boxed films are repeated where normals far outnumber them, and mined
    films among the normals. Films with neither a lesion's box nor known background are left out.
    """

    def __init__(self, data_root: str, split: str, balanced: bool = False, mined: str | None = None) -> None:
        self.prepared = Prepared(Path(data_root))
        crops = read_coco(self.prepared.coco(Split(split)))
        self.classes, self.cases = crops.classes, list(crops.cases)
        self.mined = json.loads(Path(mined).read_bytes()) if mined else {}
        if balanced:
            boxed = [case for case in self.cases if any(not box.ignored for box in case.boxes)]
            normals = [case for case in self.cases if case.status is Status.NORMAL]
            hard = [case for case in normals if case.film in self.mined]
            easy = [case for case in normals if case.film not in self.mined]
            normals = _repeated(hard, len(easy)) + easy
            self.cases = _repeated(boxed, len(normals)) + normals

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        case = self.cases[index]
        rows = [(*box.corners, IGNORED if box.ignored else self.classes.index(box.name)) for box in case.boxes]
        rows += [(x0, y0, x1, y1, MINED) for x0, y0, x1, y1 in self.mined.get(case.film, ())]
        boxes = torch.tensor(rows or [(0, 0, 0, 0, PADDING)], dtype=torch.float32)
        return {
            "images": torch.from_numpy(self.prepared.pixels(case.film))[None],
            "boxes": boxes[:, :4],
            "labels": boxes[:, 4].long(),
            "index": torch.tensor(index),
        }


def _repeated(cases: list[Case], count: int) -> list[Case]:
    return cases * max(1, count // max(1, len(cases)))


@FUNCTIONS.register_module()
def pad_boxes(films: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    columns = {key: [film[key] for film in films] for key in films[0]}
    boxes, labels = pad_sequence(columns.pop("boxes"), True), pad_sequence(columns.pop("labels"), True, PADDING)
    return {"boxes": boxes, "labels": labels} | {key: torch.stack(column) for key, column in columns.items()}


@METRICS.register_module()
class LesionFigures(BaseMetric):
    """The report's main figures, in the films' own pixels. Those that are not defined are left out."""

    default_prefix = "lesions"

    def __init__(self, data_root: str, split: str) -> None:
        super().__init__()
        self.prepared = Prepared(Path(data_root))
        self.truth = self.prepared.truth.of_split(Split(split))
        film_of = {record.file: film for film, record in self.prepared.index.crops.items()}
        self.films = [film_of[case.film] for case in read_coco(self.prepared.coco(Split(split))).cases]
        self.readings: list[Reading] = []

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            self.results.append(self.prepared.reading(self.films[sample["index"]], sample["detections"]))

    def compute_metrics(self, results: list[Reading]) -> dict[str, float]:
        self.readings = list(results)
        figures = summarise(self.truth.cases, results, self.truth.classes)
        return {name: value for name, value in figures.items() if value is not None}
