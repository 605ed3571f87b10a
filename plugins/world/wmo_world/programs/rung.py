"""The `program` rung."""

from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter

from wmo_core import Action, Context, Model, Observation, Session, World
from wmo_world.calls import ASSUMED, UNKNOWN
from wmo_world.programs.interpreter import Interpreter, ProgramError
from wmo_world.programs.writing import Program, StepCase, write_program

_PROGRAMS = TypeAdapter(dict[str, Program])
_MAX_CASES = 200


class ProgramRung:
    class Options(BaseModel):
        seconds: float = Field(1.0, gt=0, le=60, description="How long a program may take a call.")

    def __init__(self, context: Context) -> None:
        self._context = context

    def learn(self, world: World, folder: Path) -> None:
        programs = {} if world.model is None else self._write_programs(world, world.model)
        (folder / "programs.json").write_bytes(_PROGRAMS.dump_json(programs, indent=2))

    def _write_programs(self, world: World, model: Model) -> dict[str, Program]:
        programs = {}
        cases = _cases(world)
        interpreter = Interpreter(self._context.options.seconds)
        for tool in world.tools:
            results = {case.step.observation.content for case in cases[tool.name]}
            if len(results) > 1:  # a tool with one result for every call needs no program
                self._context.say(f"Writing a program for {tool.name}", passing=True)
                programs[tool.name] = write_program(tool, cases[tool.name], model, interpreter)
        interpreter.close()
        return programs

    def load(self, world: World, folder: Path) -> None:
        self._programs = _PROGRAMS.validate_json((folder / "programs.json").read_bytes())
        self._writers = {tool.name for tool in world.tools if tool.effect == "write"}
        if any(program.code for program in self._programs.values()):
            self._interpreter = Interpreter(self._context.options.seconds)

    def answer(self, action: Action, session: Session) -> Observation | None:
        program = self._programs.get(action.name or "")
        if program is None or not program.code or action.content is not None:
            return None
        history = []
        for step in session.history:
            if step.observation.metadata.get("source") not in (UNKNOWN, ASSUMED):
                history.append(step)
            elif step.action.name in self._writers:
                return None  # it was verified on whole histories, and this one has a gap
        try:
            return self._interpreter.run(program.code, action, history)
        except ProgramError as error:
            self._context.log.debug(f"the program for {action.name} failed: {error}")
            return None

    def describe(self) -> list[str]:
        return [f"{tool}: {program.verdict[:200]}" for tool, program in self._programs.items()]


def _cases(world: World) -> dict[str, list[StepCase]]:
    """Each tool's different steps."""
    cases: dict[str, list[StepCase]] = defaultdict(list)
    seen = set()
    for trace in world.traces(messages=False):
        for index, step in enumerate(trace.steps):
            found = cases[step.action.name or ""]
            if len(found) < _MAX_CASES and not step.observation.metadata.get("cut"):
                key = step.action.key(), step.observation.content
                if key not in seen:
                    seen.add(key)
                    found.append(StepCase(trace.group or trace.trace_id, step, trace.steps[:index]))
    return cases
