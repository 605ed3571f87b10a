"""`wmo backend list`, `check`, `set`, `show` and `gc`."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from typing import Protocol

from wmo_core import (
    Backend,
    Checkable,
    Closable,
    Cluster,
    Context,
    Fleet,
    Json,
    LeaseRecord,
    Ledger,
    Report,
    UsageError,
    WmoError,
    fits,
    suggest,
    table,
)
from wmo_remote.default import SETTINGS_FILE, Configurable, default_backend, save_default
from wmo_remote.leased import secret_options

_SECRET_ENDINGS = ("api_key", "token", "secret", "password")


class _Command:
    def __init__(self, context: Context) -> None:
        self.context = context

    def configure(self, parser: ArgumentParser) -> None:
        pass


class List(_Command):
    def run(self, args: Namespace) -> Report:
        default = _name_in(default_backend(self.context))
        backends = [backend for _, backend in self.context.registry.components("backend")]
        backends.sort(key=lambda backend: (backend.name != default, backend.name))
        data = []
        rows = []
        for backend in backends:
            install = backend.missing_install()
            data.append(
                {
                    "name": backend.name,
                    "summary": backend.summary,
                    "default": backend.name == default,
                    "install": install or None,
                }
            )
            if backend.name == default:
                note = "default"
            elif install:
                note = "no SDK"
            else:
                note = ""
            rows.append((backend.name, backend.summary, note))
        return Report(data, f"{table(rows)}\nSee what one needs with: wmo backend check SPEC")


class Check(_Command):
    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("spec", metavar="SPEC", nargs="?", help="such as ssh:me@box")
        parser.add_argument("options", metavar="KEY=VALUE", nargs="*", help="its options")

    def run(self, args: Namespace) -> Report:
        spec = args.spec or default_backend(self.context)
        _check_backend(self.context, spec, args.options)
        return Report({"backend": spec, "ready": True}, f"{spec} is ready.")


class Set(Check):
    def run(self, args: Namespace) -> Report:
        spec = args.spec
        if not spec:
            raise UsageError("name the backend, as in: wmo backend set ssh:me@box")
        ready = _check_backend(self.context, spec, args.options)
        plays_episodes = isinstance(ready.backend, Cluster)
        options_table = _options_table(spec, ready.backend)
        save_default(spec, options_table, ready.options, plays_episodes=plays_episodes)
        what = "Benchmarks and episodes" if plays_episodes else "Repository benchmarks"
        data = {"backend": spec, "options": ready.options, "episodes": plays_episodes}
        return Report(data, f"{what} now run on {spec}. This is saved in {SETTINGS_FILE}.")


class Show(_Command):
    def run(self, args: Namespace) -> Report:
        spec = default_backend(self.context)
        # As the file has them, so that they can be shown even if the backend's SDK is missing.
        options = dict(self.context.settings.tables.get("backend", {}).get(_name_in(spec), {}))
        for key in options:
            if key.endswith(_SECRET_ENDINGS):
                options[key] = "********"
        leases = self.context.service(Ledger).leases()
        text = table([("backend", spec), *options.items()])
        if leases:
            heading = ("LEASE", "BACKEND", "HOST", "SINCE", "STATE")
            text += "\n\n" + table([heading, *map(_lease_row, leases)])
        data = {"backend": spec, "options": options, "leases": list(map(_lease_json, leases))}
        return Report(data, text)


class _FleetOwner(Closable, Protocol):
    """A backend that writes leases in the ledger, as `HostBackend` and `CloudBackend` do."""

    fleet: Fleet


class Gc(_Command):
    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--dry-run", action="store_true", help="only list what would be given up")
        add("--forget", action="store_true", help="also drop leases that cannot be reached")

    def run(self, args: Namespace) -> Report:
        ledger = self.context.service(Ledger)
        left_behind = [record for record in ledger.leases() if not record.held]
        released, failed, lines = [], [], []
        for record in left_behind:
            try:
                if not args.dry_run:
                    self._reclaim(record)
            except WmoError as error:
                failed.append({**_lease_json(record), "error": str(error)})
                if args.forget:
                    self.context.say(f"warning: {error}")
                    ledger.drop_lease(record.name)
                    lines.append(f"Forgot {record.name} on {record.backend}.")
                else:
                    self.context.say(f"error: {error}")
            else:
                released.append(_lease_json(record))
                verb = "Would release" if args.dry_run else "Released"
                lines.append(f"{verb} {record.name} on {record.backend}.")
        status = 0
        if failed and not args.forget:
            lines.append(f"{len(failed)} left. If they are gone for good, add --forget.")
            status = 1
        data = {"released": released, "failed": failed}
        return Report(data, "\n".join(lines) or "Nothing was left behind.", status)

    def _reclaim(self, record: LeaseRecord) -> None:
        backend = self.context.create(Backend, record.backend, **record.options)
        if not fits(backend, _FleetOwner):
            raise UsageError(f"the backend {record.backend} cannot give up {record.name}.")
        try:
            backend.fleet.reclaim(record)
        finally:
            backend.close()


@dataclass(frozen=True)
class _ReadyBackend:
    """A backend that passed its check, and the given options as it understood them."""

    backend: Backend
    options: Json


def _check_backend(context: Context, spec: str, pairs: list[str]) -> _ReadyBackend:
    if not all("=" in pair for pair in pairs):
        raise UsageError("write each option as KEY=VALUE, such as region=eu-west-1.")
    given = dict(pair.split("=", 1) for pair in pairs)
    backend = context.create(Backend, spec, **given)
    options = _parse_options(context, spec, backend, given)
    try:
        if fits(backend, Checkable):
            backend.check()
    finally:
        if fits(backend, Closable):
            backend.close()
    return _ReadyBackend(backend, options)


def _parse_options(context: Context, spec: str, backend: Backend, given: dict[str, str]) -> Json:
    """The given options with their proper types. An unknown or secret one is refused."""
    name = _name_in(spec)
    model = backend.Options if fits(backend, Configurable) else None
    known = list(model.model_fields) if model else []
    for key in given:
        if key not in known:
            raise UsageError(f'{name} has no option "{key}". {suggest(key, known)}')
    if model is None:
        return {}
    options = context.settings.options("backend", _options_table(spec, backend), model, given)
    for key in given:
        if key in secret_options(options):
            variable = context.settings.variable("backend", name, key)
            raise UsageError(f"{key} is a secret, and is never saved. Set {variable} instead.")
    return options.model_dump(mode="json", include=set(given))


def _name_in(spec: str) -> str:
    return spec.partition(":")[0]


def _options_table(spec: str, backend: Backend) -> str:
    """The NAME in `[backend.NAME]`. For a backend that is named by its path, that is its class."""
    class_name = type(backend).__name__
    return class_name if spec.endswith(class_name) else _name_in(spec)


def _lease_row(record: LeaseRecord) -> list[str]:
    if record.held:
        state = "in use"
    elif record.options.get("keep_warm"):
        state = "kept warm"
    else:
        state = "left behind: run wmo backend gc"
    return [record.name, record.backend, record.host, f"{record.since:%Y-%m-%d %H:%M} UTC", state]


def _lease_json(record: LeaseRecord) -> Json:
    return record.model_dump(mode="json", exclude={"options"})
