"""Class lists: which typed names mean which class."""

import difflib
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from tblesion.errors import InputError
from tblesion.labels.text import MAX_FILM_FILE_BYTES, read_text

MAX_CLASSES = 1000


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same for names that differ in letter case, width, invisible marks, or spaces against underscores."""
    return re.sub(r"[ _]+", " ", tidy(unicodedata.normalize("NFKC", name)).casefold()).strip()


def tidy(name: str) -> str:
    """With single spaces, and without the characters that nobody can see."""
    visible = (char for char in name if char.isspace() or unicodedata.category(char) not in ("Cc", "Cf"))
    return " ".join("".join(visible).split())


@dataclass(frozen=True)
class ClassMap:
    """`meanings` gives the class for the key of each known name, and None for an ignored name."""

    classes: tuple[str, ...]
    meanings: Mapping[str, str | None]

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        """One class for each name, in the order given, and spelt as it first comes."""
        meanings: dict[str, str] = {}
        for name in names:
            meanings.setdefault(name_key(name), tidy(name))
        if len(meanings) > MAX_CLASSES:
            raise InputError(f"There are {len(meanings):,} class names, and the limit is {MAX_CLASSES:,}.")
        return cls(tuple(meanings.values()), meanings)

    @classmethod
    def found(cls, counts: Counter[str], first: Iterable[str] = ()) -> Self:
        """The classes `first`, then the other counted names by the alphabet, each in its commonest spelling."""
        return cls.of([*first, *sorted(counts, key=lambda name: (name_key(name), -counts[name], name))])

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self.meanings

    def __getitem__(self, name: str) -> str | None:
        """The class that a typed name means, or None if its boxes are ignored."""
        return self.meanings[name_key(name)]

    def nearest(self, name: str) -> str:
        key = difflib.get_close_matches(name_key(name)[:100], self.meanings, n=1, cutoff=0)[0]
        return next((known for known in self.classes if name_key(known) == key), key)


def read_classes(path: Path) -> ClassMap:
    """Read a TOML class list, or labelImg's list with a name on each line."""
    text = read_text(path, MAX_FILM_FILE_BYTES)
    if path.suffix.lower() == ".toml" or "[classes]" in text:
        classes = _from_toml(path, text)
    else:
        classes = ClassMap.of(line for line in text.splitlines() if name_key(line) and not line.startswith("#"))
    if not classes.classes:
        raise InputError(f"{path}: names no class. List at least one.")
    return classes


def _from_toml(path: Path, text: str) -> ClassMap:
    try:
        content = {key.lower(): value for key, value in tomllib.loads(text).items()}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}. Names need straight quotes.") from None
    listed = content.get("classes", {})
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        listed = {name: [] for name in listed}
    if not isinstance(listed, dict):
        raise InputError(f'{path}: write the classes under [classes], each as in nodule = ["other name"].')
    faults = [
        f"{path}: '{key}' is unknown. Use `ignore` and [classes]." for key in content.keys() - {"classes", "ignore"}
    ]
    if any(name_key(name) == "ignore" for name in listed):
        faults.append(f"{path}: `ignore` stands under [classes], which makes it a class. Move it above that line.")

    classes = ClassMap.of(listed)
    meanings = dict(classes.meanings)
    for meaning, names in [
        *((classes[name], names) for name, names in listed.items()),
        (None, content.get("ignore", [])),
    ]:
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            faults.append(f'{path}: {meaning or "ignore"} must be a list of names, as in ["one", "another"].')
            continue
        for name in names:
            if (earlier := meanings.setdefault(name_key(name), meaning)) != meaning:
                faults.append(f"{path}: '{name}' is under both {earlier} and {meaning or 'ignore'}. Keep one.")
    if "" in meanings:
        faults.append(f"{path}: holds an empty name. Remove it.")
    if faults:
        raise InputError(*faults)
    return ClassMap(classes.classes, meanings)
