"""Bytes to text and back: the one place that opens users' files."""

import codecs
import gzip
import os
import tempfile
import zlib
from pathlib import Path

from rackwise.model.errors import InputError

MAX_CONFIG_BYTES = 64 * 2**20


def read_bytes(path: Path, *, limit: int = MAX_CONFIG_BYTES) -> bytes:
    """A file's content, unzipped if it is gzip. More than `limit` bytes is refused."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_large else (gzip.open(file) if zipped else file).read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: damaged gzip data ({error}); copy the file again") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}; check the path") from None
    if too_large or len(data) > limit:
        raise InputError(f"{path}: over the limit of {limit / 2**20:,.0f} MiB; use a smaller file")
    return data


def read_text(path: Path, *, limit: int = MAX_CONFIG_BYTES) -> str:
    """A file's text, from UTF-8 or marked UTF-16, with every line ending as a newline."""
    data = read_bytes(path, limit=limit)
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, keeping its mode, so that a crash leaves the old or the new."""
    data = content.encode() if isinstance(content, str) else content
    target = path.resolve()
    try:
        if path.exists() and not path.is_file() and not path.is_dir():
            path.write_bytes(data)  # a device or pipe, which must not be replaced
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".rackwise-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}; check the path") from None
