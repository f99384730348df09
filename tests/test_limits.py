"""Past a limit, a command refuses with little memory."""

import struct
import subprocess
import sys
import zipfile
import zlib

import openpyxl
import pytest

from tblesion.errors import InputError
from tblesion.labels.tables import read_rows
from tests.films.drawn import dicom, picture
from tests.labels import made

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")

# A command that spins is ended by its cap on CPU time, which a busy machine does not use up.
CAPPED = """
import os, resource
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from tblesion.cli.main import main
main()
"""


def refusal(folder, *words):
    done = subprocess.run([sys.executable, "-c", CAPPED, *words], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def vast_png(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, b"IDAT" + zlib.compress(bytes(side + 1)), b"IEND"]))


def test_films_and_label_files_past_their_limits_are_all_named(tmp_path):
    films = made.films(tmp_path / "films", *(f"{name}.png" for name in ("long", "many", "entities", "deep", "nested")))
    made.write(films / "pixels.png", vast_png(60_000))
    dicom(films / "rows.dcm", picture(), Rows=60_000, Columns=60_000)
    sparse(films / "bytes.png", 3 * 2**30)
    labels = made.xml(tmp_path / "labels/many.xml", *[made.NODULE] * 1001).parent
    sparse(labels / "long.xml", 3 * 2**30)
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    made.write(labels / "entities.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotation>&e10;</annotation>')
    made.write(labels / "deep.json", "[" * 10**6)
    made.write(labels / "nested.xml", f"<annotation>{'<a>' * 400_000}<bndbox/>{'</a>' * 400_000}</annotation>")
    lines = refusal(tmp_path, "audit", "films", "--labels", "labels", "--out", "out").splitlines()
    for name, cause in {
        "pixels.png": "limit of 80,000,000 pixels",
        "rows.dcm": "limit of 80,000,000 pixels",
        "bytes.png": "limit of 512 MB",
        "many.": "1,000",
        "long.xml": "limit of 4 MB",
        "entities.xml": "not expanded",
        "deep.json": "nested",
        "nested.xml": "not in an <object>",
    }.items():
        assert any(name in line and cause in line for line in lines), (name, lines)


@pytest.mark.parametrize(
    ("option", "name", "size", "cause"),
    [("", "set.json", 3 * 2**30, "limit of 2048 MB"), ("--table", "line.csv", 2**31, "1,000,000 characters")],
)
def test_a_whole_sets_file_past_its_limit_is_refused(tmp_path, option, name, size, cause):
    made.films(tmp_path / "films", "a.png")
    sparse(tmp_path / name, size)
    assert cause in refusal(tmp_path, "convert", *option.split(), name, "--films", "films", "--out", "out.json")


def test_a_workbook_that_would_unpack_past_the_limit_is_refused(tmp_path):
    made.films(tmp_path / "films", "a.png")
    with zipfile.ZipFile(tmp_path / "table.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 3 * 2**30
    assert "unpacks" in refusal(tmp_path, "convert", "--table", "table.xlsx", "--films", "films", "--out", "out.json")


def test_entities_in_a_workbook_are_not_expanded(tmp_path):
    book = openpyxl.Workbook()
    for row in ["film", "label"], ["a.png", "WORD"]:
        book.active.append(row)
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "table.xlsx", "w") as archive:
        for name in plain.namelist():
            if b"WORD" in (content := plain.read(name)):
                content = b'<!DOCTYPE a [<!ENTITY e "tb">]>' + content.replace(b"WORD", b"&e;")
            archive.writestr(name, content)
    with pytest.raises(InputError, match=r"table\.xlsx"):
        read_rows(tmp_path / "table.xlsx", ["film"])
