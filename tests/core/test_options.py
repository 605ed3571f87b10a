"""Options from `wmo.toml`, the environment and flags."""

from pathlib import Path

import pytest

from repositories import committed
from wmo_core import Context, Judge, UsageError


@pytest.fixture
def options(install):
    install(
        "one",
        """
        from pydantic import BaseModel, Field

        class Tone:
            class Options(BaseModel):
                max_words: int = Field(default=5, ge=1)
                banned: list[str] = []
                rubric: str = ""

            def __init__(self, context):
                self.options = context.options

            def judge(self, task, episode):
                return 1

        @hookimpl
        def wmo_judges():
            return [Component("my-tone", "acme_one:Tone")]
        """,
    )
    return lambda **flags: Context().create(Judge, "my-tone", **flags).options


def test_a_flag_beats_the_environment_which_beats_the_file(options, monkeypatch):
    assert options().max_words == 5
    Path("wmo.toml").write_text("[judge.my-tone]\nmax_words = 6")
    assert options().max_words == 6
    monkeypatch.setenv("WMO_JUDGE_MY_TONE_MAX_WORDS", "7")
    assert options(max_words=None).max_words == 7
    assert options(max_words=8).max_words == 8


def test_a_variable_is_json_only_where_the_option_is_not_text(options, monkeypatch):
    monkeypatch.setenv("WMO_JUDGE_MY_TONE_BANNED", '["sorry"]')
    monkeypatch.setenv("WMO_JUDGE_MY_TONE_RUBRIC", '["sorry"]')
    assert (options().banned, options().rubric) == (["sorry"], '["sorry"]')


def test_a_bad_variable_is_named(options, monkeypatch):
    monkeypatch.setenv("WMO_JUDGE_MY_TONE_MAX_WORDS", "many")
    with pytest.raises(UsageError, match="WMO_JUDGE_MY_TONE_MAX_WORDS: max_words is 'many'"):
        options()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_the_file_may_be_saved_as_windows_saves_it(options, encoding):
    Path("wmo.toml").write_bytes('[judge.my-tone]\r\nrubric = "Zoë"\r\n'.encode(encoding))
    assert options().rubric == "Zoë"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[judge.my-tone]\nmax_word = 6", 'unknown option "max_word". Did you mean "max_words"?'),
        ("[judge.my-tone]\nmax_words = 0", "max_words is 0: Input should be greater"),
        ("[judges.my-tone]", 'unknown table "judges". Did you mean "judge"?'),
        ("[judge]\nmax_words = 6", "belongs in a table such as [judge.NAME]"),
        ("judge = 3", "judge must be a table"),
        ("[plugins]\ndisable = []", 'Did you mean "disabled"?'),
        ('[plugins]\ndisabled = "one"', "write disabled as a list"),
        ("[judge", "wmo.toml is not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_explained(options, text, message):
    Path("wmo.toml").write_text(text)
    with pytest.raises(UsageError) as caught:
        options()
    assert message in str(caught.value)


def test_a_table_for_a_misspelt_component_warns(options, wmo):
    Path("wmo.toml").write_text("[judge.my-tnoe]\nmax_words = 6")
    assert 'unknown judge "my-tnoe". Did you mean "my-tone"?' in wmo("--plugins").err


def test_settings_further_up_in_the_repository_are_named_as_unread(wmo, monkeypatch):
    committed({"wmo.toml": "", "inner/file": "", "own/wmo.toml": ""})
    assert wmo("runs", "list").err == ""
    monkeypatch.chdir("inner")
    assert "wmo.toml is not read from here" in wmo("runs", "list").err
    monkeypatch.chdir("../own")
    assert wmo("runs", "list").err == ""
