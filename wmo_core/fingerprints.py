"""Take the fingerprints of what a score depends on: components, models, code and files."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Protocol
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from wmo_core import data_files, sources
from wmo_core.context import Context
from wmo_core.data.runs import Subject
from wmo_core.errors import UsageError, WmoError
from wmo_core.hooks import Component, kind_of
from wmo_core.protocols import fits
from wmo_core.protocols.models import Meter
from wmo_core.protocols.search import Fingerprinted
from wmo_core.protocols.tasks import Judge
from wmo_core.protocols.worlds import Worlds
from wmo_core.recipes import Parts, Recipe
from wmo_core.user_files import import_file

# Options that say how fast, how patiently or on whose account work is done, and not what it gives.
_WITHOUT_EFFECT = re.compile(
    r"(max_)?(concurrency|threads|workers|retries|attempts)|backoff|cache(_mb)?|allow_unsandboxed"
    r"|rate_limit|rpm|tpm|requests_per_\w+|token|\w*(api_?key|access_key|secret_key|secret|password)"
    r"|(access|api|auth|bearer|session)_token"
)
# An episode that runs out of time fails. Where a judge or a model does, there is just no score.
_KINDS_THAT_TIME_EPISODES = ("benchmark", "runtime")
# The judges that a component builds only when a task needs them.
_BUILT_ON_DEMAND = {("judge", "auto"): ["llm"]}
_ADDRESS_VARIABLE = r"{vendor}_(\w+_)?(BASE_URL|API_BASE|ENDPOINT|API_VERSION)"

# A module is not read again once it is imported, so neither are its files.
_code_digests: WeakKeyDictionary[ModuleType, dict[bool, str]] = WeakKeyDictionary()


class _NamedModel(Protocol):
    """A model that tells the `PROVIDER:MODEL` which the meter chose for it."""

    @property
    def spec(self) -> str: ...


class _Result(dict[str, str]):
    """Digests by name. It also carries the scripts to watch, for the collector that takes it in."""

    scripts: Mapping[Path, str] = {}


class Fingerprints:
    """A collector of digests, each under a name for people: what a `Fingerprinted` returns.

    Nothing that it adds depends on keys, concurrency, retries, file times or the working folder.
    """

    def __init__(self, context: Context) -> None:
        self._context, self._recipes = context, context._recipes
        self._digests: dict[str, list[str]] = {}
        self._scripts: dict[Path, str] = {}

    def result(self) -> dict[str, str]:
        result = _Result({name: _digest(digests) for name, digests in self._digests.items()})
        result.scripts = dict(self._scripts)
        return result

    def add(self, name: str, value: object) -> None:
        """Anything that can be written as JSON. Several values may share a name."""
        digests = self._digests.setdefault(name, [])
        if (digest := _digest(value)) not in digests:
            digests.append(digest)

    def add_all(self, fingerprints: Mapping[str, str]) -> None:
        for name, digest in fingerprints.items():
            self.add(name, digest)
        if isinstance(fingerprints, _Result):
            self._scripts |= fingerprints.scripts

    def add_component(self, built: object) -> None:
        """A component's code, its options, the files that they name, and what it was built with.

        One that is `Fingerprinted` speaks for itself, on everything but its code.
        """
        recipe = self._recipes.of(built)
        if recipe:
            self._add_code_of(recipe.kind, recipe.component)
        if fits(built, Fingerprinted):
            self.add_all(built.fingerprints())
        elif recipe:
            name = _name_of(recipe.kind, recipe.component)
            self._add_settings(f"the options of {name}", recipe.kind, recipe.arg, recipe.options)
            self._add_parts(recipe.first_parts)
            self._add_later_parts(recipe)

    def add_created(self, protocol: type, spec: str) -> None:
        """The component that this context has created from a spec, or else would create."""
        built = self._context._parts.components.get((kind_of(protocol), spec))
        if built is None:
            built = self._context.create(protocol, spec)
        self.add_component(built)

    def add_every(self, kind: str) -> None:
        """The code and the options of all installed components of a kind. None is built."""
        for _, component in list(self._context.registry.components(kind)):
            name = _name_of(kind, component)
            with suppress(WmoError):  # one that cannot be loaded can score nothing
                declared = getattr(component.load(), "Options", None)
                options = self._context.settings.options(kind, component.name, declared, {})
                self._add_settings(f"the options of {name}", kind, "", options)
                self._add_code_of(kind, component)

    def add_model(self, role: str, spec: str | None) -> None:
        """The model that `context.model` gives a role, with its provider's options and address."""
        try:
            self._add_model(role, spec, self._context.model(spec, role=role))
        except WmoError:  # it may never be needed. If it is, that call reports the error
            self.add(_name_of_model(role), spec)

    def add_what_a_benchmark_is_offered(self, subject: Subject) -> None:
        """The subject's models and world, for a benchmark that does not say what it depends on."""
        for role, spec in subject.models.items():
            if role != "proposer":
                self.add_model(role, spec)
        if world := subject.options.get("world"):
            with suppress(UsageError):  # the option may mean something else to this benchmark
                self.add_component(self._context.service(Worlds).open(world, model=False))

    def add_options(self, name: str, options: BaseModel, *, exclude: Collection[str] = ()) -> None:
        """The options that differ from their defaults, so that a release may add another."""
        values = _chosen(options)
        self.add(name, {key: values[key] for key in values.keys() - set(exclude)})

    def add_code(self, name: str, target: str) -> None:
        """The source of `FILE.py:NAME` or `MODULE:NAME`, and of the user's modules that it imports.

        The data files that they name count too. The target must have been loaded.
        """
        self.add(name, _code_digest(target, with_imports=True))
        self._add_data_of(target)

    def add_path(self, name: str, path: Path) -> None:
        """The content of a file, or of a folder."""
        self.add(name, sources.folder_digest(path) if path.is_dir() else sources.file_digest(path))

    def add_file(self, path: Path) -> None:
        """A file that is read at each use and, for a Python script, the neighbours it imports."""
        self._add_files(_with_neighbours(path), folders=[])

    def add_files_outside(self, command: str) -> None:
        """The files that a shell command names by whole paths, whichever folder it runs in."""
        for path in sources.files_named_in(command).values():
            if path.is_absolute():
                self.add_file(path)

    def require_unedited_scripts(self) -> None:
        """Raise `UsageError` if a script has been edited since it was added.

        Call it before a score is kept. Other files are not watched, for a command may write them.
        """
        for path, digest in self._scripts.items():
            if sources.file_digest(path) != digest:
                raise UsageError(
                    f"{path} changed while it was being used to measure, so later scores cannot "
                    "be set against earlier ones. Finish the edit, or undo it."
                )

    def _add_files(self, files: Sequence[Path], folders: Sequence[Path]) -> None:
        """Files that are read at each use, and the data that those in Python name."""
        for file in files:
            digest = sources.file_digest(file)
            self.add(f"the file {file.name}", digest)
            if sources.is_script(file):
                self._scripts[file.absolute()] = digest
        self._add_data([file for file in files if file.suffix == ".py"], folders)

    def _add_data_of(self, target: str) -> None:
        if module := _module_of(target):
            files = _source_files(module, with_imports=True)
            self._add_data([file for file in files if not sources.is_installed(file)], [Path.cwd()])

    def _add_data(self, modules: Sequence[Path], folders: Sequence[Path]) -> None:
        for file in data_files.read_by(modules, folders):
            self.add(f"the file {file.name}", sources.file_digest(file))

    def _add_code_of(self, kind: str, component: Component) -> None:
        """Of a plugin's component, only its own module counts: a plugin may have hundreds."""
        announced = [one for _, one in self._context.registry.components(kind)]
        digest = _code_digest(component.target, with_imports=component not in announced)
        self.add(f"the code of {_name_of(kind, component)}", digest)
        if component not in announced:
            self._add_data_of(component.target)

    def _add_settings(self, name: str, kind: str, arg: str, options: BaseModel | None) -> None:
        values = _chosen(options)
        if kind not in _KINDS_THAT_TIME_EPISODES:
            values.pop("timeout", None)
        if kind == "provider":
            values.pop("key", None)
        self.add(name, self._with_files_added([arg, values]))

    def _with_files_added(self, value: object) -> object:
        """Add each file that a value names, and return the value without those files' folders."""
        if isinstance(value, dict):
            return {key: self._with_files_added(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_files_added(item) for item in value]
        if not isinstance(value, str):
            return value
        text = value
        for word, path in sources.files_named_in(value).items():
            if not re.search(rf"{re.escape(word)}:\w", value):  # FILE.py:NAME is a part's code
                self._add_files(_with_neighbours(path), [Path.cwd()])
            text = text.replace(word, path.name)
        self._add_files(sources.modules_run_by(value), [Path.cwd()])
        return text

    def _add_parts(self, parts: Parts) -> None:
        for part in parts.components.values():
            self.add_component(part)
        for (role, spec), model in parts.models.items():
            self._add_model(role, spec, model)

    def _add_later_parts(self, recipe: Recipe) -> None:
        for spec in _BUILT_ON_DEMAND.get((recipe.kind, recipe.component.name), ()):
            with suppress(WmoError):  # if a task needs it, that episode reports the error
                self.add_created(Judge, spec)

    def _add_model(self, role: str, spec: str | None, model: object) -> None:
        name = _name_of_model(role)
        meter = self._context.service(Meter)
        if fits(model, _NamedModel):
            spec = model.spec
        else:  # another plugin's meter, whose options may be what chooses the model
            self.add_component(meter)
        self.add(name, spec)
        meters_recipe = self._recipes.of(meter)
        if meters_recipe is None or spec is None:
            return
        provider = meters_recipe.parts.components.get(("provider", spec))
        if recipe := self._recipes.of(provider):
            self._add_provider(provider, recipe)

    def _add_provider(self, provider: object, recipe: Recipe) -> None:
        self._add_code_of("provider", recipe.component)
        if fits(provider, Fingerprinted):
            self.add_all(provider.fingerprints())
            return
        name = _name_of("provider", recipe.component)
        self._add_settings(f"the options of {name}", "provider", "", recipe.options)
        if "@http" not in recipe.arg:  # else the address is in the model's name
            self.add(f"the address of {name}", _addresses(recipe.component.name))
        folder = sources.path_at(recipe.arg)
        if folder and folder.is_dir():
            self.add_path(f"the files of the model {folder.name}", folder)


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    """What JSON cannot hold, in a form that is the same in every process."""
    if isinstance(value, set | frozenset):
        return sorted(map(_digest, value))
    return to_jsonable_python(value, fallback=lambda unknown: type(unknown).__qualname__)


def _chosen(options: BaseModel | None) -> dict[str, object]:
    """The options that have been changed from their defaults, and can change a score."""
    if options is None:
        return {}
    values = options.model_dump(exclude_defaults=True)
    kept = {key: value for key, value in values.items() if not _WITHOUT_EFFECT.fullmatch(key)}
    chosen: dict[str, object] = json.loads(json.dumps(kept, default=_plain))
    return chosen


def _name_of(kind: str, component: Component) -> str:
    """Such as "the judge llm", or "the judge policy.py:check"."""
    place = component.target.rpartition(":")[0]
    if place.endswith(".py"):
        return f"the {kind} {Path(place).name}:{component.name}"
    return f"the {kind} {component.name}"


def _name_of_model(role: str) -> str:
    return f"the {role}'s model"


def _addresses(provider: str) -> dict[str, str]:
    """Variables such as OPENAI_BASE_URL, without the parts of a URL that may hold a key."""
    vendor = re.split(r"[\W_]", provider.upper())[0]
    pattern = re.compile(_ADDRESS_VARIABLE.format(vendor=vendor))
    addresses = {}
    for variable, value in os.environ.items():
        if pattern.fullmatch(variable) and value.strip():
            with suppress(ValueError):
                url = urlsplit(value.strip())
                addresses[variable] = url.netloc.rpartition("@")[2] + url.path.rstrip("/")
    return addresses


def _with_neighbours(path: Path) -> list[Path]:
    """A file and, for a Python script, the neighbours that it imports."""
    if path.suffix != ".py":
        return [path]
    return sources.with_own_imports(path.resolve(), path.resolve().parent)


def _module_of(target: str) -> ModuleType | None:
    place = target.rpartition(":")[0]
    return import_file(place) if place.endswith(".py") else sys.modules.get(place)


def _code_digest(target: str, *, with_imports: bool) -> str:
    module = _module_of(target)
    if module is None:
        return ""
    known = _code_digests.setdefault(module, {})
    if with_imports not in known:
        files = _source_files(module, with_imports)
        known[with_imports] = _digest([sources.file_digest(file) for file in files])
    return known[with_imports]


def _source_files(module: ModuleType, with_imports: bool) -> list[Path]:
    location = vars(module).get("__file__")
    if not location:  # as in a notebook
        return []
    file = Path(location).resolve()
    if not with_imports or sources.is_installed(file):
        return [file]
    packages_above = len(module.__package__.split(".")) if module.__package__ else 0
    return sources.with_own_imports(file, file.parents[packages_above])
