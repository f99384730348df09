import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tblesion.dataset.names import FilmNames, flat_stems

FILMS = ["p1/a.png", "p2/a.png", "p2/é b.JPG", "c.png", "c.jpg", "p1/1.2.840.10", "p1/1.2.840.11", "p1/d.png"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("p1/a", ["p1/a.png"]),
        ("C:\\films\\P2\\A.PNG", ["p2/a.png"]),
        ("a", ["p1/a.png", "p2/a.png"]),
        (unicodedata.normalize("NFD", "./é b"), ["p2/é b.JPG"]),
        ("c", ["c.png", "c.jpg"]),
        ("c.jpg", ["c.jpg"]),
        ("1.2.840.10", ["p1/1.2.840.10"]),
        ("xml/d.jpg", ["p1/d.png"]),
        ("p2/d", []),
        ("", []),
    ],
)
def test_find(name, found):
    assert FilmNames(FILMS).find(name) == found


@given(st.sets(st.from_regex(r"([pq]/){0,2}[aAb]\.(png|jpg)", fullmatch=True), min_size=1))
def test_flat_stems_are_distinct_and_lead_back_to_their_films(films):
    films = sorted({film.lower(): film for film in sorted(films)}.values())
    stems = flat_stems(films)
    assert len({stem.lower() for stem in stems.values()}) == len(films)
    assert all("/" not in stem and FilmNames(films).find(stem) == [film] for film, stem in stems.items())
