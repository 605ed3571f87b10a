"""The functions, classes and methods whose behaviour is known without reading their source."""

import builtins
import dataclasses
import inspect
from typing import Any


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BUILTINS = _words("""abs all any bool dict enumerate filter float format frozenset getattr hasattr
    int isinstance len list map max min next print range repr reversed round set sorted str sum
    tuple type zip""")
# Each is a module, or a module and a name.
HARMLESS = _words("""json.dumps json.loads re textwrap copy math typing.cast uuid.uuid4
    dataclasses.asdict dataclasses.is_dataclass dataclasses.replace
    asyncio.tasks.gather asyncio.tasks.wait_for
    asyncio.runners.run asyncio.timeouts.timeout logging.getLogger logging.debug logging.info
    logging.warning logging.error logging.exception agents.items agents.run_config
    agents.model_settings agents.tracing.create pydantic_ai.messages pydantic_ai.usage
    pydantic_ai.settings langchain_core.messages langgraph.types""")
RUNNERS = _words("""agents.run.Runner agents.agent.Agent pydantic_ai.agent.Agent
    langchain.agents.factory.create_agent
    langgraph.prebuilt.chat_agent_executor.create_react_agent""")
CHAIN_PARTS = ("langchain_core.prompts", "langchain_core.output_parsers")
AGENT_METHODS = _words("""run run_sync run_stream run_streamed iter invoke ainvoke stream astream
    batch abatch clone with_config""")
LOG_METHODS = _words("debug info warning error exception critical log")
READING_METHODS = _words("""capitalize copy count endswith find format get index items join keys
    lower lstrip partition removeprefix removesuffix replace rsplit rstrip split splitlines
    startswith strip title upper values model_copy model_dump model_dump_json all_messages
    new_messages usage get_output stream_text stream_events final_output_as to_input_list text
    casefold isalnum isalpha isdecimal isdigit islower isnumeric isspace isupper ljust rjust
    zfill""")
CHANGING_METHODS = _words("add append extend insert pop remove reverse setdefault sort update")
# Through these a framework passes the application's own objects, such as a database's client.
APPLICATION = _words("deps context store configurable")


def module_of(value: object) -> str:
    """Where a value's code is. A function's `__module__` may be that of one that it wraps."""
    function = getattr(value, "__func__", value) if inspect.ismethod(value) else value
    if inspect.isfunction(function):
        return str(function.__globals__.get("__name__"))
    return str(getattr(value, "__module__", ""))


def is_among(value: object, names: frozenset[str]) -> bool:
    if not (inspect.isroutine(value) or isinstance(value, type)):
        return False
    full = f"{module_of(value)}.{getattr(value, '__qualname__', '')}."
    return any(full.startswith(f"{name}.") for name in names)


def is_langchains(value: object, name: str) -> bool:
    bases = type(value).__mro__
    return any(b.__name__ == name and b.__module__.startswith("langchain_core.") for b in bases)


def is_harmless(value: Any) -> bool:
    if any(value is getattr(builtins, name) for name in BUILTINS) or is_among(value, HARMLESS):
        return True
    if not isinstance(value, type):
        return False
    if issubclass(value, BaseException) or hasattr(value, "__total__"):  # the latter: a TypedDict
        return True
    return _is_a_record(value)


def _is_a_record(cls: Any) -> bool:
    """A pydantic model or a dataclass that adds no code of its own to being built."""
    if module_of(cls.__init__) == "pydantic.main":
        hooks = cls.__pydantic_decorators__
        return not (hooks.field_validators or hooks.model_validators or cls.__pydantic_post_init__)
    if not dataclasses.is_dataclass(cls) or hasattr(cls, "__post_init__"):
        return False
    return inspect.getfile(cls.__init__) == "<string>"  # type: ignore[misc]


def is_plain(value: object, depth: int = 0) -> bool:
    if type(value) in (dict, list, tuple, set, frozenset):
        items: Any = value.values() if isinstance(value, dict) else value
        return depth < 8 and all(is_plain(item, depth + 1) for item in items)
    return value is None or isinstance(value, str | int | float | bytes)
