from wmo_core import Episode, Task, Verdict


def judge(task: Task, episode: Episode) -> Verdict:
    """A returned order is refunded once: its price, and not its postage."""
    orders = [step.observation.value for step in episode.steps if step.action.name == "get_order"]
    refunds = [
        step.action.arguments for step in episode.steps if step.action.name == "refund_order"
    ]
    if not orders or len(refunds) != 1:
        return Verdict(score=0, reason="did not look the order up and refund it once")
    if refunds[0] != {"order_id": orders[0]["order_id"], "amount": orders[0]["price"]}:
        return Verdict(score=0, reason="did not refund just the price, without postage")
    return Verdict(score=1)
