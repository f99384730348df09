import numpy as np
import pydicom
import pytest
from PIL import Image

from tblesion.films.film import Film, UnreadableFilm
from tblesion.films.find import find_films
from tblesion.films.read import read_film
from tblesion.lungs.finder import LungFinder
from tblesion.lungs.view import wrong_view
from tblesion.shipped import LUNG_MODEL
from tblesion.study.demo_films import draw_film
from tests.films.drawn import picture, save

CHANGES = {
    "negative": lambda pixels: 255 - pixels,
    "on its side": np.rot90,
    "upside down": lambda pixels: np.rot90(pixels, 2),
}


def verdict(pixels):
    return wrong_view(Film(np.ascontiguousarray(pixels), *pixels.shape[::-1]))


def white_lung(pixels):
    height, width = pixels.shape
    heart = np.uint8(np.median(pixels[height * 2 // 5 : height * 4 // 5, width * 15 // 32 : width * 17 // 32]))
    return np.where(np.arange(width) < width // 2, np.maximum(pixels, heart), pixels)


@pytest.mark.parametrize(("words", "change"), [*CHANGES.items(), ("frontal chest film", lambda _: picture())])
def test_no_crop_is_cut_from_a_wrong_view_and_its_mask_is_doubted(tmp_path, words, change):
    finder, path = LungFinder(LUNG_MODEL.read_bytes()), save(tmp_path / "a.png", change(draw_film(0, ())[0]))
    with pytest.raises(UnreadableFilm, match=words):
        finder.crop(path, 128)
    assert words in finder.mask(path)[1]


def test_a_mirrored_padded_or_one_lung_film_is_kept():
    pixels = draw_film(1, ("miliary", "free_effusion"))[0]
    for changed in (np.fliplr(pixels), np.pad(pixels, ((0, 120), (30, 90))), white_lung(pixels)):
        assert not verdict(changed)


def test_real_chest_films_are_kept_and_their_changed_copies_are_not(real_data):
    folders = "shenzhen/films", "montgomery/films", "tbx11k/films", "samples/dicom_chest", "samples/nih/films"
    paths = [path for name in (*folders, "samples/full_size") for path in find_films(real_data / name).values()]
    refused = dict.fromkeys(["as given", "white lung", *CHANGES], 0)
    for path in paths:
        pixels = read_film(path, 512).pixels
        refused["as given"] += bool(verdict(pixels))
        refused["white lung"] += bool(verdict(white_lung(pixels)))
        for words, change in CHANGES.items():
            refused[words] += words in verdict(change(pixels))
    print(len(paths), refused)
    assert max(refused["as given"], refused["white lung"]) <= 0.01 * len(paths)
    assert min(refused[words] for words in CHANGES) >= 0.99 * len(paths)


@pytest.mark.parametrize("name", ["RG3_J2KI.dcm", "US1_J2KI.dcm"])
def test_a_leg_or_an_ultrasound_is_refused_without_its_header(real_data, name):
    values = pydicom.dcmread(real_data / "samples/dicom_other" / name).pixel_array
    pixels = np.asarray(Image.fromarray((values / values.max() * 255).astype(np.uint8)).convert("L"))
    assert verdict(pixels)
    assert verdict(255 - pixels)
