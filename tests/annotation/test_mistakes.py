import csv

from tests.labels.made import NODULE, films, screened, xml

FAR = (100, 100, 140, 140)
FILMS = {  # what was drawn, and what the model found
    "right": ([NODULE], [(0.9, *NODULE), (0.3, "cavity", *FAR)]),
    "cluster": ([("nodule", *FAR)], [(0.9, "nodule", 100, 100, 110, 110)]),
    "ignored": ([("nodule", *FAR, True), (*NODULE, True)], [(0.99, "cavity", *FAR)]),
    "forgotten": ([], [(0.96, "cavity", *FAR), (0.7, "nodule", *FAR)]),
    "misplaced": ([NODULE], []),
    "faint": ([NODULE], [(0.3, *NODULE)]),
    "misnamed": ([NODULE], [(0.8, "cavity", *NODULE[1:]), (0.12, *NODULE)]),
    "unlabelled": (None, [(0.99, *NODULE)]),
    "unread": ([NODULE], None),
}


def test_planted_mistakes_are_ranked_and_nothing_else_is(tmp_path, command):
    found = {f"{film}.png": boxes for film, (_, boxes) in FILMS.items()}
    screened(tmp_path / "screened", films(tmp_path / "films", *found), found)
    for film, (drawn, _) in FILMS.items():
        if drawn is not None:
            xml(tmp_path / "labels" / f"{film}.xml", *drawn, verified=True)
    command("find-mistakes", tmp_path / "screened", "--labels", tmp_path / "labels", "--out", tmp_path / "out")
    rows = csv.DictReader((tmp_path / "out" / "mistakes.csv").read_text(encoding="utf-8").splitlines())
    assert [(row["film"], row["kind"], float(row["doubt"])) for row in rows] == [
        ("misplaced.png", "not_found", 1),
        ("forgotten.png", "not_drawn", 0.95),
        ("faint.png", "not_found", 0.75),
        ("misnamed.png", "other_class", 0.65),
    ]
    assert (tmp_path / "out" / "report.html").read_text(encoding="utf-8").count("data:image/jpeg") == 4
