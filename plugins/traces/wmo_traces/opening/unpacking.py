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

__all__ = ["UNPACK_ERRORS", "TolerantStream", "UnpackLimit", "decompressor", "zipfile"]

# The last two are how zipfile refuses an encrypted member, or an unknown method.
UNPACK_ERRORS = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile),
    *(RuntimeError, ValueError),
)
_ALWAYS_ALLOWED = 256 << 20


def decompressor(first_bytes: bytes) -> Callable[[Any], Any] | None:
    """The function that opens a compressed stream which begins so, or None for a plain one."""
    if first_bytes.startswith(b"\x1f\x8b"):
        return gzip.open
    if first_bytes.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.open
    return None


@dataclass
class UnpackLimit:
    """How much one file on disk may unpack to, with all the archives inside it."""

    name: str
    size: int
    ratio: int
    used: int = 0

    def check(self, amount: int) -> None:
        """Raise if so many more bytes would pass the limit."""
        if self.used + amount > max(_ALWAYS_ALLOWED, self.size * self.ratio):
            raise UsageError(
                f"{self.name} unpacks to over {self.ratio} times its size. Unpack it yourself, "
                "or raise max_unpack_ratio under [service.ingest] in wmo.toml."
            )

    def use(self, amount: int) -> None:
        self.check(amount)
        self.used += amount


class TolerantStream(io.RawIOBase):
    """A stream that ends where its bytes are damaged, and that tells how far it has come."""

    def __init__(
        self,
        stream: Any,
        on_position: Callable[[int], None],
        on_damage: Callable[[Exception], None],
    ) -> None:
        self._stream = stream
        self._on_position = on_position
        self._on_damage = on_damage
        self._position = 0
        self._is_damaged = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        self._on_position(self._position)
        return len(data)

    def _read(self, size: int) -> Any:
        if self._is_damaged:
            return b""
        try:
            return self._stream.read1(size)
        except UNPACK_ERRORS as error:
            self._is_damaged = True
            self._on_damage(error)
            return b""
