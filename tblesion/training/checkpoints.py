"""Reading checkpoints without running code from them."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from tblesion.errors import InputError


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint, or a bare file of weights, with the weights under `state_dict`."""
    try:
        content = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        checkpoint: dict[str, Any] = content if "state_dict" in content else {"state_dict": content}
        checkpoint.get("meta", {}).pop("config", None)  # MMEngine would run it on resuming
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # a damaged file raises errors of every type
        raise InputError(
            f"{path}: it is damaged, or holds more than weights and plain values, and loading that could run code. "
            "If you trust it, save its state_dict as a .safetensors file and use that."
        ) from error
    return checkpoint


def last_checkpoint(work_dir: Path) -> Path | None:
    """Checkpoints are written whole or not at all, so the highest step is the last good one."""
    return max(work_dir.glob("iter_*.pth"), key=lambda path: int(path.stem.removeprefix("iter_")), default=None)


def final_checkpoint(work_dir: Path) -> Path:
    """The best checkpoint where the config keeps one, and otherwise the last."""
    best = max(work_dir.glob("best_*.pth"), key=lambda path: path.stat().st_mtime, default=None)
    if found := best or last_checkpoint(work_dir):
        return found
    raise InputError(f"{work_dir}: it holds no checkpoint. Give the --work-dir of a run of tools/train.py.")
