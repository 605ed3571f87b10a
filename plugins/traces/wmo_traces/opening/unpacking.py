"""The bytes of a file, whether it is plain or compressed, within a limit."""

import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wmo_core import UsageError

# Inspect compresses its archives with Zstandard, which zipfile learned in 3.14.
if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

__all__ = ["DAMAGE", "Allowance", "Guarded", "decompressor", "zipfile"]

# The last two are how zipfile refuses an encrypted member, or an unknown method.
DAMAGE = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile),
    *(RuntimeError, ValueError),
)
_ALWAYS_ALLOWED = 256 << 20


def decompressor(magic: bytes) -> Callable[[Any], Any] | None:
    if magic.startswith(b"\x1f\x8b"):
        return gzip.open
    return zstd.open if magic.startswith(b"\x28\xb5\x2f\xfd") else None


@dataclass
class Allowance:
    """How much one file on disk may unpack to, with all the archives inside it."""

    name: str
    size: int
    ratio: int
    used: int = 0

    def take(self, amount: int) -> None:
        self.used += amount
        if self.used > max(_ALWAYS_ALLOWED, self.size * self.ratio):
            raise UsageError(
                f"{self.name} unpacks to over {self.ratio} times its size. Unpack it yourself, "
                "or raise max_unpack_ratio under [service.ingest] in wmo.toml."
            )


class Guarded(io.RawIOBase):
    """A stream that tells how far it has come, and that ends where its bytes are damaged."""

    def __init__(
        self, stream: Any, reached: Callable[[int], None], damaged: Callable[[Exception], None]
    ) -> None:
        self._stream, self._reached, self._damaged = stream, reached, damaged
        self._position, self._ended = 0, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self._ended else self._stream.read1(len(buffer))
        except DAMAGE as error:
            data, self._ended = b"", True
            self._damaged(error)
        buffer[: len(data)] = data
        self._position += len(data)
        self._reached(self._position)
        return len(data)
