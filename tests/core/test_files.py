"""Reading text as people save it, and writing files whole."""

import subprocess
from pathlib import Path

import pytest

from wmo_core import Context, UsageError, read_text, write_whole


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_text_reads_the_same_however_it_was_saved(encoding, ending):
    Path("a.txt").write_bytes(f"Zoë{ending}日本{ending}".encode(encoding))
    assert read_text(Path("a.txt")) == "Zoë\n日本\n"


@pytest.mark.parametrize("text", ["", "a", "a\0", "\0a", "a\0bc", "\0abc", "a\0\0\0"])
def test_a_stray_nul_does_not_make_text_utf16(text):
    Path("a.txt").write_bytes(text.encode())
    assert read_text(Path("a.txt")) == text


def test_an_unreadable_file_is_named_with_the_fix():
    with pytest.raises(UsageError, match=r"cannot read a\.txt: No such file"):
        read_text(Path("a.txt"))
    Path("a.txt").write_bytes(b"fine\ncaf\xe9\n")
    with pytest.raises(UsageError, match=r"a\.txt line 2 is not UTF-8"):
        read_text(Path("a.txt"))


def test_an_interrupted_write_leaves_the_old_file_and_no_other():
    Path("a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_whole(Path("a.txt")) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.txt": "old"}


def test_a_write_goes_through_a_link_and_makes_its_folders():
    Path("link").symlink_to("deep/down/a.txt")
    with write_whole(Path("link")) as file:
        file.write("new")
    assert Path("deep/down/a.txt").read_text() == "new"


def test_a_folder_is_not_written_over():
    with pytest.raises(UsageError, match="it is a folder"), write_whole(Path()):
        pass


def untracked():
    subprocess.run(["git", "init", "-q"], check=True)
    return subprocess.check_output(["git", "status", "--short"], text=True).split()[1::2]


def test_the_root_hides_from_git_but_never_hides_the_users_files():
    (Context(".wmo").folder("runs") / "a.txt").touch()
    assert untracked() == []
    Path("mine.py").touch()
    Context(".").folder("runs")
    assert untracked() == ["mine.py"]
