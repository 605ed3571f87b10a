"""`uv run` first installs the project, which in a new checkout would be part of the time."""

import re
from collections.abc import Mapping

from wmo_repo.command_files import CommandFiles
from wmo_repo.options import Options
from wmo_repo.protection import is_source

_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s;&|()"'])+"""
_TAKES_A_VALUE = (
    r"(?:-[pwfiCP]|--(?:python|with(?:-editable|-requirements)?|(?:no-|only-)?(?:extra|group)"
    r"|package|project|directory|env-file|(?:default-)?index|(?:extra-)?index-url|find-links"
    r"|cache-dir|config-file|config-setting|link-mode|resolution|exclude-newer|color))"
)
_NAMES_THE_PROGRAM = r"(?:-m|--module|-s|--script|--gui-script|--)(?!\S)"
_FLAG = rf"(?:{_TAKES_A_VALUE}[ \t]+{_WORD}|(?!{_NAMES_THE_PROGRAM})-{_WORD})"
_UV_RUN = re.compile(
    rf"(?:^|[;&|(])[ \t@]*((?:cd[ \t]+{_WORD}\s*&&\s*)?(?:\w+={_WORD}[ \t]+)*)"
    rf"(?:(?:time|exec)[ \t]+)?((?:[\w./-]*/)?uv[ \t]+run(?:[ \t]+{_FLAG})*)(?!\S)",
    re.MULTILINE,
)


def installing_commands(options: Options, files: Mapping[str, str]) -> list[str]:
    """Each `uv run` of the benchmark and its scripts, with its flags and a program that is idle."""
    used = CommandFiles(files, [options.command], options.folder)
    if "uv" not in used.words:
        return []
    scripts = [files[path] for path in sorted(used.programs) if not is_source(path)]
    found = _UV_RUN.findall("\n".join([options.command, *scripts]))
    return list(dict.fromkeys(f"{before}{run} true" for before, run in found))
