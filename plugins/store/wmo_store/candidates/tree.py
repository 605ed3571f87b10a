"""The files of a commit, read only when they are asked for."""

import io
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from wmo_store.candidates.git import Commit, git, nul_separated

PLAIN, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
_SMALL_TREE = 1 << 20


class Entry(NamedTuple):
    """One line of `git ls-tree`. For a submodule, `blob` names its commit."""

    mode: str
    blob: str
    size: int


class Tree(Mapping[str, str]):
    """Regular files by path. Links and submodules are in `entries` alone."""

    def __init__(self, commit: Commit, texts: dict[str, str]) -> None:
        """`texts` holds what has been read, by blob. Trees share it, as they share most files."""
        self.commit = commit
        self._texts = texts

    @cached_property
    def entries(self) -> dict[str, Entry]:
        listing = git(self.commit.git_dir, "ls-tree", "-rlz", "--full-tree", self.commit.name)
        entries = {}
        for line in nul_separated(listing):
            details, _, path = line.partition("\t")
            mode, _, blob, size = details.split()
            entries[path] = Entry(mode, blob, int(size) if size.isdigit() else 0)
        return entries

    @cached_property
    def _files(self) -> dict[str, Entry]:
        return {path: e for path, e in self.entries.items() if e.mode not in (LINK, SUBMODULE)}

    @cached_property
    def _is_small(self) -> bool:
        return sum(entry.size for entry in self._files.values()) <= _SMALL_TREE

    def __getitem__(self, path: str) -> str:
        blob = self._files[path].blob
        if blob not in self._texts:
            # One process reads a small tree whole as fast as it reads one file.
            wanted = [entry.blob for entry in self._files.values()] if self._is_small else [blob]
            blobs = [name for name in wanted if name not in self._texts]
            self._texts.update(zip(blobs, _read_blobs(self.commit.git_dir, blobs), strict=True))
        return self._texts[blob]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"<the files of {self.commit.name}>"


def _read_blobs(git_dir: Path, blobs: Sequence[str]) -> list[str]:
    """For each blob, git prints the line `NAME blob SIZE`, the bytes, and a newline."""
    names = "".join(f"{blob}\n" for blob in blobs)
    output = io.BytesIO(git(git_dir, "cat-file", "--batch", stdin=names.encode()))
    texts = []
    for _ in blobs:
        size = int(output.readline().split()[2])
        texts.append(output.read(size).decode(errors="surrogateescape"))
        output.readline()
    return texts
