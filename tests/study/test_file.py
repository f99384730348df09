import tomllib

import pytest

from tblesion.errors import InputError
from tblesion.study.file import Study, init


def test_init_writes_a_commented_file_with_relative_paths(tmp_path, command):
    films = tmp_path / "胸片 'a'"
    films.mkdir()
    command("init", "--films", films, "--out", tmp_path / "studies" / "study.toml")
    text = (tmp_path / "studies" / "study.toml").read_text(encoding="utf-8")
    assert tomllib.loads(text)["films"] == "../胸片 'a'"
    assert tomllib.loads(text)["exclude"] == []
    assert "# Films to leave out" in text
    assert Study.read(tmp_path / "studies" / "study.toml").films == films


def test_init_names_every_fault_and_keeps_an_earlier_file(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(InputError) as error:
        init(films=tmp_path / "none", labels=tmp_path / "nothing", out=tmp_path / "study.toml")
    assert len(error.value.faults) == 3
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_a_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "a" / "films").mkdir(parents=True)
    (tmp_path / "study.toml").write_bytes(b"\xef\xbb\xbffilms = 'a\\films'\r\nrecipe = 'CPU'\r\n")
    study = Study.read(tmp_path / "study.toml")
    assert (study.films, study.recipe) == (tmp_path / "a" / "films", "cpu")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('films = "."\nexlude = []', "Did you mean `exclude`"),
        ('films = "C:\\Users\\films"', "Windows path"),
        ('films = "gone"', "not there"),
        ("seed = 1", "`films`"),
        ('films = "."\nval = 15', "`val`"),
        ('films = "."\nrecipe = "yolo"', "one of auto, cpu, gpu"),
        ('format = 2\nfilms = "."', "Upgrade"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, text, words):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError) as error:
        Study.read(tmp_path / "study.toml")
    assert words in str(error.value)
    assert "study.toml" in str(error.value)
