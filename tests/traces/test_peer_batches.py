from tests.support.peer import link_codebook  # noqa: F401

TIMES = {"started_at": "2026-10-15T10:00:00Z", "ended_at": "2026-10-15T10:00:02Z"}


def batch(job, version, **more):
    common = {"trace_id": f"cb-12-job-{job:08}", "status": "ok"} | TIMES
    attempt = {"kind": "llm", "parent_span_id": "run", "usage": {"input_tokens": version, "cost_usd": 0.5}}
    spans = [
        {"span_id": "run", "kind": "run", "output": f"v{version} for ada@example.com", "links": [{"kind": "card"}]},
        attempt | {"span_id": f"try-{version}", "attributes": {"codebook.sso_call_key_prefix": "job:9:"}},
        {"span_id": "verdict", "parent_span_id": "run", "kind": "evaluator", "purpose": "evaluation"},
        {"span_id": "broken", "started_at": "yesterday"},
    ]
    return {"batch_id": f"cb-job-{job}-v{version}", "spans": [common | span for span in spans]} | more


def test_the_highest_version_wins_and_the_senders_expiry_holds(api_on_both, link_codebook):  # noqa: F811
    api, link = api_on_both, link_codebook(api_on_both).link
    for job, versions, duplicates in [(1, [2, 10, 10], [False, False, True]), (2, [10, 2], [False, True])]:
        answers = [link.call("traces", **batch(job, version)) for version in versions]
        assert [answer["duplicate"] for answer in answers] == duplicates
        assert (answers[0]["accepted"], answers[0]["rejected"]) == (3, 1)
        trace = api.get(f"traces/cb-12-job-{job:08}")
        assert [span["kind"] for span in trace["spans"]] == ["run", "llm", "evaluator"]
        assert (trace["output"], trace["usage"]["input_tokens"], trace["cost_usd"]) == (
            "v10 for [redacted:email]",
            10,
            0.5,
        )

    link.call("traces", **batch(3, 1, bodies_expire_at="2020-01-01T00:00:00Z"))
    run, attempt, _ = api.get("traces/cb-12-job-00000003")["spans"]
    assert (run["output"], run["bodies"], run["links"]) == (None, "erased", [{"kind": "card"}])
    assert attempt["attributes"]["codebook.sso_call_key_prefix"] == "job:9:"
