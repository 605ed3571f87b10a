"""`wmo backend list`, `check`, `set`, `show` and `gc`."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import SecretStr

from wmo_core import (
    Backend,
    Cluster,
    Context,
    Json,
    LeaseRecord,
    Ledger,
    Report,
    UsageError,
    WmoError,
    read_text,
    suggest,
    table,
    write_whole,
)

_FILE = Path("wmo.toml")
# Where a default may stand. The first beats the second.
_PLACES = (("service", "search"), ("benchmark", "command"))


class _Command:
    def __init__(self, context: Context) -> None:
        self.context = context

    def configure(self, parser: ArgumentParser) -> None:
        pass

    def default(self) -> str:
        settings = self.context.settings
        found = (
            os.environ.get(settings.variable(kind, name, "backend"))
            or settings.tables.get(kind, {}).get(name, {}).get("backend")
            for kind, name in _PLACES
        )
        return str(next(filter(None, found), "worktree"))


class List(_Command):
    def run(self, args: Namespace) -> Report:
        chosen = self.default().partition(":")[0]
        data = [
            {
                "name": one.name,
                "summary": one.summary,
                "default": one.name == chosen,
                "install": one.missing_install() or None,
            }
            for _, one in self.context.registry.components("backend")
        ]
        data.sort(key=lambda one: (not one["default"], one["name"]))
        rows = [
            (
                one["name"],
                one["summary"],
                "default" * bool(one["default"]) or "no SDK" * bool(one["install"]),
            )
            for one in data
        ]
        return Report(data, f"{table(rows)}\nSee what one needs with: wmo backend check SPEC")


class Check(_Command):
    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("spec", metavar="SPEC", nargs="?", help="such as ssh:me@box")
        parser.add_argument("options", metavar="KEY=VALUE", nargs="*", help="its options")

    def run(self, args: Namespace) -> Report:
        spec = args.spec or self.default()
        self.checked(spec, args.options)
        return Report({"backend": spec, "ready": True}, f"{spec} is ready.")

    def checked(self, spec: str, pairs: list[str]) -> tuple[Backend, Json]:
        """The backend, and the given options as it understood them."""
        if not all("=" in pair for pair in pairs):
            raise UsageError("write each option as KEY=VALUE, such as region=eu-west-1.")
        given = dict(pair.split("=", 1) for pair in pairs)
        backend = self.context.create(Backend, spec, **given)
        name, model = spec.partition(":")[0], getattr(backend, "Options", None)
        known = list(model.model_fields) if model else []
        if unknown := [key for key in given if key not in known]:
            raise UsageError(f'{name} has no option "{unknown[0]}". {suggest(unknown[0], known)}')
        options = self.context.settings.options("backend", _table_name(spec, backend), model, given)
        for key in given:
            if isinstance(getattr(options, key), SecretStr):
                variable = self.context.settings.variable("backend", name, key)
                raise UsageError(f"{key} is a secret, and is never saved. Set {variable} instead.")
        with ExitStack() as stack:
            stack.callback(getattr(backend, "close", lambda: None))
            getattr(backend, "check", lambda: None)()
        return backend, options.model_dump(mode="json", include=set(given)) if options else {}


class Set(Check):
    def run(self, args: Namespace) -> Report:
        if not (spec := args.spec):
            raise UsageError("name the backend, as in: wmo backend set ssh:me@box")
        backend, options = self.checked(spec, args.options)
        document: Any = tomlkit.parse(read_text(_FILE) if _FILE.exists() else "")
        for kind, name in (*_PLACES, ("benchmark", "world")):
            document.get(kind, {}).get(name, {}).pop("backend", None)
        _update(document, "benchmark", "command", {"backend": spec})
        if plays := isinstance(backend, Cluster):
            _update(document, "benchmark", "world", {"backend": spec})
        if options:
            _update(document, "backend", _table_name(spec, backend), options)
        with write_whole(_FILE) as file:
            file.write(tomlkit.dumps(document))
        what = "Benchmarks and episodes" if plays else "Repository benchmarks"
        data = {"backend": spec, "options": options, "episodes": plays}
        return Report(data, f"{what} now run on {spec}. This is saved in {_FILE}.")


class Show(_Command):
    def run(self, args: Namespace) -> Report:
        spec = self.default()
        saved = self.context.settings.tables.get("backend", {}).get(spec.partition(":")[0], {})
        options = {key: "********" if _looks_secret(key) else saved[key] for key in saved}
        leases = self.context.service(Ledger).leases()
        lines = [table([("backend", spec), *options.items()])]
        if leases:
            rows = [
                (r.name, r.backend, r.host, f"{r.since:%Y-%m-%d %H:%M} UTC", _state(r))
                for r in leases
            ]
            lines += ["", table([("LEASE", "BACKEND", "HOST", "SINCE", "STATE"), *rows])]
        data = {"backend": spec, "options": options, "leases": [_plain(r) for r in leases]}
        return Report(data, "\n".join(lines))


class Gc(_Command):
    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--dry-run", action="store_true", help="only list what would be given up")
        add("--forget", action="store_true", help="also drop leases that cannot be reached")

    def run(self, args: Namespace) -> Report:
        ledger = self.context.service(Ledger)
        left = [record for record in ledger.leases() if not record.held]
        released, failed, lines = [], [], []
        for record in left:
            try:
                if not args.dry_run:
                    self._reclaim(record)
                released.append(_plain(record))
                verb = "Would release" if args.dry_run else "Released"
                lines.append(f"{verb} {record.name} on {record.backend}.")
            except WmoError as error:
                failed.append({**_plain(record), "error": str(error)})
                self.context.say(f"{'warning' if args.forget else 'error'}: {error}")
                if args.forget:
                    ledger.drop_lease(record.name)
                    lines.append(f"Forgot {record.name} on {record.backend}.")
        stuck = bool(failed) and not args.forget
        if stuck:
            lines.append(f"{len(failed)} left. If they are gone for good, add --forget.")
        data = {"released": released, "failed": failed}
        return Report(data, "\n".join(lines) or "Nothing was left behind.", int(stuck))

    def _reclaim(self, record: LeaseRecord) -> None:
        backend: Any = self.context.create(Backend, record.backend, **record.options)
        try:
            backend.fleet.reclaim(record)
        finally:
            backend.close()


def _table_name(spec: str, backend: Backend) -> str:
    """A backend that is named by its path has its options under the name of its class."""
    return type(backend).__name__ if spec.endswith(type(backend).__name__) else spec.split(":")[0]


def _update(document: Any, kind: str, name: str, values: Json) -> None:
    tables = document.setdefault(kind, tomlkit.table(is_super_table=True))
    if name in tables:
        tables[name].update(values)
    else:
        tables[name] = values


def _looks_secret(option: str) -> bool:
    return option.endswith(("api_key", "token", "secret", "password"))


def _state(record: LeaseRecord) -> str:
    if record.held:
        return "in use"
    return "kept warm" if record.options.get("keep_warm") else "left behind: run wmo backend gc"


def _plain(record: LeaseRecord) -> Json:
    return record.model_dump(mode="json", exclude={"options"})
