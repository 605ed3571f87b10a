"""Tell the user where two commits differ in more, or less, than the code that is measured."""

import posixpath
from collections.abc import Sequence
from contextlib import closing

from wmo_core import Candidate, Candidates, Context, covers
from wmo_repo.command_files import CommandFiles
from wmo_repo.options import Options
from wmo_repo.project import command_benchmark
from wmo_repo.protection import Protection
from wmo_repo.repository import some


def cautions(
    protection: Protection, options: Options, new: Candidate, changed: Sequence[str]
) -> list[str]:
    """What may make a comparison mean less than it seems to. Each is one warning.

    Honest commits edit tests, benchmarks and files outside the targets, so these refuse nothing.
    """
    found = []
    every_file = {*protection.baseline.files, *new.files}
    for given, path in zip(options.protect, protection.asked, strict=True):
        if not any(covers([path], file) for file in every_file):
            found.append(f'"{given}" is in neither commit, so it protects nothing. Check the path.')

    unprotected = [path for path in changed if not covers(protection.asked, path)]
    measuring = _measuring(protection, options, unprotected)
    if measuring:
        found.append(
            f"the two commits differ in {some(measuring)}, which may do the measuring. Each runs "
            "its own copy, so the verdict may be about that and not about the code.\nTo refuse "
            "such a change, list it as protect under [benchmark.command] in wmo.toml."
        )

    others = [path for path in unprotected if path not in measuring]
    outside = [path for path in others if not covers(protection.targets, path)]
    if protection.targets and outside:
        found.append(
            f"the two commits also differ outside the targets, in {some(outside)}. "
            "The verdict is about all of their differences."
        )
    return found


def blind_spot(
    context: Context, options: Options, old: Candidate, new: Candidate, *, deterministic: bool
) -> str | None:
    """A warning, if the commits differ in code and the benchmark runs none of a commit's code."""
    code = Protection(old, options).measured_code()
    differing = [path for path in context.service(Candidates).changed(old, new) if path in code]
    if not differing:
        return None
    context.say("One run with the code broken on purpose, which should fail", passing=True)
    paths = list(dict.fromkeys([*differing, *code]))
    with closing(command_benchmark(context, **options.model_dump())) as benchmark:
        noticed = benchmark.wiring(old).benchmark_notices(paths, deterministic=deterministic)
    if noticed is not False:
        return None
    return (
        f"the benchmark scores the same with {some(differing)} and the commit's other code broken "
        "on purpose, so it cannot tell the commits apart. It may take them from your working "
        "tree by a whole path, or from an installed copy.\nMake the command "
        "use its checkout, as in PYTHONPATH=src python bench.py."
    )


def _measuring(protection: Protection, options: Options, changed: Sequence[str]) -> list[str]:
    """The changed files that a search would protect, with the benchmark's own programs first."""
    protected = {*protection.files, *protection.shadowing_modules(changed)}
    found = [p for p in changed if p in protected or posixpath.basename(p) == "conftest.py"]
    benchmark = CommandFiles(protection.baseline.files, [options.command], options.folder)
    programs = benchmark.programs | benchmark.indirect_programs
    return sorted(found, key=lambda path: (path not in programs, path))
