"""The stages that every model has: its training, and its model folder."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from mmengine.config import Config

from tblesion import ranks
from tblesion.files import sha256
from tblesion.progress import log
from tblesion.screening.folder import INFO, ModelFolder, new_model_folder
from tblesion.study.stages import Stage
from tblesion.training.checkpoints import final_checkpoint
from tblesion.training.runner import train


def given_weights(config: Config) -> list[str]:
    """The checksums of the files that training starts from, as part of a stage's inputs."""
    names = config.model.backbone.get("pretrained"), config.get("load_from")
    return [sha256(Path(name)) for name in names if name and Path(name).is_file()]


def train_stage(stage: Stage, config: Config, title: str, **result: Any) -> None:
    """Train a ready config, or go on with it, and keep only the final checkpoint."""
    if stage.done:
        log.info("%s: done already.", title)
        return
    stage.begin()
    log.info("%s: %d steps.", title, config.train_cfg.max_iters)
    config = deepcopy(config)
    config.update(work_dir=str(stage.folder), resume=True)
    train(config, title)
    stage.finish(result)
    ranks.on_first(_keep_final, stage.folder)


def _keep_final(folder: Path) -> None:
    for checkpoint in set(folder.glob("iter_*.pth")) - {final_checkpoint(folder)}:
        checkpoint.unlink()


def model_stage(stage: Stage, write: Callable[[Path], dict[str, Any] | None]) -> ModelFolder:
    """`write` fills a folder, which becomes the stage's once it is whole, and may return the stage's result."""

    def write_whole() -> dict[str, Any]:
        if (stage.folder / INFO).is_file():
            _keep_earlier(stage.folder)
        stage.begin()
        with new_model_folder(stage.folder) as partial:
            result = write(partial)
        stage.finish(result or {})
        return stage.result

    if not stage.done:
        stage.result = ranks.on_first(write_whole)
    return ModelFolder.open(stage.folder)


def _keep_earlier(model: Path) -> None:
    """A model may have given results already, so it is moved and never overwritten."""
    shelf = model.with_name("earlier_models")
    shelf.mkdir(exist_ok=True)
    place = shelf / str(1 + max((int(path.name) for path in shelf.iterdir() if path.name.isdecimal()), default=0))
    model.rename(place)
    log.info("The earlier model is now %s", place)
