import errno
import os
import stat

import pytest

from formulabench import FormulaBenchError
from formulabench.files import write_file


def test_text_is_utf8_and_replaces_the_old_file(tmp_path):
    path = write_file(tmp_path / "a.txt", b"old")
    write_file(str(path), "R²\n")
    assert path.read_bytes() == "R²\n".encode()
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path = write_file(tmp_path / "a.txt", "old")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FormulaBenchError, match=r"a\.txt: No space left"):
        write_file(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_unwritable_paths_are_named(tmp_path):
    write_file(tmp_path / "file", "")
    for path, cause in {"absent/a.txt": "folder does not exist", ".": "not a file", "file/a.txt": "Cannot"}.items():
        with pytest.raises(FormulaBenchError, match=cause):
            write_file(tmp_path / path, "text")
    with pytest.raises(FormulaBenchError, match="not NoneType"):
        write_file(None, "text")


@pytest.mark.skipif(os.name == "nt", reason="links and modes are POSIX's")
def test_a_link_and_a_private_mode_survive(tmp_path):
    real, link = write_file(tmp_path / "real", "old"), tmp_path / "link"
    real.chmod(0o600)
    link.symlink_to(real)
    write_file(link, "new")
    assert link.is_symlink() and real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
