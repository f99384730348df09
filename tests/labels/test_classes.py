import pytest

from tblesion.errors import InputError
from tblesion.labels.classes import read_classes
from tests.conftest import ROOT
from tests.labels.made import write


def test_the_two_shipped_lists_name_the_same_classes():
    toml, text = (read_classes(ROOT / "annotations" / name) for name in ("six_classes.toml", "predefined_classes.txt"))
    assert toml.classes == text.classes
    assert len(toml.classes) == 6
    assert toml["Free pleural effusion"] == "free_effusion"


@pytest.mark.parametrize(
    "text",
    [
        "free effusion\n结节\n",
        "\ufefffree effusion\r\n\r\n结节",
        "# lesions\n free  effusion \n结节\nFree_Effusion\n",
        '\ufeff[classes]\r\n"free effusion" = []\r\n"结节" = "nodule"\r\n',
    ],
)
@pytest.mark.parametrize("typed", ["Free Effusion", " free\teffusion ", "FREE_EFFUSION", "free\xa0effusion\u200b"])
def test_lists_and_names_as_people_type_them(tmp_path, text, typed):
    classes = read_classes(write(tmp_path / "classes.txt", text))
    assert classes.classes == ("free effusion", "结节")
    assert (classes[typed], classes["结节 "]) == ("free effusion", "结节")


def test_an_ignored_name_is_known_but_is_no_class(tmp_path):
    classes = read_classes(write(tmp_path / "c.toml", 'ignore = ["Cavity"]\n[classes]\nnodule = []'))
    assert "cavity" in classes
    assert classes["cavity"] is None
    assert classes.nearest("nodlue") == "nodule"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "names no class"),
        ("[classes]\na = [“b”]", "not valid TOML"),
        ('[classes]\na = ["x"]\nb = ["X"]', "under both a and b"),
        ('ignore = ["a"]\n[classes]\na = []', "under both a and ignore"),
        ('[classes]\na = []\nignore = ["b"]', "Move it above"),
        ('ignored = ["b"]\n[classes]\na = []', "'ignored' is unknown"),
        ("[classes]\na = 1", "list of names"),
        ("[classes]\na = []".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_names_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_classes(write(tmp_path / "c.toml", content))
