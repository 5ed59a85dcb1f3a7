import gzip
import os
import tempfile
from pathlib import Path

import pytest

from rackwise.formats.text import read_bytes, read_text, write_atomically
from rackwise.model.errors import InputError

TEXT = "é=1\nb=2\n"
SAVED = {
    "marked": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "zipped in parts": gzip.compress(TEXT[:4].encode()) + gzip.compress(TEXT[4:].encode()),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=list(SAVED))
def test_any_way_of_saving_reads_the_same(tmp_path, data):
    (tmp_path / "f").write_bytes(data)
    assert read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize(
    ("data", "limit", "words"),
    [
        (b"x" * (2**20 + 1), 2**20, "limit of 1 MiB"),
        (gzip.compress(bytes(2**21)), 2**20, "limit of 1 MiB"),
        (gzip.compress(bytes(2**22)) * 2000, 2**40, "200 times its size"),
        (gzip.compress(TEXT.encode())[:-5], 2**20, "damaged gzip"),
    ],
    ids=["large", "large when unzipped", "a bomb under a high limit", "cut short"],
)
def test_refusals(tmp_path, data, limit, words):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match=words):
        read_bytes(tmp_path / "f", limit=limit)


def test_an_endless_file_and_a_missing_one_are_refused(tmp_path):
    with pytest.raises(InputError, match="over the limit"):
        read_bytes(Path("/dev/zero"), limit=2**20)
    with pytest.raises(InputError, match="check the path"):
        read_bytes(tmp_path / "gone")


def test_writing_keeps_the_mode_and_follows_a_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink()


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "f").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="no space is left"):
        write_atomically(tmp_path / "f", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_missing_folders_are_made(tmp_path):
    write_atomically(tmp_path / "a" / "b" / "f", "new")
    assert read_text(tmp_path / "a" / "b" / "f") == "new"


@pytest.mark.parametrize(
    ("name", "words"),
    [("folder", "it is a folder"), ("file/f", "is a file, not a folder"),
     ("file/a/f", "is a file, not a folder"), ("a\0", "no file can have"), ("x" * 300, "too long")],
    ids=lambda text: repr(text[:12]),
)  # fmt: skip
def test_something_in_the_way_is_named(tmp_path, name, words):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").write_text("old")
    with pytest.raises(InputError, match=f"cannot write it: .*{words}"):
        write_atomically(tmp_path / name, "new")
    with pytest.raises(InputError, match=f"cannot read it: .*{words}"):
        read_bytes(tmp_path / name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]


@pytest.fixture
def ordinary_users_folder():
    """Permissions do not bind root, so root becomes nobody for the test."""
    user, _, saved = os.getresuid()
    os.setresuid(user or 65534, user or 65534, saved)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            yield Path(folder)
    finally:
        os.setresuid(user, user, saved)


@pytest.mark.parametrize("name", ["read-only", "closed/f", "closed/a/f"])
def test_no_permission_is_named(ordinary_users_folder, name):
    (ordinary_users_folder / "closed").mkdir(0o555)
    (ordinary_users_folder / "read-only").touch(0o444)
    with pytest.raises(InputError, match="cannot write it: permission denied"):
        write_atomically(ordinary_users_folder / name, "new")
