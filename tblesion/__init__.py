"""Train and evaluate tuberculosis lesion detectors for chest X-rays.

Each command is a function here. They load on first use, so that work without a model never imports torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from tblesion.errors import InputError as InputError

if TYPE_CHECKING:
    from tblesion.annotation.audit import audit as audit
    from tblesion.annotation.convert import convert as convert
    from tblesion.annotation.mistakes import find_mistakes as find_mistakes
    from tblesion.annotation.readers import compare_readers as compare_readers
    from tblesion.annotation.settle import settle as settle
    from tblesion.annotation.suggest import suggest as suggest
    from tblesion.annotation.to_png import to_png as to_png
    from tblesion.evaluation.agree import agree as agree
    from tblesion.evaluation.calibrate import calibrate as calibrate
    from tblesion.evaluation.compare import compare as compare
    from tblesion.evaluation.evaluate import evaluate as evaluate
    from tblesion.screening.export import export as export
    from tblesion.screening.heat import heat_maps as heat_maps
    from tblesion.screening.lungs import find_lungs as find_lungs
    from tblesion.screening.screen import screen as screen
    from tblesion.study.ablation import ablate as ablate
    from tblesion.study.cross_validation import cross_validate as cross_validate
    from tblesion.study.demo import demo as demo
    from tblesion.study.file import init as init
    from tblesion.study.matrix import matrix as matrix
    from tblesion.study.prepare import prepare as prepare
    from tblesion.study.run import run as run

# With this, torch on Linux keeps large tensors in huge pages, and a training step spends no time on page faults.
# It is read once, when torch first allocates, so it must be set before any module here imports torch.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

_MODULES = {
    "ablate": "study.ablation",
    "agree": "evaluation.agree",
    "audit": "annotation.audit",
    "calibrate": "evaluation.calibrate",
    "compare": "evaluation.compare",
    "compare_readers": "annotation.readers",
    "convert": "annotation.convert",
    "cross_validate": "study.cross_validation",
    "demo": "study.demo",
    "evaluate": "evaluation.evaluate",
    "export": "screening.export",
    "find_lungs": "screening.lungs",
    "find_mistakes": "annotation.mistakes",
    "heat_maps": "screening.heat",
    "init": "study.file",
    "matrix": "study.matrix",
    "prepare": "study.prepare",
    "run": "study.run",
    "screen": "screening.screen",
    "settle": "annotation.settle",
    "suggest": "annotation.suggest",
    "to_png": "annotation.to_png",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'tblesion' has no attribute {name!r}")
    return getattr(import_module(f"tblesion.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", *_MODULES]
