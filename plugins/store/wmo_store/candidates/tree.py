"""The files of a commit, read only when they are asked for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from wmo_store.candidates.git import Commit, git

PLAIN, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
_SMALL_TREE = 1 << 20


class Entry(NamedTuple):
    mode: str
    blob: str
    size: int


class Tree(Mapping[str, str]):
    """Regular files by path. Links and submodules are in `entries` alone."""

    def __init__(self, commit: Commit, texts: dict[str, str]) -> None:
        """`texts` holds what has been read, by blob. Trees share it, as they share most files."""
        self.commit, self._texts = commit, texts

    @cached_property
    def entries(self) -> dict[str, Entry]:
        listing = git(self.commit.git_dir, "ls-tree", "-rlz", "--full-tree", self.commit.name)
        entries = {}
        for line in os.fsdecode(listing).split("\0")[:-1]:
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
        if (blob := self._files[path].blob) not in self._texts:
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
    output = git(git_dir, "cat-file", "--batch", stdin="".join(f"{b}\n" for b in blobs).encode())
    texts, at = [], 0
    for _ in blobs:
        start = output.index(b"\n", at) + 1
        end = start + int(output[at:start].split()[2])
        texts.append(output[start:end].decode(errors="surrogateescape"))
        at = end + 1
    return texts
