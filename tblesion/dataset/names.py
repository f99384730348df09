"""Which film a label file, a table's row or an `exclude` entry means."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from tblesion.films.find import film_stem

Parts = tuple[str, ...]

FOLDER_MARK = "__"  # stands for a slash, where films from several folders are laid out in one


class FilmNames:
    """Finds films by a name with or without its extension and folders, in any letter case, with either slash."""

    def __init__(self, films: Collection[str]) -> None:
        self._films = films
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for film in films:
            self._by_stem[film_stem(film)].append(film)

    def find(self, name: str) -> list[str]:
        """The films that fit best: none, one, or several if the name is ambiguous."""
        if name in self._by_stem:
            return self._by_stem[name]
        if name in self._films:
            return [name]
        return self._by_ending(name) or (self.find(name.replace(FOLDER_MARK, "/")) if FOLDER_MARK in name else [])

    def is_only(self, stem: str, film: str) -> bool:
        """Whether `stem` finds this film, and no other film would share a file of that name."""
        return len(self._whole_paths[_parts(film)]) == 1 and self.find(stem) == [film]

    def _by_ending(self, name: str) -> list[str]:
        parts = _parts(name)
        for start in range(len(parts)):
            if found := self._endings.get((parts[start:], "")):
                # Where labels mirror the films' folders, p2/a is not p1/a, even if p2 has lost its film.
                if start and parts[start - 1] in self._folders:
                    return self._whole_paths.get(parts[start:], [])
                return self._endings.get((parts[start:], _extension(name)), found)
        return []

    @cached_property
    def _endings(self) -> dict[tuple[Parts, str], list[str]]:
        """The films under each ending of their path, with their extension and without it."""
        endings = defaultdict(list)
        for film in self._films:
            parts = _parts(film)
            for extension in {"", _extension(film)}:
                for start in range(len(parts)):
                    endings[parts[start:], extension].append(film)
        return endings

    @cached_property
    def _whole_paths(self) -> dict[Parts, list[str]]:
        paths = defaultdict(list)
        for film in self._films:
            paths[_parts(film)].append(film)
        return paths

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for parts in self._whole_paths for folder in parts[:-1]}


def flat_stems(films: Iterable[str]) -> dict[str, str]:
    """A distinct stem for each film that `FilmNames` traces back. labelImg saves all of its files in one folder."""
    names = FilmNames(films := dict.fromkeys(films))
    stems = {}
    for film in films:
        choices = (film_stem(film).rpartition("/")[2], film_stem(film).replace("/", FOLDER_MARK))
        whole_name = film.replace("/", FOLDER_MARK)
        stems[film] = next((stem for stem in choices if names.is_only(stem, film)), whole_name)
    return stems


def _parts(name: str) -> Parts:
    plain = unicodedata.normalize("NFC", film_stem(name.strip())).casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", "."))


def _extension(name: str) -> str:
    return name[len(film_stem(name)) :].lower()
