"""`default` is one agent of the traces, with a template that each task fills."""

from pathlib import Path

from library import agent, asks, log, save, user

RUN = ("run", "default", "--model", "openai:m", "--json")
DESK = "You work at the lending desk. Reply as {{json}} or {x}. Member id: %s. Be brief and kind."
CELLAR = "Shelve returned books in the cellar, and never talk to members of the public."


def talk(number, prompt, tool):
    return log(f"t{number}", user(f"Job {number}"), asks(tool, "ok"), agent("Done."), prompt=prompt)


DESKS = [
    talk(n, DESK % member, "get_loan") for n, member in enumerate(["M1", "M22", "{{member_id}}"])
]
CELLARS = [talk(n, CELLAR, "shelve") for n in (7, 8)]


def prompts_and_tools(wmo, endpoint):
    endpoint.requests.clear()
    wmo(*RUN)
    prompts = {request["messages"][0]["content"] for request in endpoint.requests}
    return prompts, {tool["function"]["name"] for r in endpoint.requests for tool in r["tools"]}


def test_the_commonest_agent_is_taken_and_each_task_gets_its_own_prompt_back(wmo, endpoint):
    built = wmo("build", "--file", save(CELLARS + DESKS))
    assert "2 different agents" in built.out and "--agent" in built.out
    recorded = {one["messages"][0]["content"] for one in DESKS}
    assert prompts_and_tools(wmo, endpoint) == (recorded, {"get_loan"})


def test_another_agent_stays_picked_when_the_ranks_change(wmo, endpoint):
    wmo("build", "--file", save(CELLARS + DESKS))
    assert wmo("build", "--add", "--agent", 3).status == 2
    wmo("build", "--add", "--agent", 2)
    assert prompts_and_tools(wmo, endpoint) == ({CELLAR}, {"shelve"})
    wmo("build", "--file", save([talk(n, CELLAR, "shelve") for n in range(10, 20)] + DESKS))
    assert prompts_and_tools(wmo, endpoint) == ({CELLAR}, {"shelve"})


def test_a_variable_keeps_the_name_that_the_user_gave_it(wmo):
    wmo("build", "--file", save(DESKS), "--variable", "member_id=reader")
    assert 'Did you mean "reader"' in wmo("build", "--add", "--variable", "readr=x").err
    assert wmo("build", "--add", "--variable", "reader=json").status == 2
    wmo("build", "--file", "traces.jsonl")
    wmo("harness", "export", "default", "mine")
    assert Path("mine/SYSTEM.md").read_text().strip() == DESK % "{{reader}}"
