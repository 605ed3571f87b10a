"""Set down what a proof on tasks found: its figures, and what the verdict must add to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from wmo_core import Proof, Standing, Task, conversations_of
from wmo_search import account
from wmo_search.finding_lines import quoted
from wmo_search.gates import by_finding, hidden_criteria
from wmo_search.gates.protocols import Trial
from wmo_search.gates.readings import Contest
from wmo_search.gates.task_claims import Claims
from wmo_search.gates.task_results import standing_of
from wmo_search.outlines import guessed_tools, unanswered_tools
from wmo_search.records import headline
from wmo_search.run import Run
from wmo_search.statistics import signs
from wmo_search.temperature import dropped_in_all
from wmo_search.words import count


@dataclass
class Played:
    """The `batches` of test groups that two sides have played, each task `repeats` times."""

    challenger: str
    opponent: str
    stage: str
    repeats: int
    batches: list[list[list[Task]]] = field(default_factory=list)
    tries_in_an_outage: int = 0

    @property
    def groups(self) -> list[list[Task]]:
        return [group for batch in self.batches for group in batch]


def trial_of(run: Run, played: Played, claims: Claims) -> Trial:
    contests = [contest for group in claims.groups for contest in group]
    tasks = [task for group in played.groups for task in group]
    doubts = [outcome for contest in contests for outcome in contest.doubts]
    fixed = [one.task_id for one in contests if one.is_fixed]
    broken = [one.task_id for one in contests if one.is_broken]
    theirs, own, as_judged = _standings(played, claims)
    has_conversations = any(len(contest.turns) > 1 for contest in contests)
    reach = claims.within_reach if claims.cause in ("luck", "too few") else None
    earlier = account.of(run)
    earlier_alphas = earlier.alphas_spent_on(tasks)
    proof = Proof(
        candidate=played.challenger,
        proven=claims.verdict == "better",
        regression=claims.verdict == "worse",
        verdict=claims.verdict,
        cause=claims.cause,
        may_hide_a_regression=claims.may_hide_a_regression,
        claim=f"{_claim(run, claims)} on new tasks like these{_on_the_finding(run, claims)}",
        gain=fmean(claims.scored or [0]),
        interval=claims.interval if claims.groups else None,
        alpha=run.options.alpha,
        margin=claims.question.margin,
        units=len(claims.groups),
        more_units=reach.more_groups if reach else None,
        wins=signs(claims.counted).count(1),
        losses=signs(claims.possible).count(-1),
        score=own.score,
        score_as_judged=as_judged.score if as_judged.score != own.score else None,
        counts="conversation" if has_conversations else "task",
        saving=claims.costs.saving if claims.question.seeks_cost else None,
        fixed=len(fixed),
        broken=len(broken),
        fixed_tasks=fixed,
        broken_tasks=broken,
        repeats=played.repeats,
        in_doubt=len(doubts),
        unanswered_tools=sorted(unanswered_tools(doubts)),
        earlier_runs=len(earlier_alphas),
        findings=by_finding.changes(claims.groups, run.subject.tasks, run.subject.finding),
    )
    notes = [
        *_unreported(claims),
        *_wins_by_errors(contests),
        *_guesses(contests),
        *_discounts(contests),
        *_declines(contests),
        *_left_out(played, contests),
        *account.notes(earlier_alphas, len(earlier.steered(tasks)), run.options.alpha),
    ]
    repeats = f", each played {played.repeats} times" if played.repeats > 1 else ""
    return Trial(
        proof,
        opponent=theirs,
        challenger=own,
        scored_on=_size(played, has_conversations) + repeats,
        figures=f"won {proof.wins} and lost {proof.losses} of {proof.units} test groups",
        notes=notes,
        cautions=[
            *_uneven_settings(contests),
            *hidden_criteria.cautions(contests, run.options.alpha),
        ],
        only_did_less=claims.only_did_less,
        lacks_only_the_finding=claims.lacks_only_the_finding,
        gains_elsewhere=claims.gains_elsewhere,
        within_reach=reach,
        tasks_in_doubt=[contest.task_id for contest in contests if any(contest.doubts)],
        passes_on_cut_replies=sum(outcome.passed_on_cut_reply for outcome in doubts),
        is_pass_or_fail=all(contest.lead in (-1, 0, 1) for contest in contests),
        error=next((headline(o.error or "") for o in doubts if o.owner == "infrastructure"), ""),
    )


def _standings(played: Played, claims: Claims) -> tuple[Standing, Standing, Standing]:
    """The opponent's, the challenger's as it is credited, and the challenger's as it was judged."""
    groups = claims.judged_on_both_sides or claims.groups
    theirs = [[contest.opponent.scored for contest in group] for group in groups]
    credited = [[_credited(contest, claims) for contest in group] for group in groups]
    as_judged = [[contest.challenger.scored for contest in group] for group in groups]
    return (
        standing_of(played.opponent, theirs),
        standing_of(played.challenger, credited),
        standing_of(played.challenger, as_judged),
    )


def _credited(contest: Contest, claims: Claims) -> float | None:
    score = contest.challenger.scored
    return None if score is None else score - (contest.lead - claims.shown_lead(contest))


def _size(played: Played, has_conversations: bool) -> str:
    """What was played, in the units that the proof counts."""
    groups = count(len(played.groups), "group")
    if not has_conversations:
        return f"{count(sum(map(len, played.groups)), 'test task')} in {groups}"
    conversations = sum(len(conversations_of(group)) for group in played.groups)
    text = count(conversations, "test conversation")
    return text if conversations == len(played.groups) else f"{text} in {groups}"


def _claim(run: Run, claims: Claims) -> str:
    only_agreement = run.summary.measures == "agreement"
    if not claims.question.seeks_cost:
        return "agrees with the recorded agent more often" if only_agreement else "scores higher"
    less = "costs less" if claims.costs.in_dollars else "uses fewer tokens (no price is known)"
    margin = f"{100 * run.options.margin:g} points"
    if only_agreement:
        return f"{less}, and agrees with the recorded agent at most {margin} less,"
    return f"{less}, and scores at most {margin} lower,"


def _on_the_finding(run: Run, claims: Claims) -> str:
    if not run.subject.finding or not claims.of_the_finding:
        return ""
    return f", both in all and on those of the finding {quoted(run.subject.finding)}"


def _unreported(claims: Claims) -> list[str]:
    if not claims.question.seeks_cost or not claims.costs.in_doubt:
        return []
    return [
        f"In {count(claims.costs.in_doubt, 'group')} its endpoint did not report the tokens of "
        "some call, so those count as dearer. Have the endpoint report its usage."
    ]


def _wins_by_errors(contests: Sequence[Contest]) -> list[str]:
    """An endpoint may blame a request for its own fault, in words that we do not know."""
    errors = []
    for contest in contests:
        theirs = [outcome for pair in contest.turns for outcome in pair.opponent]
        own_errors = [outcome.error or "" for outcome in theirs if outcome.owner == "candidate"]
        if own_errors and contest.counted_lead > 0:
            errors.append(own_errors[0])
    if not errors:
        return []
    return [
        f"In {len(errors)} of its wins the other side ended in an error ({headline(errors[0])}). "
        "See that the fault is that side's own."
    ]


def _uneven_settings(contests: Sequence[Contest]) -> list[str]:
    """A model may refuse one side's value, such as a temperature of 0, and take the other's."""
    pairs = [pair for contest in contests for pair in contest.turns]
    theirs = set(dropped_in_all([outcome for pair in pairs for outcome in pair.opponent]))
    own = set(dropped_in_all([outcome for pair in pairs for outcome in pair.challenger]))
    return [
        f"The {name} of the {'challenger' if name in own else 'baseline'} alone was refused, so "
        "its calls went without one. The result says nothing of that value."
        for name in sorted(theirs ^ own)
    ]


def _guesses(contests: Sequence[Contest]) -> list[str]:
    guesses = []
    for contest in contests:
        tools = guessed_tools([outcome for pair in contest.turns for outcome in pair.challenger])
        if tools and contest.counted_lead > 0:
            guesses.append(tools)
    if not guesses:
        return []
    return [
        f"{len(guesses)} of its wins rest on calls that no trace made, whose outcome the world "
        f"assumed ({', '.join(sorted(set.union(*guesses)))}). Check them with --env."
    ]


def _discounts(contests: Sequence[Contest]) -> list[str]:
    notes = []
    weights = [one.weight for one in contests if one.sure_lead > 0 and one.weight < 1]
    if worthless := weights.count(0):
        notes.append(
            f"{worthless} more passes came of doing less than the baseline, and do not count: it "
            "drops the same work where that is right, or no task that passes shows that it does "
            "not."
        )
    if lessened := [weight for weight in weights if weight]:
        notes.append(
            f"{len(lessened)} of its wins came of doing less than the baseline, and count as "
            f"little as {min(lessened):.0%} in the test, since few tasks that pass need that work."
        )
    return notes


def _declines(contests: Sequence[Contest]) -> list[str]:
    """A judge that looks for a wrong write also passes an agent that stalls, or lies about it."""
    wins = [one for one in contests if one.counted_lead > 0]
    left_out = [{tool for pair in one.turns for tool in pair.left_out} for one in wins]
    if not any(left_out):
        return []
    tools = ", ".join(sorted(set.union(*left_out)))
    return [
        f"In {sum(map(bool, left_out))} of its wins it left out a write ({tools}), and made no "
        "other. Read one, to see that it declines as you want, and does not just stall."
    ]


def _left_out(played: Played, contests: Sequence[Contest]) -> list[str]:
    notes = []
    if played.tries_in_an_outage:
        notes.append(
            f"Both sides failed {played.tries_in_an_outage:,} tries in a row, unlike the rest. "
            "That looks like an outage, so those are left out."
        )
    tasks = sum(map(len, played.groups))
    if unknown := tasks - sum(len(contest.turns) for contest in contests):
        notes.append(
            f"Nothing is known of {count(unknown, 'task')} on which neither side could be judged."
        )
    return notes
