"""How near a scripted agent's score in a world is to its real one, where the data drifts."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from drifting.agents import AGENTS
from drifting.measuring import measure
from drifting.results import CLEAR_GAP
from drifting.scenarios import SCENARIOS

SOURCES = ["recorded", "rule", "assumed", "unknown"]
SHOWN = 8


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def print_scores(found):
    print(f"\n### {found.name}\n")
    print(
        f"{found.traces} traces, of which {found.wrong} went wrong. "
        f"The audit failed {found.audit['failed']}. {found.tasks} tasks."
    )
    header("Agent", "World", "Real", "Difference", "Ground truth", "Hit `unknown`")
    for one in found.scores:
        scores = f"{one.world:.3f}", f"{one.real:.3f}", f"{one.difference:+.3f}", f"{one.truth:.3f}"
        row(one.agent, *scores, f"{one.unknown:.1%}")
    print(f"\nThe largest difference is {found.largest_difference:.3f}.")
    if found.misordered:
        pairs = "; ".join(f"{better} and {worse}" for better, worse in found.misordered)
        print(f"These are more than {CLEAR_GAP} apart, and lose their order in the world: {pairs}.")
    else:
        print(f"Agents more than {CLEAR_GAP} apart keep their order.")
    if unjudged := sum(one.unjudged for one in found.scores):
        print(f"{unjudged} episodes ended in an error, and not a score.")


def print_sources(answers):
    header("Source", "Answers", "Exact", "Agree on refusal")
    others = sorted({answer.source for answer in answers} - set(SOURCES))
    for source in SOURCES + others:
        given = [answer for answer in answers if answer.source == source]
        exact = sum(answer.is_exact for answer in given)
        agreed = sum(answer.agrees_on_refusal for answer in given)
        row(source, f"{len(given):,}", f"{exact:,}", f"{agreed:,}")


def print_mismatches(answers):
    """An assumed answer makes up its ids and times, so it is shown only if it misses a refusal."""
    for source in ("recorded", "rule"):
        wrong = [one for one in answers if one.source == source and not one.is_exact]
        print_answers(f"Inexact {source} answers", wrong)
    wrong = [one for one in answers if one.source == "assumed" and not one.agrees_on_refusal]
    print_answers("Assumed answers that are wrong about a refusal", wrong)


def print_answers(title, answers):
    print(f"\n{title}: {len(answers)}")
    for answer in answers[:SHOWN]:
        print(f"\n    {answer.trace}: {written(answer.action)}")
        print(f"    world: {answer.world.content!r}\n    real:  {answer.real.content!r}")


def print_unknown(answers):
    unknown = [answer.action for answer in answers if answer.source == "unknown"]
    header("Unknown calls", "Times", "The commonest")
    for tool, times in Counter(action.name for action in unknown).most_common():
        calls = Counter(written(action) for action in unknown if action.name == tool)
        row(tool, times, f"`{calls.most_common(1)[0][0]}`")


def written(action):
    return f"{action.name}({json.dumps(action.arguments)})"


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, help="for each environment (200)")
    parser.add_argument("--quick", action="store_true", help="the same as --traces 40")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=AGENTS)
    parser.add_argument("--details", action="store_true", help="show mismatches and unknown calls")
    parser.add_argument("--keep", metavar="FOLDER", help="leave the worlds and episodes there")
    return parser.parse_args()


def main():
    given = options()
    traces = given.traces or (40 if given.quick else 200)
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only:
            folder = Path(given.keep or scratch, name)
            found = measure(name, folder, traces, given.seed, given.agents)
            print_scores(found)
            print_sources(found.answers)
            if given.details:
                print_mismatches(found.answers)
                print_unknown(found.answers)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
