import html
import re

from tests.support.api import EXACT
from tests.support.experiments import run_experiment
from tests.support.fake_endpoints import FakeEndpoint, completion


def test_the_file_on_an_experiments_page_repeats_a_variant_with_no_server(api, site, evalbook, tmp_path, request):
    fake = FakeEndpoint(lambda call: completion("4" if "Think" in call.message else "5"))
    request.addfinalizer(fake.stop)
    priced = {"prices": {"input": 1, "output": 1}, "parameters": {"max_tokens": 9}}
    fake.model(
        api, base_url=f"{fake.url}/v1?key=in-the-query", api_key="saved-key", headers={"X-Team": "saved-team"}, **priced
    )
    # A judge on another server, whose name would make the same variable.
    grader = FakeEndpoint(lambda _: completion('{"reason": "Right.", "verdict": "pass"}'))
    request.addfinalizer(grader.stop)
    grader.model(api, name="Small", api_key="saved-too", **priced)
    judge = {"id": "judged", "scorer": "judge", "config": {"model": "Small", "rubric": "relevance"}}
    # The dataset's own output is wrong, and must not be what is scored.
    suite = api.create_suite([{"input": "2+2", "expected": "4", "output": "3"}], [EXACT, judge])
    variants = {
        name: {"model": "small", "messages": [{"role": "user", "content": name + " {{ input }}"}]}
        for name in ("Answer", "Think")
    }
    experiment = run_experiment(api, suite, variants, execution_mode="managed_prompt", budget_usd=2)

    section = site.text(f"experiments/{experiment['id']}").partition('id="ci"')[2]
    text, command = map(html.unescape, re.findall(r"<pre>(.*?)</pre>", section, re.DOTALL))
    examples = site.get(html.unescape(re.search(r'href="([^"]+/export[^"]*)"', section)[1]))
    (tmp_path / "suite.yaml").write_text(text)
    (tmp_path / f"{suite['dataset']['name']}-v1.jsonl").write_bytes(examples.content)
    result = evalbook(
        *command.split()[1:],
        SMALL_API_KEY="ci-judge",
        SMALL_API_KEY_2="ci-key",
        SMALL_X_TEAM="ci-team",
        SMALL_KEY="ci-query",
    )

    assert result.returncode == 0, result.stdout + result.stderr
    assert "budget_usd: 2" in text
    assert not re.search("saved-|in-the-query", section)
    assert grader.requests[-1].headers["Authorization"] == "Bearer ci-judge"
    sent = fake.requests[-1]
    assert (sent.message, sent.headers["Authorization"]) == ("Think 2+2", "Bearer ci-key")
    assert (sent.headers["X-Team"], sent.path.partition("?")[2]) == ("ci-team", "key=ci-query")
