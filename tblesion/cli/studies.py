"""Commands that train and use a model."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer
from typer import Argument, Option

from tblesion import ranks
from tblesion.cli.films import Films
from tblesion.cli.labels import LabelsFrom
from tblesion.shipped import LUNG_MODEL

app = typer.Typer()

StudyFile = Annotated[Path, Argument(help="The study file that `init` wrote.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="auto takes a GPU if there is one.")]
Minutes = Annotated[float | None, Option(min=0.01, help="Fit the whole study to this time.")]


@app.command(epilog="Example: tblesion demo --out work_dirs/demo")
def demo(out: Out) -> None:
    """Run a whole study on drawn films, with no download."""
    from tblesion.study.demo import demo

    ranks.join()
    demo(out=out)


@app.command(epilog="Example: tblesion init --films films --labels labels --table films.csv --out study.toml")
def init(
    films: Annotated[Path, Option(help="The folder of films.")],
    out: Annotated[Path, Option(help="The study file to write.")],
    labels: Annotated[Path | None, Option(help="labelImg's folder, or a COCO, VIA or CSV file.")] = None,
    table: Annotated[Path | None, Option(help="CSV or xlsx: film, label, and if known patient and split.")] = None,
    classes: Annotated[Path | None, Option(help="The class list. Without one, every name is a class.")] = None,
    labels_from: LabelsFrom = None,
    rescale: Annotated[bool, Option("--rescale", help="Rescale boxes drawn on a film of another size.")] = False,
) -> None:
    """Write a commented study file."""
    from tblesion.study.file import init

    init(films=films, out=out, labels=labels, table=table, classes=classes, labels_from=labels_from, rescale=rescale)


@app.command(epilog="Example: tblesion run study.toml --minutes 30 --out work_dirs/study")
def run(study: StudyFile, out: Out, minutes: Minutes = None) -> None:
    """Audit, crop, train, mine, export and report. A second run does only what has changed."""
    started = time.monotonic()
    from tblesion.study.run import run

    ranks.join()
    run(study, out=out, minutes=minutes, started=started)


@app.command(epilog="Example: tblesion screen work_dirs/study/model new_films --out work_dirs/screened")
def screen(
    model: Annotated[Path, Argument(help="A model folder.")],
    films: Films,
    out: Out,
    device: Device = "auto",
) -> None:
    """Give each film a score, a decision and its boxes."""
    from tblesion.screening.screen import screen_to_files

    ranks.join()
    screen_to_files(model, films, out=out, device=device)


@app.command(epilog="Example: tblesion heat-maps work_dirs/study/classifiers/ensemble/model films --out maps")
def heat_maps(
    model: Annotated[Path, Argument(help="A classifier's model folder.")],
    films: Films,
    out: Out,
    method: Annotated[str | None, Option(help="A method of the grad-cam library, such as HiResCAM.")] = None,
    device: Device = "auto",
) -> None:
    """Write each film's class activation maps, at the film's size."""
    from tblesion.screening.heat import heat_maps

    heat_maps(model, films, out=out, method=method, device=device)


@app.command(epilog="Example: tblesion prepare study.toml --out work_dirs/prepared")
def prepare(study: StudyFile, out: Out) -> None:
    """Write splits, crops, their COCO files and a config for tools/train.py."""
    from tblesion.study.prepare import prepare

    prepare(study, out=out)


@app.command(epilog="Example: tblesion export work_dirs/detector --out work_dirs/model")
def export(
    work_dir: Annotated[Path, Argument(help="The --work-dir of tools/train.py.")],
    out: Annotated[Path, Option(help="The model folder to make or, for a lung model, the .onnx file.")],
) -> None:
    """Make a model folder from what tools/train.py trained."""
    from tblesion.screening.export import export

    export(work_dir, out=out)


@app.command(epilog="Example: tblesion lungs films --out masks")
def lungs(
    films: Films,
    out: Out,
    model: Annotated[Path, Option(help="Your own lung model.", show_default=False)] = LUNG_MODEL,
    truth: Annotated[Path | None, Option(help="A folder of true masks, to give Dice and IoU against.")] = None,
) -> None:
    """Write a lung mask of each film."""
    from tblesion.screening.lungs import find_lungs

    find_lungs(films, out=out, model=model, truth=truth)


@app.command(epilog="Example: tblesion cross-validate study.toml --recipe fpn --recipe nasfpn --out work_dirs/folds")
def cross_validate(
    study: StudyFile,
    out: Out,
    folds: Annotated[int, Option(min=2)] = 5,
    repeats: Annotated[int, Option(min=1, help="Times to split anew.")] = 1,
    recipe: Annotated[list[str] | None, Option(help="A recipe in place of the study's. Repeat to compare.")] = None,
    minutes: Minutes = None,
) -> None:
    """Cross-validate by patient, inside the study's training and validation films."""
    from tblesion.study.cross_validation import cross_validate

    ranks.join()
    cross_validate(study, out=out, folds=folds, repeats=repeats, recipes=recipe or (), minutes=minutes)


@app.command(epilog='Example: tblesion matrix north.toml south.toml --where "age>=15" --out work_dirs/matrix')
def matrix(
    studies: Annotated[list[Path], Argument(help="A study file for each data set.")],
    out: Out,
    where: Annotated[list[str] | None, Option(help="Keep the test films that meet this. Can be repeated.")] = None,
    minutes: Minutes = None,
) -> None:
    """Train on each data set, and test on each."""
    from tblesion.study.matrix import matrix

    ranks.join()
    matrix(studies, out=out, where=where or (), minutes=minutes)


@app.command(epilog="Example: tblesion ablate study.toml --seeds 3 --out work_dirs/ablation")
def ablate(
    study: StudyFile,
    out: Out,
    neck: Annotated[
        list[str] | None, Option(help="single_scale, fpn or nasfpn. Repeat; by default all. The last is also mined.")
    ] = None,
    seeds: Annotated[int, Option(min=1)] = 3,
) -> None:
    """Compare the paper's three necks, and mining against random normals, on equal steps."""
    from tblesion.study.ablation import NECKS, ablate

    ranks.join()
    ablate(study, out=out, necks=cast(Any, neck) or NECKS, seeds=seeds)
