"""Bytes to text and back: the one place that opens users' files."""

import codecs
import gzip
import io
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from rackwise.model.errors import InputError

MAX_CONFIG_BYTES = 64 * 2**20
MAX_GZIP_RATIO = 200  # traces shrink 5 to 30 times; only applies past MAX_CONFIG_BYTES
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_bytes(path: Path, *, limit: int = MAX_CONFIG_BYTES) -> bytes:
    """A file's content, unzipped if it is gzip. More than `limit` bytes is refused."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise _too_large(path, limit)
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}; check the path") from None
    if len(data) <= limit and data.startswith(b"\x1f\x8b"):
        data = _unzip(data, path, limit)
    if len(data) > limit:
        raise _too_large(path, limit)
    return data


def _too_large(path: Path, limit: int) -> InputError:
    return InputError(f"{path}: over the limit of {limit / 2**20:,.0f} MiB; use a smaller file")


def _unzip(zipped: bytes, path: Path, limit: int) -> bytes:
    """Stop as soon as the data read so far has grown implausibly, however large the limit."""
    source, parts, size = io.BytesIO(zipped), [], 0
    try:
        with gzip.open(source) as file:
            while size <= limit and (part := file.read(2**22)):
                parts.append(part)
                size += len(part)
                if size > max(MAX_CONFIG_BYTES, source.tell() * MAX_GZIP_RATIO):
                    raise InputError(
                        f"{path}: unzips to over {MAX_GZIP_RATIO} times its size, which is the "
                        "limit; if it is real data, unzip it first"
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: damaged gzip data ({error}); copy the file again") from None
    return b"".join(parts)


def read_text(path: Path, *, limit: int = MAX_CONFIG_BYTES) -> str:
    """A file's text, from UTF-8 or marked UTF-16, with every line ending as a newline."""
    return decode(read_bytes(path, limit=limit))


def decode(data: bytes) -> str:
    text = data.decode("utf-16" if data.startswith(UTF16_MARKS) else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, keeping its mode and owner. A crash leaves the old or the new."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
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
                old = target.stat()
                with suppress(PermissionError):  # only root may give a file away
                    os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(old.st_mode)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}; check the path") from None
