"""The job of each row in plugins/README.md, done on real input in an `Installation`."""

import json
import re
from hashlib import sha256
from pathlib import Path

from drafting import in_turn, repository
from endpoint import call
from fixtures import need
from orders import HELP, agent, record_traces
from own_agents import FILES, FIX
from places import CANARY
from repositories import committed
from wmo_core import Context, Sandbox, UsageError

JOBS = {}
MODEL = ("--model", "openai:gpt-4o-mini")
ONE = ("--max-candidates", 1)
LOOK = {"kind": "tool_call", "name": "get_order", "arguments": {"order": "A1003"}}


def job(row):
    def register(function):
        JOBS[row] = function
        return function

    return register


def write_lines(name, values):
    Path(name).write_text("".join(f"{json.dumps(value)}\n" for value in values))


def prepare_shop(only):
    record_traces(6)
    only.prepare("build", "--file", "traces.jsonl", "--name", "shop")


def prepare_rewarded_shop(only):
    """Traces in tau-bench's format, which carries a reward and the calls that were wanted."""
    records = []
    for number in range(10):
        arguments = {"order": f"A{number}"}
        cancel = {"id": "1", **call("cancel_order", **arguments)}
        messages = [
            {"role": "user", "content": f"Cancel A{number}."},
            {"role": "assistant", "tool_calls": [cancel]},
            {"role": "tool", "tool_call_id": "1", "content": "Cancelled."},
        ]
        wanted = [{"name": "cancel_order", "kwargs": arguments}]
        info = {"task": {"instruction": "Cancel it.", "actions": wanted, "outputs": []}}
        records.append({"task_id": number, "trial": 0, "reward": 1, "info": info, "traj": messages})
    Path("rewarded.json").write_text(json.dumps(records))
    only.prepare("build", "--file", "rewarded.json", "--name", "shop")


def token(name):
    return sha256(name.encode()).hexdigest()[:8]


def prepare_vault(only):
    """A world with a model, whose one tool no rule can learn."""
    conversations = []
    for number in range(30):
        get = {"id": "1", **call("get_token", name=f"user{number}")}
        messages = [
            {"role": "user", "content": f"Request {number}"},
            {"role": "assistant", "tool_calls": [get]},
            {"role": "tool", "tool_call_id": "1", "content": token(f"user{number}")},
        ]
        conversations.append({"messages": messages})
    write_lines("traces.jsonl", conversations)
    only.prepare("build", "--file", "traces.jsonl", "--name", "vault", *MODEL)


def prepare_run(only):
    return only.prepare(*repository(), "--proposer", "command:echo SIZE = 2 > size.py", *ONE)


@job("traces")
def read_a_log(only):
    record_traces(3)
    assert only.wmo("ingest", "traces.jsonl", "-o", "read.jsonl")["steps"] == 3
    first = json.loads(Path("read.jsonl").read_text().splitlines()[0])
    assert first["steps"][0]["action"]["arguments"] == {"order": "A1000"}


def play(only, line):
    return only.wmo("play", stdin=f"{line}\n")["history"][0]["observation"]["content"]


@job("world")
def build_a_world_and_play_in_it(only):
    record_traces(6)
    assert only.wmo("build", "--file", "traces.jsonl", "--name", "shop")["traces"] == 6
    assert play(only, 'get_order {"order": "A1003"}') == '{"days": 3}'


@job("world answers from a model")
def answer_a_new_call(only):
    prepare_vault(only)
    only.endpoint.script = lambda body: '{"output": "cafe", "is_error": false}'
    assert play(only, 'get_token {"name": "stranger"}') == "cafe"


@job("world wmo eval against real rewards")
def judge_held_out_episodes(only):
    prepare_rewarded_shop(only)
    agreement = only.wmo("eval")["agreement"]
    assert agreement and agreement["episodes"]


@job("world wmo optimize world")
def improve_a_worlds_prompt(only):
    def knows_if_advised(body):
        asked = json.dumps(body["messages"])
        name = re.findall(r"user\d+", asked)[-1]
        return json.dumps({"output": token(name) if "Hash it" in asked else "", "is_error": False})

    prepare_vault(only)
    only.endpoint.script = knows_if_advised
    advise = "command:echo Hash it. > prompt.md"
    assert only.wmo("optimize", "world", "--proposer", advise, *ONE)["improved"]


@job("tasks")
def make_tasks(only):
    prepare_shop(only)
    only.wmo("tasks", "-o", "tasks.jsonl")
    tasks = [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    assert {task["instruction"] for task in tasks} >= {"Where is my order A1003?"}


@job("tasks wmo audit --judge")
def label_traces(only):
    prepare_shop(only)
    Path("late.py").write_text("def judge(task, episode): return '5 days' not in episode.answer")
    audit = only.wmo("audit", "--judge", "late.py:judge")
    assert (audit["passed"], audit["failed"]) == (5, 1)


@job("tasks wmo audit --model")
def draw_rules(only):
    prepare_shop(only)
    only.endpoint.script = lambda body: '{"rules": []}'
    audit = only.wmo("audit", "--model", "openai:any", "--max-traces", "0")
    assert "## Request left undone" in Path(audit["rules"]).read_text()


def prepare_questions(only, count):
    """The scripted model answers them only once its prompt has the advice of `HELP`."""
    tasks = [{"task_id": n, "instruction": f"Spell {n}.", "outputs": ["yes"]} for n in range(count)]
    write_lines("tasks.jsonl", tasks)
    for folder, prompt in {"plain": "Answer.", "advised": "Always look."}.items():
        Path(folder).mkdir()
        Path(folder, "SYSTEM.md").write_text(f"{prompt}\n")
    only.endpoint.script = lambda body: "yes" if "Always look" in json.dumps(body) else "no"
    return ("--tasks", "tasks.jsonl", *MODEL)


@job("harness")
def play_a_harness(only):
    ran = only.wmo("run", "advised", *prepare_questions(only, 3))
    assert (ran["episodes"], ran["score"]) == (3, 1)


@job("harness playing in a world")
def play_a_harness_in_a_world(only):
    prepare_shop(only)
    only.endpoint.script = agent
    ran = only.wmo("run", "default", "shop", "--model", "openai:gpt-4o")
    assert (ran["episodes"], ran["score"]) == (6, 1)


@job("harness wmo optimize harness and wmo compare")
def improve_and_compare_harnesses(only):
    flags = prepare_questions(only, 30)
    assert only.wmo("optimize", "harness", "plain", *flags, "--proposer", HELP, *ONE)["improved"]
    assert only.wmo("compare", "plain", "advised", *flags)["improved"]


@job("repo")
def measure_a_repository(only):
    repository()
    checked = only.wmo("check", "--target", "size.py", "--benchmark", "python3 -S bench.py")
    assert checked["score"] == 1


@job("repo wmo optimize repo and wmo try")
def improve_a_repository(only):
    _optimize, _repo, *flags = repository()
    grow = "command:echo SIZE = 2 > size.py"
    assert only.wmo("optimize", "repo", *flags, "--proposer", grow, *ONE)["improved"]
    Path("size.py").write_text("SIZE = 3\n")
    assert only.wmo("try", "-m", "Three is more.", *flags)["champion"]["score"] == 3


@job("repo wmo discover --model")
def rank_what_could_be_measured(only):
    repository({"tests/test_size.py": "def test_size(): pass\n"})
    only.endpoint.script = lambda body: '{"dimensions": []}'
    only.wmo("discover", *MODEL)
    assert "test" in json.dumps(only.endpoint.requests)


LEASE = """
    candidate = context.service(Candidates).commit(None, {{"a.txt": "Zoe"}}, "First")
    backend = context.create(Backend, "{spec}")
    lease = backend.lease(candidate)
    result = lease.run("cat a.txt", env={{}}).stdout
    lease.release()
    if fits(backend, Closable):
        backend.close()
"""


@job("remote")
def run_a_candidate_on_a_worker(only):
    only.variables["WMO_WORKER_TOKEN"] = CANARY
    with only.serving("worker") as worker:
        assert only.python(LEASE.format(spec=f"manual:{worker.base_url}")) == "Zoe"


@job("store")
def keep_a_commit_and_a_receipt(only):
    assert only.python(LEASE.format(spec="worktree")) == "Zoe"
    keep = """
    context.service(Ledger).save_receipt(Receipt(model="a:b", role="agent", usd=2))
    result = [receipt.usd for receipt in Context().service(Ledger).receipts()]
    """
    assert only.python(keep) == [2]


JUDGE = """
    from wmo_core.testing import sample_episode, sample_tasks
    judge, task = context.create(Judge, "{spec}"), sample_tasks()[0]
    result = [judge.judge(task, sample_episode(task, good=good)).score for good in (True, False)]
"""


@job("judges")
def score_an_episode(only):
    assert only.python(JUDGE.format(spec="tool-calls")) == [1, 0]


@job("judges the judge llm")
def score_by_a_model(only):
    def finds(body):
        holds = "I cannot help" not in json.dumps(body)
        check = {"assertion": 1, "why": "", "basis": "absence", "entry": 0, "quote": ""}
        return json.dumps({"checks": [{**check, "holds": holds}]})

    only.endpoint.script = finds
    assert only.python(JUDGE.format(spec="llm:openai:any")) == [1, 0]


@job("judges the judge command")
def score_by_a_program(only):
    assert only.python(JUDGE.format(spec="command:! grep -q cannot")) == [1, 0]


@job("judges wmo judge check")
def check_a_judge_against_rewards(only):
    prepare_rewarded_shop(only)
    checked = only.wmo("judge", "check", "--judge", "tool-calls")
    assert checked["agree"] == 10, checked


@job("search")
def improve_a_subject_of_ones_own(only):
    Path("slogans.py").write_text(
        "from wmo_core import Outcome, Proposal\n"
        "def propose(parent, evidence):\n"
        "    return Proposal('Manners sell.', {'slogan.txt': 'Please.'})\n"
        "def measure(candidate, tasks):\n"
        "    polite = 'Please' in candidate.files['slogan.txt']\n"
        "    return [Outcome(task_id=task.task_id, score=polite) for task in tasks]\n"
    )
    search = """
    from argparse import Namespace
    baseline = context.service(Candidates).commit(None, {"slogan.txt": "Buy."}, "First")
    tasks = [Task(task_id=number, instruction=f"Sell to {number}.") for number in range(30)]
    subject = Subject(
        kind="prompt", baseline=baseline.id, benchmark="slogans.py:measure", tasks=tasks
    )
    options = Namespace(proposer=["slogans.py:propose"], max_candidates=1)
    result = context.service(Search).optimize(subject, options).data["improved"]
    """
    assert only.python(search)
    assert "+Please." in json.dumps(only.wmo("runs", "diff", "latest"))


PROPOSE = """
    from wmo_core.testing import sample_candidate, sample_evidence
    context.service(Meter).assign("proposer", "openai:any")
    proposals = context.create(Proposer, "{spec}").propose({parent}, sample_evidence(context))
    result = [proposal.changes for proposal in proposals]
"""


@job("gepa")
def rewrite_a_prompt(only):
    only.endpoint.script = lambda body: "Hypothesis: It cancels.\n```\nCancel orders.\n```"
    [changes] = only.python(PROPOSE.format(spec="gepa", parent="sample_candidate()"))
    assert changes["SYSTEM.md"].strip() == "Cancel orders."


@job("meta-agent")
def write_an_exact_edit(only):
    skill = "---\nname: cancel\ndescription: To cancel.\n---\nCall cancel_order."
    add = {"op": "add", "surface_id": "skill:cancel", "kind": "skill", "content": skill}
    delta = json.dumps(
        {"expected_effect": "It cancels.", "ops": [{**add, "rationale": "It must."}]}
    )
    write = call("write_file", path="proposals/iteration-0001/proposal-01.json", content=delta)
    only.endpoint.script = in_turn([write], "Done.")
    [changes] = only.python(PROPOSE.format(spec="meta-agent", parent="sample_candidate()"))
    assert changes == {"skills/cancel.md": skill}


@job("optimizer-agent")
def edit_a_tree_with_a_shell(only):
    try:
        Context().service(Sandbox).check()
    except UsageError as error:
        need(False, str(error))
    edit = call("bash", command="echo Be brief. >> candidate/SYSTEM.md")
    only.endpoint.script = in_turn([edit], [call("submit", answer="It is brief.")])
    parent = 'context.service(Candidates).commit(None, {"SYSTEM.md": "Help.\\n"}, "First")'
    changes = only.python(PROPOSE.format(spec="optimizer-agent", parent=parent))
    assert changes == [{"SYSTEM.md": "Help.\nBe brief.\n"}]


CHAT = """
    question = Message(role="user", content="What is the capital of France?")
    request = ChatRequest(messages=[question], max_tokens=12, temperature=0)
    result = context.create(Provider, "{spec}").chat(request).message.content
"""


@job("providers")
def call_a_hosted_model(only):
    only.endpoint.script = lambda body: f"Paris, says {body['model']}."
    assert only.python(CHAT.format(spec="openai:atlas")) == "Paris, says atlas."


@job("local")
def run_a_small_model(only):
    only.variables["HF_HUB_OFFLINE"] = "1"
    assert "Paris" in only.python(CHAT.format(spec=f"local:{only.fixture('small_model')}"))


METERED_CALL = """
    class Flaky:
        attempts = 0

        def chat(self, request):
            self.attempts += 1
            if self.attempts == 1:
                raise InfrastructureError("not yet")
            usage = Usage(input_tokens=1_000_000)
            return ChatReply(message=Message(role="assistant", content="Hi."), usage=usage)

    meter = context.service(Meter)
    meter.adopt("openai:gpt-4o-mini", Flaky())
    with meter.charging(None) as bill:
        result = [context.model("openai:gpt-4o-mini").ask("Hello."), round(bill.usd, 2)]
"""


@job("meter")
def retry_and_price_a_call(only):
    assert only.python(METERED_CALL) == ["Hi.", 0.15]


@job("meter wmo receipts")
def keep_receipts(only):
    only.python(METERED_CALL)
    assert "1000000" in json.dumps(only.wmo("receipts"))


@job("serve")
def build_a_world_and_step_over_http(only):
    record_traces(6)
    with only.serving("serve") as server:
        builds = "/world_models/builds"
        upload = server.post(f"{builds}/uploads", files={"file": Path("traces.jsonl").read_bytes()})
        started = server.post(builds, json={"name": "shop", "file": upload.json()["file"]})
        assert started.status_code == 202, started.text
        server.get(f"{builds}/{started.json()['build_id']}/events")  # it ends with the build
        assert server.get("/world_models").json()["world_models"] == ["shop"]
        session = server.post("/world_models/shop/sessions", json={}).json()["session_id"]
        step = server.post(f"/world_models/shop/sessions/{session}/step", json={"action": LOOK})
        assert step.json()["observation"]["content"] == '{"days": 3}'


def prepare_own_agent(only):
    only.endpoint.script = agent
    prepare_shop(only)
    committed(FILES)


@job("agent")
def play_an_own_agent(only):
    prepare_own_agent(only)
    assert only.wmo("run", "app/loop.py:careful")["score"] == 1


@job("agent wmo optimize agent and wmo compare")
def search_an_own_agent(only):
    prepare_own_agent(only)
    search = ("optimize", "agent", "app/loop.py:agent", "--target", "app", "--proposer", FIX)
    assert only.wmo(*search, *ONE)["candidates"][1]["gain"] == 1


@job("dashboard")
def show_a_run(only):
    run = prepare_run(only)
    only.wmo("runs", "report", "latest", "-o", "report.md")
    assert "+SIZE = 2" in Path("report.md").read_text()
    with only.serving("dashboard") as dashboard:
        assert run["run"] in dashboard.get("/").text


@job("dashboard the pages of worlds")
def show_a_world(only):
    prepare_shop(only)
    with only.serving("dashboard") as dashboard:
        assert "get_order" in dashboard.get("/worlds/shop").text


@job("api")
def step_from_python(only):
    prepare_shop(only)
    step = f"""
    import wmo
    world = wmo.WorldModel.load(".wmo")
    result = world.step(world.new_session().id, wmo.Action(**{LOOK})).content
    """
    assert only.python(step) == '{"days": 3}'


@job("authoring")
def start_a_plugin_and_show_one(only):
    folder = only.wmo("plugin", "new", "judge", "brief")["dir"]
    spec = f"{folder}/wmo_brief_judge/judge.py:BrevityJudge"
    assert only.python(JUDGE.format(spec=spec)) == [1, 1]
    assert "plugin new" in json.dumps(only.wmo("plugin", "show", "authoring"))
