"""Find the plugin that knows a subject's kind."""

from wmo_core import Context, Subject, SubjectKind, UsageError


class PlainFiles(SubjectKind):
    """A kind that no plugin knows: any files will do, and a champion stays in its run."""


def kind_of(context: Context, subject: Subject) -> SubjectKind:
    if context.registry.has("subject", subject.kind):
        return context.create(SubjectKind, subject.kind)
    if subject.save_as:
        raise UsageError(
            f'no plugin knows the kind of subject "{subject.kind}", so a champion could not be '
            f"saved as {subject.save_as}. Install its plugin.{context.registry.unloaded()}"
        )
    return PlainFiles()
