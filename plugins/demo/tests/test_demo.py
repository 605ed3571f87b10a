"""The demo's steps and its honesty. The models here are scripted, and prove nothing of agents."""

import json
import shlex
from pathlib import Path

from endpoint import call
from wmo_core import Action, Context, ToolCall
from wmo_core.testing import check_command
from wmo_demo.customers import customers
from wmo_demo.shop import Shop

CUSTOMERS = {customer.says: customer for customer in customers()}


def pupil(can_serve):
    """A model that needs examples, and even then serves only some customers."""

    def script(body):
        system, *_, last = body["messages"]
        customer = CUSTOMERS.get(last["content"])
        if customer and "worked examples" in system["content"] and can_serve(customer):
            return [call(customer.call.name, **customer.call.arguments)]
        return "Thank you."

    return script


def test_no_two_customers_share_a_phrasing_or_a_value():
    values = [value for one in CUSTOMERS.values() for value in one.call.arguments.values()]
    phrasings = set(CUSTOMERS)
    for value in values:
        phrasings = {phrasing.replace(value, "") for phrasing in phrasings}
    assert len(phrasings) == 100
    assert len(set(values)) == len(values)


def test_the_shop_remembers_writes_and_refuses_mistakes():
    shop, order = Shop(), {"order_id": customers()[0].call.arguments["order_id"]}

    def step(tool, **arguments):
        return shop.step(Action.of(ToolCall(name=tool, arguments=arguments)))

    shop.reset()
    step("cancel_order", **order)
    assert "cancelled" in step("get_order_status", **order).content
    assert step("change_delivery_city", **order, city="Oslo").is_error
    assert step("cancel_order", order_id=[1]).is_error
    assert step("count_product", product="unicorn").is_error
    shop.reset()
    assert "cancelled" not in step("get_order_status", **order).content


def test_a_proven_gain_is_told_with_its_evidence_and_what_to_try_next(wmo, endpoint):
    endpoint.script = pupil(lambda customer: True)
    ran = wmo("demo", "--model", "openai:any", "--root", "my root")
    assert ran.status == 0, ran.err
    assert "Proven better: it won 20 and lost 0 of 20" in ran.out
    assert "The gain holds in the real shop." in ran.out
    assert "0% (0 to 16)  100% (84 to 100)" in ran.out
    assert "What earned the gain: 8 worked examples" in ran.out
    bills = [line.split(" model calls")[0] for line in ran.out.splitlines() if "calls," in line]
    assert sum(int(bill.split()[-1]) for bill in bills) == endpoint.calls
    for line in ran.out.splitlines():
        if line.startswith("  wmo runs"):
            assert wmo(*shlex.split(line.split("  ")[1])[1:]).status == 0
    recorded = Path("my root/demo/traces.jsonl").read_text()
    fresh = Path("my root/demo/fresh.jsonl").read_text().splitlines()
    assert not any(json.loads(task)["instruction"] in recorded for task in fresh)


def test_it_claims_no_gain_that_is_missing_or_lost_and_can_run_twice(wmo, endpoint):
    endpoint.script = pupil(lambda customer: False)
    first = check_command("demo", ["--model", "openai:any"], context=Context()).text
    assert "No gain was proven" in first and "earned" not in first
    endpoint.script = pupil(lambda customer: not customer.fresh)
    assert "The gain does not hold in the real shop." in wmo("demo", "--model", "openai:any").out
    assert [run["improved"] for run in wmo("runs", "list", "--json").json] == [True, False]


def test_a_step_that_fails_stops_the_demo_with_its_message_and_status(wmo):
    ran = wmo("demo", "--model", "local:./nowhere")
    assert ran.status == 2
    assert "./nowhere is not a folder" in ran.err
    assert "Traceback" not in ran.err
    assert "[4/4]" not in ran.err
