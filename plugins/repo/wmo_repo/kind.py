"""What the search must be told of a repository: how to describe it, and compare two commits."""

from wmo_core import (
    Briefing,
    Candidate,
    Candidates,
    Challenger,
    Comparison,
    Context,
    Json,
    SearchOptions,
    Settings,
    Subject,
    SubjectKind,
    UsageError,
)
from wmo_repo.briefing import briefing
from wmo_repo.comparing import blind_spot, cautions
from wmo_repo.fingerprints import deciding_settings, stated_settings, tree_at
from wmo_repo.options import DECIDING, Options
from wmo_repo.project import completed
from wmo_repo.protection import Protection
from wmo_repo.repository import Repository


class RepoKind(SubjectKind):
    """A champion stays in its run, until the user takes it with `wmo runs apply`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._briefings: dict[str, Briefing] = {}  # for each parent, since a profile takes a run

    def briefing(self, subject: Subject, parent: Candidate, options: SearchOptions) -> Briefing:
        if subject.benchmark.rpartition("/")[2] != "command":
            return Briefing()
        if parent.id not in self._briefings:
            self._briefings[parent.id] = briefing(
                self._context, _measuring(subject, options), parent
            )
        return self._briefings[parent.id]

    def identity(self, subject: Subject) -> Json:
        return {name: subject.options.get(name) or None for name in ("command", "folder", "score")}

    def digest_at(self, subject: Subject, origin: str) -> str | None:
        return tree_at(self._context, subject, origin)

    def settings(self, settings: Settings) -> Json:
        return stated_settings(settings)

    def blind_spot(
        self, subject: Subject, challenger: Challenger, options: SearchOptions
    ) -> str | None:
        benchmark = _measuring(subject, options)
        old = self._context.service(Candidates).get(subject.baseline, subject.repository)
        return blind_spot(
            self._context, benchmark, old, challenger.candidate, deterministic=options.deterministic
        )

    def sides(self, comparison: Comparison) -> tuple[Subject, Challenger] | None:
        if comparison.model:
            return None
        given = {
            "command": comparison.benchmark or None,
            "gates": comparison.gate or None,
            "metric": comparison.metric,
            "score": comparison.score,
        }
        options = self._context.settings.options("benchmark", "command", Options, given)
        if not options.command:
            return None
        if comparison.finding:
            raise UsageError("--finding is for agents, and not for a command benchmark. Drop it.")
        if comparison.judge or comparison.tasks or comparison.env:
            self._context.log.warning("--judge, --tasks and --env do not apply to commits.")
        self._context.settings.refuse_unread("benchmark", "command", options, DECIDING)
        repository, store = Repository.around_here(), self._context.service(Candidates)
        root = repository.root
        old, new = store.get(comparison.a, root), store.get(comparison.b, root)
        options = completed(options, repository, old.files)
        protection = Protection(old, options)
        warnings = cautions(protection, options, new, list(store.changed(old, new)))
        subject = Subject(
            kind="repo",
            baseline=old.id,
            protected=protection.asked,
            repository=root,
            benchmark="command",
            options=options.model_dump(mode="json"),
            metric=options.metric,
            origins={comparison.a: comparison.a, comparison.b: comparison.b},
            settings=deciding_settings(self._context.settings, [k for k in given if given[k]]),
        )
        hypothesis = f"{comparison.b} in place of {comparison.a}"
        return subject, Challenger(new, hypothesis, cautions=warnings)


def _measuring(subject: Subject, options: SearchOptions) -> Options:
    where = options.model_dump(include={"backend", "timeout"}, exclude_none=True)
    return Options.model_validate(subject.options | where)
