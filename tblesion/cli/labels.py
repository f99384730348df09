"""Commands on labels."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer()

Films = Annotated[Path, Option(help="The folder of films, searched in depth.")]
Classes = Annotated[Path | None, Option(help="A class list, TOML or labelImg's. Without it, every name is a class.")]
Table = Annotated[Path | None, Option(help="CSV or xlsx with film and label, and optionally patient and split.")]
Rescale = Annotated[bool, Option("--rescale", help="Scale boxes that were drawn on another size of the film.")]
Exclude = Annotated[list[str] | None, Option(metavar="FILM", help="Leave this film out. May be repeated.")]


@app.command()
def convert(
    labels: Annotated[
        Path | None, Argument(help="A folder of labelImg's files, a COCO or VIA file, or a table of boxes.")
    ] = None,
    *,
    films: Films,
    out: Annotated[Path, Option(help="The COCO file, or a new folder for --to labelimg.")],
    classes: Classes = None,
    table: Table = None,
    to: Annotated[Literal["coco", "labelimg"], Option(help="The format to write.")] = "coco",
    rescale: Rescale = False,
    sizes: Annotated[
        Path | None, Option(help="Rescale from this table of film, width and height, for labels that record no size.")
    ] = None,
    labels_from: Annotated[
        Literal["folders", "names"] | None, Option(help="Take TB or normal from folders, or from the endings _0, _1.")
    ] = None,
    exclude: Exclude = None,
    seed: Annotated[int, Option(help="For the splits that the table does not give.")] = 0,
) -> None:
    """Check labels against their films, split them by patient, and write COCO or labelImg XML.

    Example: tblesion convert labels --films films --table films.csv --out truth.json
    """
    from tblesion.annotation.convert import convert

    convert(
        labels,
        films=films,
        out=out,
        classes=classes,
        table=table,
        to=to,
        rescale=rescale,
        sizes=sizes,
        labels_from=labels_from,
        exclude=exclude or (),
        seed=seed,
    )
