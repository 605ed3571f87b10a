"""Describe the public surface of whichever wmo is installed, as one fact a line.

To record a release, run this with its Python, in an empty folder:

    python tests/surface.py > tests/released/COMMIT.txt
"""

import contextlib
import dataclasses
import enum
import inspect
import io
import json
import os
import pkgutil
import shlex
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

import wmo
import wmo_core
from endpoint import Endpoint
from orders import HELP, agent, record_traces
from repositories import committed, write
from wmo_core.hooks import KINDS, Hooks

MODEL = "--model openai:gpt-4o-mini"
BENCHMARK = "--benchmark 'cat score.json'"
COMMAND_LINES = [
    "--version",
    "--plugins",
    "ingest traces.jsonl -o read.jsonl",
    "build --file traces.jsonl --name shop",
    "list",
    "show shop",
    "eval",
    "tasks -o tasks.jsonl",
    f"run default {MODEL}",
    f"optimize harness default {MODEL} --dry-run",
    f"optimize harness default {MODEL} --proposer {shlex.quote(HELP)} --max-candidates 1",
    "runs list",
    "runs show latest",
    "runs diff latest",
    "runs export latest champion",
    "runs compare latest latest",
    "runs resume latest",
    "runs report latest -o report.html",
    "receipts",
    "harness init mine",
    "harness list",
    "harness show shop",
    "harness export shop exported",
    f"compare default shop {MODEL}",
    "providers verify openai:gpt-4o-mini",
    "plugin show gepa",
    "plugin new judge tone",
    "backend list",
    "backend check worktree",
    "backend show",
    "backend gc",
    "env load variables.env --all",
    "env show",
    "env clear",
    "discover",
    "instrument --language python",
    "skills install",
    "validate score.json",
    f"check {BENCHMARK}",
    f"try -m Better {BENCHMARK} --target score.json --deterministic",
    "runs apply latest",
]
# The keys below these are the user's own names, or depend on what is installed.
FREE_KEYS = ("provides", "by_tool", "by_model")


def python_names():
    modules = ["wmo_core", "wmo_core.testing", "wmo"]
    modules += [module.name for module in pkgutil.walk_packages(wmo.__path__, "wmo.")]
    described = {}
    for module_name in modules:
        module = import_module(module_name)
        for name in getattr(module, "__all__", ()):
            value, path = getattr(module, name), f"{module_name}.{name}"
            yield f"name {path}"
            if inspect.isclass(value) or inspect.isfunction(value):
                if described.setdefault(value, path) == path:
                    yield from (
                        _of_class(path, value) if inspect.isclass(value) else _of_call(path, value)
                    )
            elif isinstance(value, str | int):
                yield f"value {path} {value!r}"


def _of_class(path, cls):
    if issubclass(cls, enum.Enum):
        yield from (f"member {path}.{member.name} {member.value!r}" for member in cls)
        return
    if issubclass(cls, BaseModel):
        fields = cls.model_fields
        yield from (f"field {path}.{name}" for name in fields)
        yield f"requires {path}: {' '.join(n for n, f in fields.items() if f.is_required())}"
    elif dataclasses.is_dataclass(cls):
        yield from _of_call(path, cls)
    is_protocol = cls.__dict__.get("_is_protocol", False)
    own = [base for base in cls.__mro__ if base.__module__.startswith("wmo")]
    members = {name: value for base in reversed(own) for name, value in vars(base).items()}
    public = [name for name in members if not name.startswith(("_", "model_"))]
    if is_protocol:  # one more method would break each plugin that implements it
        yield f"protocol {path}: {' '.join(sorted(public))}"
    elif "__init__" in members and not dataclasses.is_dataclass(cls):
        yield from _of_call(path, cls)
    for name in public:
        yield f"member {path}.{name}"
        member = getattr(cls, name, None)
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from _of_call(f"{path}.{name}", member)


def _of_call(path, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = []
    for place, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"takes {path} {parameter.kind.name}"
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"takes {path} {place} {parameter.name}"
        else:
            yield f"takes {path} {parameter.name}"
        if parameter.default is parameter.empty:
            required.append(parameter.name)
    yield f"requires {path}: {' '.join(required)}"


def hooks():
    for name, hook in vars(Hooks).items():
        if name.startswith("wmo_"):
            yield f"hook {name}"
            yield from (
                f"hook {name} {one}" for one in list(inspect.signature(hook).parameters)[1:]
            )


def components():
    registry = wmo_core.Context().registry
    for kind in KINDS:
        for plugin, component in registry.components(kind):
            yield f"component {kind} {component.name}"
            yield f"plugin {plugin.name} {kind} {component.name}"
            options = getattr(component.load(), "Options", None)
            for name, field in (options.model_fields if options else {}).items():
                default = field.get_default(call_default_factory=True)
                yield f"option [{kind}.{component.name}] {name} = {default!r:.80}"


def flags():
    context = wmo_core.Context()
    for _, component in context.registry.components("command"):
        parser, name = ArgumentParser(add_help=False), component.name
        context.create(wmo_core.Command, name).configure(parser)
        positional = [action for action in parser._actions if not action.option_strings]
        for place, action in enumerate(positional):
            yield f"argument wmo {name} {place} {action.nargs or 1}"
        for action in parser._actions:
            for flag in action.option_strings:
                yield f"flag wmo {name} {flag} {type(action).__name__.strip('_')} {action.nargs}"
                yield from (f"choice wmo {name} {flag} {choice}" for choice in action.choices or ())
        required = [
            a.option_strings[-1] for a in parser._actions if a.required and a.option_strings
        ]
        yield f"requires wmo {name}: {' '.join(required)}"


def json_keys():
    """Runs each command line in the working folder, against a scripted model."""
    committed({"score.json": '{"score": 1}', "tool.py": "import os\n"})
    record_traces(30)
    Path("variables.env").write_text("COLOUR=green\n")
    for line in COMMAND_LINES:
        if line.startswith("try"):
            write({"score.json": '{"score": 2}'})
        with contextlib.redirect_stdout(io.StringIO()) as out:
            status = wmo_core.main([*shlex.split(line), "--json"])
        assert status == 0, line
        label = line.partition(" --proposer")[0]
        yield from (f"key wmo {label}: {key}" for key in _keys(json.loads(out.getvalue()), ""))


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(FREE_KEYS):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _keys(inner, f"{path}.{key}")


if __name__ == "__main__":
    with Endpoint(agent) as endpoint:
        os.environ.update(OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="scripted")
        facts = [*python_names(), *hooks(), *components(), *flags(), *json_keys()]
    print("\n".join(dict.fromkeys(fact.rstrip() for fact in facts)))
