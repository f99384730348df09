"""The model card, a README in the model folder."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

FIGURES = {
    "auc": "Film AUC",
    "ap30": "AP at IoU 0.3",
    "ap50": "AP at IoU 0.5",
    "ap30_class_blind": "AP at IoU 0.3, class-blind",
    "ap50_class_blind": "AP at IoU 0.5, class-blind",
}


def _names(names: Iterable[str]) -> str:
    return ", ".join(re.sub(r"([\\`*\[\]<>&|])", r"\\\1", name) for name in names)


def model_card(info: Mapping[str, Any], kind: str) -> str:
    threshold = "none" if info["threshold"] is None else f"a film is TB if its score is above {info['threshold']:.6g}"
    counts = [
        f"| {split} | {', '.join(f'{count} {status}' for status, count in statuses.items())} |"
        for split, statuses in info["films"].items()
    ]
    figures = [
        f"| {title} | {value:.3f} |"
        for key, title in FIGURES.items()
        if (value := info["validation"].get(key)) is not None
    ]
    blind_spot = f"- It was taught neither to find nor to pass over: {_names(info['ignored_names'])}."
    title, rule = "TB lesion detector", "highest lesion score"
    if kind == "classifier":
        title, rule = "Chest film classifier", "highest probability"
    members = [
        f"{member['backbone'].get('name', 'a plain ConvNet')} at {member['size']} px"
        for member in info["architecture"].get("members", ())
    ]
    of_maps = [
        f"- Probabilities and maps are the mean over: {_names(members)}.",
        "- Its boxes are cut from class activation maps. They show what swayed the score, and outline no lesion.",
    ]
    lines = [
        f"# {title}",
        "",
        f"Made by tblesion {info['versions']['tblesion']}. Use it with `tblesion screen THIS_FOLDER FILMS --out DIR`.",
        "It is a research tool and not a medical device.",
        "",
        f"- Classes: {_names(info['classes'])}.",
        f"- A film's score is its {rule} among: {_names(info['referral_classes'])}.",
        *(of_maps if members else []),
        f"- Threshold: {threshold}. {_names([info['threshold_method']])}",
        "",
        "| Split | Films |",
        "|---|---|",
        *counts,
        "",
        *(["| On the validation films, which also guided training | |", "|---|---|", *figures, ""] if figures else []),
        "## Limits",
        "",
        "- It knows only its classes. TB that shows in another way can get a low score.",
        *([blind_spot] if info["ignored_names"] else []),
        "- Scores shift between hospitals and populations. Set a threshold on local films with `tblesion calibrate`.",
        "- tblesion's own lung model was trained on masks under CC BY-NC-SA 4.0 (Stirenko et al. 2018).",
    ]
    return "\n".join(lines) + "\n"
