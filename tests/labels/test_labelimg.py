import pytest
from hypothesis import given
from hypothesis import strategies as st

from tblesion.errors import InputError
from tblesion.labels.boxes import Box
from tblesion.labels.cases import Case, Status
from tblesion.labels.labelimg import read_xml, write_xml
from tblesion.labels.text import MAX_FILM_FILE_BYTES
from tests.labels.made import NODULE, write, xml

names = st.text("aZ结节<>&\"'", min_size=1)
boxes = st.builds(
    lambda name, x, y, w, h, ignored: Box(name, x, y, x + w, y + h, ignored),
    *(names, st.integers(1, 50), st.integers(1, 50), st.integers(1, 50), st.integers(1, 50), st.booleans()),
)


@given(st.lists(boxes, max_size=5), st.booleans())
def test_a_round_trip_changes_nothing(tmp_path_factory, drawn, verified):
    write_xml(
        path := tmp_path_factory.mktemp("x") / "a.xml", Case("a&b.png", 100, 120, Status.TB, tuple(drawn)), verified
    )
    back = read_xml(path)
    assert (back.boxes, back.size, back.verified) == (drawn, (100, 120), verified)


def test_written_boxes_are_whole_pixels_inside_the_film_and_never_empty(tmp_path):
    drawn = Box("a", -3, 10.6, 130, 10.9), Box("a", 99.8, 0.2, 100, 0.6)
    write_xml(tmp_path / "a.xml", Case("a.png", 100, 120, Status.TB, drawn))
    assert [box.corners for box in read_xml(tmp_path / "a.xml").boxes] == [(0, 11, 100, 12), (99, 0, 100, 2)]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f'\n<?xml version="1.0" encoding="ISO-8859-1"?>\r\n<!-- é -->{text}'.encode("latin-1"),
        lambda text: text.replace(">10<", ">\n 10.0 <").replace("<difficult>0</difficult>", ""),
        lambda text: text.replace("<name>", "<part><name>x</name><bndbox/></part><name>"),
    ],
)
def test_xml_saved_in_other_ways(tmp_path, save):
    text = xml(tmp_path / "a.xml", NODULE).read_text(encoding="utf-8")
    assert read_xml(write(tmp_path / "b.xml", save(text))).boxes == [Box(*NODULE)]


ENTITIES = '<!DOCTYPE annotation [<!ENTITY a "aaaa">]><annotation>&a;</annotation>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "damaged"),
        ("<annotation><object>", "damaged"),
        ("<annotation>结节</annotation>".encode("gbk"), "not UTF-8"),
        ("<annotations/>", "not labelImg's XML"),
        ("<annotation><objects><object><bndbox/></object></objects></annotation>", "not in an <object>"),
        (ENTITIES, "entities"),
        (ENTITIES.encode("utf-16"), "entities"),
        pytest.param(" " * (MAX_FILM_FILE_BYTES + 1), "limit of 4 MB", id="too large"),
    ],
)
def test_bad_xml_names_its_file_and_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"a.xml.*{cause}"):
        read_xml(write(tmp_path / "a.xml", content))
