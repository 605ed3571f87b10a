import pytest

from wmo_core import apply_edit


def test_an_edit_replaces_the_one_match():
    assert apply_edit("a = 1\nb = 2\n", "b = 2", "b = 3", where="a.py") == "a = 1\nb = 3\n"


@pytest.mark.parametrize(
    ("old", "problem"), [("x", "never matches"), ("b", "more than once"), ("aa", "more than once")]
)
def test_an_edit_that_has_not_one_match_is_refused(old, problem):
    with pytest.raises(ValueError, match=f"the edit of '{old}' .*{problem} in a.py"):
        apply_edit("aaa b b", old, "", where="a.py")


def test_an_edit_takes_a_files_crlf_only_when_asked_and_every_line_has_it():
    assert apply_edit("a\r\nb\r\n", "a\nb", "c\nd", where="f", keep_crlf=True) == "c\r\nd\r\n"
    assert apply_edit("a\r\nb\n", "b", "c\nd", where="f", keep_crlf=True) == "a\r\nc\nd\n"
    assert apply_edit("a\r\nb\r\n", "b", "c\nd", where="f") == "a\r\nc\nd\r\n"
