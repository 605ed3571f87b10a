"""`--dry-run`: the most that a run would play, and a rough idea of what that would cost."""

from statistics import fmean

from wmo_core import Receipts, Report, Task, Usage, table
from wmo_search import telling
from wmo_search.gates import repeats, tasks
from wmo_search.run import Run
from wmo_search.splits import spread

CHARACTERS_A_TOKEN, REPLY_TOKENS, USUAL_CALLS = 4, 100, 3


def estimate(run: Run) -> Report:
    rollouts, calls, usage, usd = most_rollouts(run), 0, Usage(), None
    if run.subject.tasks:
        fixed = sum(map(len, run.candidate(run.baseline).files.values()))
        fixed += sum(len(tool.model_dump_json()) for tool in run.subject.tools)
        calls = round(rollouts * fmean(map(_calls, run.subject.tasks)))
        prompt = fixed + fmean(map(_characters, run.subject.tasks))
        one = Usage(input_tokens=round(prompt / CHARACTERS_A_TOKEN), output_tokens=REPLY_TOKENS)
        usage = Usage(input_tokens=one.input_tokens * calls, output_tokens=REPLY_TOKENS * calls)
        if model := run.subject.models.get("agent"):
            prices = (book.price(model, one) for book in run.context.every(Receipts).values())
            usd = next((price * calls for price in prices if price is not None), None)
    split = {name: len(spread(groups)) for name, groups in run.plan.split}
    data = {
        "dry_run": True,
        "candidates": run.options.max_candidates,
        "tasks": split,
        "provable": not telling.too_few(run),
        "rollouts": rollouts,
        "calls": calls,
        **usage.model_dump(include={"input_tokens", "output_tokens"}),
        "usd": usd,
    }
    rows = [("rollouts", f"about {rollouts:,} at most, and fewer as losers stop early")]
    if calls:
        rows += [
            ("tasks", ", ".join(f"{count} {name}" for name, count in split.items())),
            (
                "agent",
                f"about {calls:,} calls and {usage.input_tokens + usage.output_tokens:,} tokens",
            ),
            ("cost", "price unknown" if usd is None else f"about ${usd:,.2f}"),
        ]
    note = "Nothing was run. The calls of proposers, judges and the world are not counted."
    return Report(data, f"{table(rows)}\n\n{note}")


def most_rollouts(run: Run) -> int:
    options, split = run.options, run.plan.split
    tried = 0 if run.plan.challenger else options.max_candidates
    if run.subject.tasks:
        train, validation, test = (len(spread(groups)) for _, groups in split)
        raced = min(validation, options.screen_tasks) * options.k
        most = tried * min(train, tasks.STUDY_BATCH) + (tried + 1) * raced + 2 * test * options.k
    elif options.deterministic:
        most = 1 + max(1, tried)
    else:
        play_off = sum(min(size, tried) for size in repeats.PLAY_OFF) * repeats.PLAY_OFF_PAIRS
        most = 1 + 2 * (tried * repeats.SCREEN_PAIRS + play_off + options.max_pairs)
    return min(most, options.max_rollouts or most)


def _calls(task: Task) -> int:
    return sum(message.role == "assistant" for message in task.reference) or USUAL_CALLS


def _characters(task: Task) -> float:
    """The mean prompt of an episode's calls: all the history, and half of what follows."""
    history, reference = (
        sum(len(m.content) for m in part) for part in (task.history, task.reference)
    )
    return len(task.instruction) + history + reference / 2
