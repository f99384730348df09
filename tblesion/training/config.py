"""Reading an MMEngine config."""

from collections.abc import Mapping
from pathlib import Path

from mmengine.config import Config

from tblesion.errors import InputError
from tblesion.progress import cores

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


def read_config(path: Path, options: Mapping[str, object] | None = None) -> Config:
    """`options` are as `--cfg-options`. `data_root` is relative to the file, or to the current folder if an option."""
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{path}: there is no such config. Give a .py file, such as the one that `prepare` writes.")
    try:
        config = Config.fromfile(path)
    except (SyntaxError, NameError) as error:
        raise InputError(f"{path}: the config does not run ({error}). Mend that line.") from error
    if config.get("data_root"):
        config.data_root = str(path.parent / config.data_root)
    config.merge_from_dict(dict(options or {}))
    if config.get("data_root"):
        config.data_root = str(Path(config.data_root).resolve())
    return config


def attach_data(config: Config) -> Config:
    """Point each data loader at `data_root`, with no more workers than there are spare cores."""
    if not config.get("data_root"):
        raise InputError(
            f"{config.filename}: it names no data. Use the config that `tblesion prepare` writes, "
            "or pass --cfg-options data_root=FOLDER."
        )
    for loader in filter(None, map(config.get, LOADERS)):
        loader.dataset.data_root = config.data_root
        loader.num_workers = min(loader.get("num_workers", 0), max(0, cores() - 2))
    return config
