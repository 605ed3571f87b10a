"""The addresses of a world's review pages. Each carries the list that the reader came from."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from wmo_core import TraceQuery, TraceRow


def query_in(asked: Mapping[str, str]) -> TraceQuery:
    return TraceQuery(
        label=asked.get("label", ""),
        by=asked.get("by", ""),
        finding=asked.get("finding", ""),
        search=asked.get("search", "").strip(),
        suspects_first=asked.get("order") == "suspects",
    )


@dataclass(frozen=True)
class Links:
    """Makes addresses within one world, for one list of its traces."""

    name: str
    query: TraceQuery

    @property
    def world(self) -> str:
        return f"/worlds/{quote(self.name, safe='')}"

    def of_finding(self, finding: str) -> "Links":
        return Links(self.name, TraceQuery(finding=finding))

    def of_label(self, label: str) -> "Links":
        return Links(self.name, TraceQuery(label=label))

    def of_suspects(self) -> "Links":
        return Links(self.name, TraceQuery(label="unlabelled", suspects_first=True))

    def traces(self, page: int = 1) -> str:
        fields = self._fields()
        if page > 1:
            fields["page"] = str(page)
        return f"{self.world}/traces?{urlencode(fields)}".removesuffix("?")

    def trace(self, row: TraceRow) -> str:
        fields = {"id": row.trace_id, "n": str(row.number), **self._fields()}
        return f"{self.world}/trace?{urlencode(fields)}"

    def labels(self, row: TraceRow) -> str:
        return f"{self.world}/labels?{urlencode({'id': row.trace_id})}"

    def _fields(self) -> dict[str, str]:
        fields = {
            "label": self.query.label,
            "by": self.query.by,
            "finding": self.query.finding,
            "search": self.query.search,
            "order": "suspects" if self.query.suspects_first else "",
        }
        return {name: value for name, value in fields.items() if value}


def finding_flag(name: str) -> str:
    """`--finding NAME` for a shell. A name comes from a judge or a model, and may be any text."""
    separator = "=" if name.startswith("-") else " "
    return f"--finding{separator}{shlex.quote(name)}"
