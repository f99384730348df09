"""Which film a label file, a table's row or an `exclude` entry means."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from tblesion.films.find import film_stem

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
        return self._namesakes[tuple(_parts(film))] == 1 and self.find(stem) == [film]

    def _by_ending(self, name: str) -> list[str]:
        parts = _parts(name)
        for start in range(len(parts)):
            ending = tuple(parts[start:])
            if found := self._endings.get(ending):
                # Where labels mirror the films' folders, p2/a is not p1/a, even if p2 has lost its film.
                if start and parts[start - 1] in self._folders:
                    return [film for film in found if len(_parts(film)) == len(ending)]
                if len(found) > 1 and (same_kind := [film for film in found if _kind(film) == _kind(name) != ""]):
                    return same_kind
                return found
        return []

    @cached_property
    def _endings(self) -> dict[tuple[str, ...], list[str]]:
        endings = defaultdict(list)
        for film in self._films:
            parts = _parts(film)
            for start in range(len(parts)):
                endings[tuple(parts[start:])].append(film)
        return endings

    @cached_property
    def _namesakes(self) -> Counter[tuple[str, ...]]:
        return Counter(tuple(_parts(film)) for film in self._films)

    @cached_property
    def _folders(self) -> set[str]:
        return {ending[0] for ending in self._endings if len(ending) > 1}


def flat_stems(films: Iterable[str]) -> dict[str, str]:
    """A distinct stem for each film that `FilmNames` traces back. labelImg saves all of its files in one folder."""
    names = FilmNames(films := dict.fromkeys(films))
    stems = {}
    for film in films:
        choices = (film_stem(film).rpartition("/")[2], film_stem(film).replace("/", FOLDER_MARK))
        whole_name = film.replace("/", FOLDER_MARK)
        stems[film] = next((stem for stem in choices if names.is_only(stem, film)), whole_name)
    return stems


def _parts(name: str) -> list[str]:
    plain = unicodedata.normalize("NFC", film_stem(name.strip())).casefold().replace("\\", "/")
    return [part for part in plain.split("/") if part not in ("", ".")]


def _kind(name: str) -> str:
    return name[len(film_stem(name)) :].lower()
