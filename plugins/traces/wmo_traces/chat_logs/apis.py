"""A reader for each API. They read alike, and differ in what they recognise."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from wmo_core import Context, Decoder, Json, Source, Trace
from wmo_traces.chat_logs.rows import ChatLog, rows_of, unwrapped


class OpenAIChat:
    def __init__(self, context: Context) -> None:
        self._log = ChatLog(context.service(Decoder))

    def recognises(self, source: Source) -> bool:
        for row in (row for record in source.head() for row in unwrapped(record)):
            with suppress(AttributeError, TypeError):
                request, response = self._log.halves(row)
                if any(self._is_typical(i, request, response) for i in self._log.items(row)):
                    return True
        return False

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            yield from self._log.traces(source, {})

    def _is_typical(self, item: Json, request: Json, response: Json) -> bool:
        return "role" in item


class Anthropic(OpenAIChat):
    def _is_typical(self, item: Json, request: Json, response: Json) -> bool:
        blocks = item["content"] if isinstance(item.get("content"), list) else []
        kinds = [block.get("type") for block in blocks if isinstance(block, dict)]
        return "system" in request or any(kind in ("tool_use", "tool_result") for kind in kinds)


class OpenAIResponses(OpenAIChat):
    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        """With `previous_response_id`, a row holds only what is new, so chains are found first."""
        links = [list(self._links(source)) for source in sources]
        previous = {id: before for found in links for _, id, before in found if id and before}
        continued = {before for found in links for _, _, before in found}
        for source, found in zip(sources, links, strict=True):
            chains = {
                number: _first_of(before or id, previous)
                for number, id, before in found
                if before or id in continued
            }
            yield from self._log.traces(source, chains)

    def _links(self, source: Source) -> Iterator[tuple[int, str, str]]:
        for number, (_, row) in enumerate(rows_of(source)):
            request, response = self._log.halves(row)
            fields = request | response
            id, before = fields.get("id"), request.get("previous_response_id")
            if (before := before or fields.get("previous_response_id")) or id:
                yield number, str(id or ""), str(before or "")

    def _is_typical(self, item: Json, request: Json, response: Json) -> bool:
        return "role" not in item or "input" in request or "output" in request | response


def _first_of(id: str, previous: dict[str, str]) -> str:
    seen = set()
    while id in previous and id not in seen:
        seen.add(id)
        id = previous[id]
    return id
