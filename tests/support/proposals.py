from tests.support.server import wait_for

NUMBER = {"id": "answer", "scorer": "number"}
TOTALS = {f"o{n}": str(101 + 7 * n) for n in range(12)}
IN_CENTS = TOTALS | {key: f"{TOTALS[key]}00" for key in list(TOTALS)[:5]}


def clusters(api, scope, scope_id):
    return api.get("clusters", scope=scope, scope_id=scope_id)["clusters"]


def drafts(api, scope_id, count, scope="report"):
    """From the largest cluster."""
    choice = {"scope": scope, "scope_id": scope_id, "key": clusters(api, scope, scope_id)[0]["key"]}
    return [api.post("proposals", choice) for _ in range(count)]


def draft(api, scope_id, scope="report"):
    return drafts(api, scope_id, 1, scope)[0]


def failing_report(api):
    suite = api.create_suite(TOTALS, [NUMBER])
    return suite, api.evaluate(suite, IN_CENTS)["evaluation_id"]


def with_card(api, proposal):
    return wait_for(lambda: (now := api.get(f"proposals/{proposal['id']}"))["card_id"] and now, "the card")
