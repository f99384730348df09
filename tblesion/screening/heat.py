"""Class activation maps in the pixels of the films."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tblesion.classifiers.maps import Maps
from tblesion.errors import InputError
from tblesion.files import StrPath, claim, write_csv
from tblesion.films.find import film_stem, find_films, require_distinct_stems
from tblesion.films.read import read_film
from tblesion.films.write import write_png
from tblesion.lungs.crop import Crop
from tblesion.progress import in_threads, log, track
from tblesion.report.thumbnails import tinted
from tblesion.screening.folder import ModelFolder
from tblesion.screening.network import Network
from tblesion.screening.reading import Device, found_on_films, load_network


class FilmMaps(NamedTuple):
    crop: Crop
    maps: Maps

    def on_film(self, label: int, width: int, height: int, scale: float = 1) -> NDArray[np.uint8]:
        """A class's map times its probability, from 0 to 255, on the film at that `scale`. 0 outside the crop."""
        heat = Image.fromarray((self.maps.heat[label] * 255 * self.maps.scores[label]).round().astype(np.uint8))
        x0, y0, x1, y1 = (round(edge * scale) for edge in self.crop.corners)
        whole = Image.new("L", (max(1, round(width * scale)), max(1, round(height * scale))))
        whole.paste(heat.resize((max(1, x1 - x0), max(1, y1 - y0)), Image.Resampling.BILINEAR), (x0, y0))
        return np.array(whole)


def film_maps(model: ModelFolder, network: Network, films: Mapping[str, Path]) -> Iterator[tuple[str, FilmMaps | str]]:
    """Each film's maps, or why it has none."""
    for film, cropped, found in found_on_films(model, network, films):
        if isinstance(cropped, str):
            yield film, cropped
        else:
            yield film, FilmMaps(cropped.crop, found) if isinstance(found, Maps) else "the output is not a number"


def heat_maps(
    model: StrPath, films: StrPath, *, out: StrPath, method: str | None = None, device: Device = "auto"
) -> Path:
    """Write each film's maps at the film's size, bare and laid over the film, and maps.csv. Returns that file's path.

    The maps are the model's own Grad-CAM, unless `method` names another in the grad-cam library.
    """
    folder, found, out = ModelFolder.open(Path(model)), find_films(Path(films)), Path(out)
    if folder.info.kind != "classifier":
        raise InputError(f"{model}: is a detector, which draws boxes. Give a run's classifiers/ensemble/model.")
    require_distinct_stems(films, found)
    if method:
        from tblesion.screening.cam_library import LibraryNetwork

        network: Network = LibraryNetwork(folder, method, device)
    else:
        network = load_network(folder, device, len(found))
    claim(out, "heat-maps", ["maps", "overlays", "maps.csv"])
    classes = folder.info.classes

    def write(result: tuple[str, FilmMaps | str]) -> list[tuple[object, ...]]:
        film, drawn = result
        if isinstance(drawn, str):
            log.warning("%s: has no map: %s", film, drawn)
            return [(film, None, None, None, drawn)]
        pixels, rows = Image.fromarray(read_film(found[film]).pixels), list[tuple[object, ...]]()
        for label, name in enumerate(classes):
            file = film_stem(film) + (f".{label + 1}.png" if len(classes) > 1 else ".png")
            heat = drawn.on_film(label, *pixels.size)
            overlay, layer = pixels.convert("RGB"), tinted(heat)
            overlay.paste(layer, mask=layer)
            write_png(out / "maps" / file, heat)
            write_png(out / "overlays" / file, np.asarray(overlay))
            rows.append((film, name, float(drawn.maps.scores[label]), file, drawn.crop.flag))
        return rows

    written = track(in_threads(write, film_maps(folder, network, found)), "Drawing maps", len(found))
    write_csv(out / "maps.csv", ["film", "class", "score", "file", "reason"], (row for rows in written for row in rows))
    log.info("See %s", out / "maps.csv")
    return out / "maps.csv"
