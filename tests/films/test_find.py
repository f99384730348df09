import pytest

from tblesion.errors import InputError
from tblesion.films.find import film_stem, find_films
from tests.films.drawn import dicom, picture, save


def test_films_are_listed_even_if_damaged_and_other_files_are_not(tmp_path):
    damaged = ["B.JPG", "a/x.png", "b/x.png", "empty.dcm", "phone.heic", "study/IM0002", "胸 1.tiff"]
    others = [".DS_Store", "._a.png", ".cache/a.png", "__MACOSX/a.png", "Thumbs.db", "desktop.ini", "README", "a/x.xml"]
    for name in [*damaged, *others, "classes.txt", "films.csv", "films.xlsx", "viewer.exe"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"")
    for name in ("study/chest", "1.2.840.17", "DICOMDIR"):
        dicom(tmp_path / name, picture())
    save(tmp_path / "no extension", picture(), format="png")
    found = find_films(tmp_path)
    assert list(found) == sorted([*damaged, "study/chest", "1.2.840.17", "no extension"])
    assert found["a/x.png"] == tmp_path / "a" / "x.png"


def test_one_film_and_no_such_folder(tmp_path):
    assert find_films(save(tmp_path / "a.png", picture())) == {"a.png": tmp_path / "a.png"}
    with pytest.raises(InputError, match="no such file or folder"):
        find_films(tmp_path / "missing")


def test_links_are_followed_once_and_a_broken_one_is_listed(tmp_path):
    save(tmp_path / "elsewhere" / "a.png", picture())
    root = tmp_path / "films"
    root.mkdir()
    try:
        (root / "linked").symlink_to(tmp_path / "elsewhere")
    except OSError:
        pytest.skip("this account may not make links")
    (root / "loop").symlink_to(root)
    (root / "gone.png").symlink_to(tmp_path / "gone")
    assert list(find_films(root)) == ["gone.png", "linked/a.png"]


@pytest.mark.parametrize(
    ("film", "stem"),
    [("a/b.c.PNG", "a/b.c"), ("1.2.840.17", "1.2.840.17"), ("1.2.3.dcm", "1.2.3"), ("v1.0/IM1", "v1.0/IM1")],
)
def test_only_a_film_extension_is_stripped(film, stem):
    assert film_stem(film) == stem
