"""Runs the manual's commands as they are written, on films and classes whose names look like HTML and formulas."""

import csv
import json
import re
import shlex
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import tblesion
from tblesion.cli.main import app
from tblesion.files import write_csv, write_json
from tblesion.labels.cases import Case, Status
from tblesion.labels.labelimg import write_xml
from tblesion.study.demo_films import LESIONS, SIZE, draw_film
from tblesion.study.file import Study
from tests.films.drawn import dicom, save

ROOT = Path(__file__).parents[1]
# results.md needs the public films. tests/study runs the commands that train many models or follow tools/train.py.
PAGES = [path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if path.name != "results.md"]
ELSEWHERE = re.compile(r"tblesion (demo|cross-validate|matrix|ablate|export|heat-maps) |work_dirs/(model|prepared/)")
ODD = "=1+1 &<marquee>' onload=$x^$" if sys.platform != "win32" else "=1+1 &' onload=$x^$"
ODD_CLASS = '@sum(1) "><marquee> $x^$'


def commands(page):
    lines = re.findall(r"^tblesion [a-z-]+ .*--out .*", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [line for line in lines if not ELSEWHERE.search(line)]


def run(line):
    """As written, but for the length of training, which here is a few steps from scratch."""
    words = shlex.split(re.sub(r" --minutes \d+", "", line), comments=True)[1:]
    assert not app(words, standalone_mode=False), line
    if words[0] == "init":
        path = Path(words[words.index("--out") + 1])
        Study.read(path).model_copy(update={"recipe": "demo", "steps": 6, "classifier_steps": 6}).write(path)


class Markup(HTMLParser):
    def handle_starttag(self, tag, attrs):
        assert tag != "marquee"
        assert "onload" not in dict(attrs)


def check_that_names_are_text(folder):
    for page in folder.rglob("*.html"):
        Markup().feed(page.read_text(encoding="utf-8"))
    for table in folder.rglob("*.csv"):
        with table.open(encoding="utf-8", newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(("=", "@"))], table


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """A folder in which the README was followed, with the other files that the manual names."""
    root, rows = tmp_path_factory.mktemp("manual"), []
    for number in range(30):
        pixels, drawn = draw_film(number, tuple(LESIONS)[number % 4 :][: number % 2 * 2])
        boxes = tuple(box._replace(name=ODD_CLASS) for box in drawn)
        case = Case(f"{ODD}{number}.png", SIZE, SIZE, Status.TB if boxes else Status.NORMAL, boxes)
        save(root / "films" / case.film, pixels, compress_level=1)
        for folder, kept in {"labels": boxes, "reader1": boxes, "reader2": boxes[:1]}.items():
            if kept and number != 1:
                write_xml(root / folder / f"{ODD}{number}.xml", Case(case.film, SIZE, SIZE, case.status, kept))
        rows.append((case.film, case.status, f"{ODD}{number}", 20 + number, ODD if number % 3 else "no", number))
    dicom(root / "dicom" / f"{ODD}.dcm", pixels)
    save(root / "new_films" / f"{ODD}.png", pixels)
    for table in ("films.csv", "cad.csv"):
        write_csv(root / table, ("film", "label", "patient", "age", "hiv", "score"), rows)
    write_csv(root / "reads.csv", ("film", "senior", ODD), [(film, label, "tb") for film, label, *_ in rows])
    (root / "classes.toml").write_text(f"classes = {json.dumps([ODD_CLASS])}")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for line in commands(ROOT / "README.md"):
            run(line)
        for name in ("model", "MODEL", "study/model"):
            shutil.copytree("work_dirs/study/model", name, dirs_exist_ok=True)
        for name in ("screened", "screened_a", "screened_b"):
            screening = tblesion.screen("model", "films", out=name)
        # So few steps rank films by chance, and `calibrate` writes no model if the lowest score is TB.
        ranked = sorted(screening.readings, key=lambda reading: reading.score)
        unseen = [reading.film for reading in ranked if not reading.seen]
        results = [(film, "tb" if rank >= len(unseen) / 2 else "normal") for rank, film in enumerate(unseen)]
        write_csv(root / "results.csv", ("film", "label"), results)
        tblesion.find_lungs("films", out="masks")
        tblesion.convert("labels", films="films", table="films.csv", out="truth.json")
    for name in ("results.json", "results_c.json"):
        write_json(root / name, [{"image_id": 2, "category_id": 1, "bbox": [10, 10, 50, 50], "score": 0.7}])
    return root


def test_the_readme_leads_to_a_report_and_a_screening(followed):
    assert "&lt;marquee&gt;" in (followed / "work_dirs/study/report.html").read_text(encoding="utf-8")
    assert f"./{ODD}.png,scored" in (followed / "work_dirs/screened/scores.csv").read_text(encoding="utf-8")
    check_that_names_are_text(followed)


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_their_order(followed, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(followed, tmp_path / "copy"))
    for line in commands(page):
        out = Path(re.search(r"--out (\S+)", line)[1])
        if line.startswith("tblesion run"):
            continue  # the README's has run
        if out.is_dir():
            shutil.rmtree(out)
        elif out.exists():
            out.unlink()
        run(line)
        assert out.is_file() or any(out.iterdir()), line
        check_that_names_are_text(out)
