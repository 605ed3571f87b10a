"""Find the agents in a tree of spans, and count once what two instrumentations recorded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from wmo_core import Decoder
from wmo_traces.spans.span import Kind, Span
from wmo_traces.spans.tree.calls import absorb, same_execution
from wmo_traces.spans.tree.parts import Branch, Execution, View, execution_of, view_of

Guard = Callable[[Span], AbstractContextManager[None]]
Part = TypeVar("Part")


class Tree:
    """One trace. A span whose parent is missing is a root."""

    def __init__(self, spans: Sequence[Span], decode: Decoder, guard: Guard) -> None:
        self._decode, self._guard = decode, guard
        self._by_id = {span.id: span for span in spans if span.id}
        timed = all(span.start for span in spans if span.kind in ("model", "tool"))
        self._spans = sorted(spans, key=lambda s: (s.start, s.end)) if timed else list(spans)
        if not timed:  # the order of the rows is all that is known
            for number, span in enumerate(self._spans):
                span.start = span.end = number
        if any(span.kind == "aside" for span in spans):
            self._spans = [
                span
                for span in self._spans
                if all(each.kind != "aside" for each in (span, *self._above(span)))
            ]

    def branches(self) -> list[Branch]:
        """The main agent's, then each subagent's."""
        views = self._views()
        self._find_untyped_tools(views)
        executions = self._executions()
        branches = {"": Branch()}

        def branch_of(span: Span) -> Branch:
            under = self._tool_above(span)
            if (key := under.id if under else "") not in branches:
                branches[key] = Branch(under)
            return branches[key]

        for execution in executions:
            branch_of(execution.span).executions.append(execution)
        for view in views:
            branch_of(view.span).views.append(view)
        for span in self._spans:
            outermost = span.kind == "agent" or (not span.kind and span.parent not in self._by_id)
            if outermost and (span.input is not None or span.output is not None or span.events):
                branch_of(span).wrappers.append(span)
        return list(branches.values())

    def _above(self, span: Span) -> Iterator[Span]:
        seen = {span.id}  # a broken log may make a span its own ancestor
        while (parent := self._by_id.get(span.parent)) and parent.id not in seen:
            seen.add(parent.id)
            yield (span := parent)

    def _tool_above(self, span: Span) -> Span | None:
        if span.parent not in self._by_id:
            return None
        return next((above for above in self._above(span) if above.kind == "tool"), None)

    def _decoded(self, kind: Kind, read: Callable[[Span, Decoder], Part]) -> dict[int, Part]:
        """The spans of a kind, by identity. One that is broken costs no other."""
        parts = {}
        for span in self._spans:
            try:
                if span.kind == kind:
                    parts[id(span)] = read(span, self._decode)
            except Exception:
                with self._guard(span):
                    raise
        return parts

    def _views(self) -> list[View]:
        """Of nested model spans the innermost stands: it is nearest to what the model saw."""
        decoded = self._decoded("model", view_of)
        views = {key: view for key, view in decoded.items() if view.history or view.reply}
        tools = (span for span in self._spans if span.kind == "tool")
        around_tools = {id(above) for span in tools for above in self._above(span)}
        for view in views.values():
            if id(view.span) not in around_tools:
                view.by = max(view.by, view.span.end)  # some tracers only guess when it began
            for above in self._above(view.span):
                if above.kind == "tool":
                    break
                if outer := views.get(id(above)):
                    above.kind, view.span.tools = "agent", view.span.tools or above.tools
                    view.history = view.history or outer.history
                    if not view.reply and id(above) not in around_tools:
                        view.reply = outer.reply
        return [view for view in views.values() if view.span.kind == "model"]

    def _find_untyped_tools(self, views: list[View]) -> None:
        """A plain span is a tool's if it has the name of one that a model called."""
        plain = [
            s for s in self._spans if s.kind in ("", "work") and (s.output, s.error) != (None, None)
        ]
        if not plain:
            return
        said = (message for view in views for message in view.history + view.reply)
        names = {call.name for message in said for call in message.tool_calls}
        typed = {span.name for span in self._spans if span.kind == "tool"}
        found = [span for span in plain if span.name in names - typed]
        if not (names or typed):
            parents = {span.parent for span in self._spans if span.parent}
            found = [s for s in plain if s.kind == "work" and s.id not in parents]
        # A graph's node may be named after the tool that it runs, or that its own model calls.
        named = [(span, span.name) for span in found]
        named += [(v.span, call.name) for v in views for m in v.reply for call in m.tool_calls]
        nodes = {id(a) for span, name in named for a in self._above(span) if a.name == name}
        for span in found:
            if id(span) not in nodes:
                span.kind = "tool"

    def _executions(self) -> list[Execution]:
        """Of nested spans of one call the outermost stands: it is nearest to the agent."""
        found = self._decoded("tool", execution_of)
        nested = [execution for execution in found.values() if self._tool_above(execution.span)]
        for inner in sorted(nested, key=lambda e: -len(list(self._above(e.span)))):
            outer = found.get(id(self._tool_above(inner.span)))
            if outer and same_execution(outer, inner):
                absorb(outer, inner)
                inner.span.kind = ""
        return [execution for execution in found.values() if execution.span.kind == "tool"]
