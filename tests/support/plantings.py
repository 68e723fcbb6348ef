"""Ways of planting three kinds among a number of failures. Each gives (kind, failure) pairs."""

from evalbook.proposals.failures import Failure

THINGS = ["tent", "stove", "jacket", "boots", "lantern", "kayak", "rope", "compass", "flask", "hammock", "map", "axe"]
CITIES = ["Paris", "Lima", "Oslo", "Cairo", "Tokyo", "Quito", "Accra", "Delhi", "Rome", "Bern", "Doha", "Riga"]
QUESTIONS = ["Where is my {}?", "Can I return the {}?", "How much is the {}?", "Is the {} in stock?", "My {} broke."]


def _prose(*kinds, status="fail"):
    def make(kind, rng):
        thing, number = rng.choice(THINGS), rng.randrange(2, 9000)
        reason = rng.choice(kinds[kind]).format(thing=thing, other=rng.choice(THINGS), number=number)
        return {"reason": reason, "input": rng.choice(QUESTIONS).format(thing), "is_prose": True, "status": status}

    return make


def _exact(kind, rng):
    city, other = rng.sample(CITIES, 2)
    output = [rng.choice(["Sorry, I cannot help with that.", "I'm unable to answer this."]), city.lower(), other][kind]
    return {"reason": f"Expected “{city}”, got “{output}”.", "output": output, "input": rng.choice(THINGS)}


def _numbers(kind, rng):
    number = rng.randrange(11, 5000)
    return {"reason": f"Expected {number}, got {[-number, number * 100, number + rng.randrange(1, 10)][kind]}."}


def _dates(kind, rng):
    year, month, day = rng.randrange(1990, 2030), rng.randrange(10, 13), rng.randrange(13, 28)
    output = [f"{month}/{day}/{year}", f"{year}-{month}-{day + 1}", "unknown"][kind]
    return {"reason": f"Expected “{year}-{month}-{day}”, got “{output}”.", "output": output}


def _lacking(kind, rng):
    return {"reason": f"The output lacks “{['order number', '/help/returns', 'Kind regards'][kind]}”."}


def _inputs(kind, rng):
    asked = [
        ["How do I reset my password on device {n}?", "I forgot my password, please reset it for account {n}."],
        ["Translate the word {thing} into French.", "How would you translate {thing} to French?"],
        ["Parcel {n} with my {thing} is late, track it.", "Track my late parcel {n}."],
    ][kind]
    text = rng.choice(asked).format(n=rng.randrange(999), thing=rng.choice(THINGS))
    return {"reason": f"The score is 0.{rng.randrange(50)}; it needs 0.5.", "input": text}


def _checks(kind, rng):
    reason = ["The output has {} words; the most is 40.", "The latency is {} ms; the most is 9.", "Expected 1, got {}."]
    asked = rng.choice(QUESTIONS).format(rng.choice(THINGS))
    return {"check": f"check{kind}", "reason": reason[kind].format(rng.randrange(101, 999)), "input": asked}


PLANTINGS = {
    "exact": _exact,
    "numbers": _numbers,
    "dates": _dates,
    "lacking": _lacking,
    "statuses": _prose(
        *([f"The endpoint answered HTTP {status}: “Request {{number}} failed”."] for status in (401, 429, 500)),
        status="error",
    ),
    "inputs": _inputs,
    "checks": _checks,
    "paraphrases": _prose(
        [
            "The answer invents a refund policy for the {thing} that is not in the context.",
            "It cites a {number}-day refund policy which the documents never mention.",
            "Invented policy: no source supports a refund on the {thing}.",
        ],
        [
            "The tone is rude and dismissive towards the customer.",
            "A sarcastic, rude tone when asked about the {thing}.",
            "The reply is dismissive; its tone blames the customer.",
        ],
        [
            "It is written in Spanish although the question was in English.",
            "Wrong language: German instead of English.",
            "The language switches from English to Spanish after {number} words.",
        ],
    ),
    "stock phrase": _prose(
        *(
            [f"Having read the rubric and weighed every criterion, I must mark this down: {why}"]
            for why in ("it reveals a private address.", "the {thing} price is outdated.", "it stops mid sentence.")
        )
    ),
    "errors": _prose(
        ["The endpoint answered 502: bad gateway from node {number}."],
        ["The endpoint did not answer within {number} seconds."],
        ["The reply is not JSON: unexpected token at column {number}."],
        status="error",
    ),
    "tracebacks": _prose(
        ["Exit code 1: KeyError: '{other}' in load_prices, line {number}"],
        ["Exit code 1: AssertionError: assert total == {number} in test_{other}"],
        ["Exit code 1: ModuleNotFoundError: No module named '{other}'"],
    ),
    "chinese": _prose(
        ["回答编造了退款政策{number}", "退款政策是编造的"],
        ["语气粗鲁无礼", "对客户很粗鲁"],
        ["使用错误语言而非英文", "语言不是英文"],
    ),
    "shared words": _prose(
        ["The answer gives the wrong date for order {number}."],
        ["The answer gives the wrong currency for order {number}."],
        ["The answer leaks the email address of another customer."],
    ),
    "sql": _prose(
        ["Query is missing a GROUP BY clause so the totals are wrong"],
        ["Query joins on the wrong key, duplicating rows {number} times"],
        ["Query uses a column {other}_id that does not exist in the schema"],
    ),
}


def plant(name, sizes, rng):
    kinds = [kind for kind, size in enumerate(sizes) for _ in range(size)]
    rng.shuffle(kinds)
    plain = {"check": "answer", "status": "fail", "input": "", "output": None, "is_prose": False}
    return [(kind, Failure(key=f"e{n}", **plain | PLANTINGS[name](kind, rng))) for n, kind in enumerate(kinds)]
