"""The `Repositories` service, for a plugin that searches commits with a benchmark of its own."""

from wmo_core import Context, Json, Subject, parse
from wmo_repo.options import Options
from wmo_repo.project import Project


class Heads:
    def __init__(self, context: Context) -> None:
        self._context = context

    def subject(self, options: Json) -> Subject:
        given = parse(Options, options, "the flags")
        project = Project.open(self._context, given, needs_target=False)
        if project.options.targets:
            project.announce(self._context, project.uncommitted(self._context))
        return project.subject()
