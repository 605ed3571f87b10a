"""Learn which reads show the records that a call names, and which writes return them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from wmo_world.calls import Call, is_name, leaves
from wmo_world.dependencies import Dependencies
from wmo_world.rules.rulebook import View
from wmo_world.rules.state import Reasoner
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import removes


def views_of(
    tool: str,
    calls: Sequence[Call],
    reads: Mapping[str, Sequence[Call]],
    dependencies: Dependencies,
) -> list[list[View]]:
    """The read of each record that the tool's arguments name, and then with each other read too."""
    main: dict[tuple[str, ...], View] = {}
    extra, own = [], []
    for view in _lookups(calls, reads):
        listing = isinstance(reads[view.tool][0].value, list)
        if view.tool == tool:
            own += [[view]] if view.parameters == view.arguments != () else []
        elif view.arguments and not listing and view.arguments not in main and len(main) < 3:
            main[view.arguments] = view
        elif len(reads[view.tool]) > 1:  # else it never changes, and explains nothing
            extra.append(view)
    if dependencies.effects[tool] == "write":
        return [[*main.values()], *([*main.values(), view] for view in extra[:3])]
    return [
        [],
        *own[:1],
        *([view] for view in main.values() if dependencies.effects[tool] == "read"),
    ]


def _lookups(calls: Sequence[Call], reads: Mapping[str, Sequence[Call]]) -> Iterator[View]:
    values: dict[str, set[str | int]] = defaultdict(set)
    for call in calls:
        for name, value in call.action.arguments.items():
            if isinstance(value, str) or (isinstance(value, int) and is_name(name, value)):
                values[name].add(value)
    for read, made in reads.items():
        [(parameters, _)] = Counter(tuple(sorted(c.action.arguments)) for c in made).most_common(1)
        if set(parameters) <= values.keys():
            yield View(tool=read, parameters=parameters, arguments=parameters)
        if len(parameters) == 1:
            keys = {value for call in made for _, value in leaves(call.action.arguments)}
            for name, held in values.items():
                if name != parameters[0] and 2 * len(held & keys) >= len(held):
                    yield View(tool=read, parameters=parameters, arguments=(name,))


def mirrors_of(
    reads: Sequence[Call], done: Mapping[str, Sequence[Call]], dependencies: Dependencies
) -> dict[str, dict[str, str]]:
    """The writes whose results have the fields of a read's, and the fields that hold its key."""
    records = [call.value for call in reads[:50]]
    if not all(isinstance(record, dict) for record in records):
        return {}
    key = {
        name: field
        for name in reads[0].action.arguments
        for field in records[0]
        if all(
            r.get(field) == c.action.arguments.get(name, ())
            for r, c in zip(records, reads, strict=False)
        )
    }
    always = set(records[0]).intersection(*records)
    ever = set().union(*records)

    def mirrors(result: object) -> bool:
        return (
            isinstance(result, dict)
            and always <= result.keys()
            and len(result.keys() - ever) <= len(always) / 4
        )

    writers = (t for t in done if dependencies.effects[t] == "write" and not removes(t))
    if not key or len(always) < 2 or len(key) < len(reads[0].action.arguments):
        return {}
    return {t: key for t in writers if all(mirrors(c.value) for c in done[t][:50])}


def check_mirrors(reasoner: Reasoner, episodes: Sequence[TraceCalls]) -> None:
    """Strike out each mirror that a later read belies."""
    for _, calls in episodes:
        for index, read in enumerate(calls):
            if read.is_reliable and (writers := reasoner.book.mirrors.get(read.tool)):
                last = reasoner.last_write(read, calls[:index])
                write = None if last is None else calls[last]
                if (
                    write
                    and reasoner.mirrored(read, write)
                    and not read.observation.matches(write.observation)
                ):
                    del writers[write.tool]
