import json

import pytest

from evalbook.suites.file import read_suite_and_run
from tests.support.fake_endpoints import FakeEndpoint, completion

TESTS = [{"vars": {"city": "Oslo", "tags": [1, 2]}, "assert": [{"type": "contains", "value": "Norway"}]}]


@pytest.fixture
def imported(command, tmp_path, monkeypatch):
    """What the command printed, and the part of its suite file that says how to run."""
    for name in ("OPENAI_API_HOST", "OPENAI_API_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    def run(**config):
        config = {"prompts": ["{{city}}"], "providers": ["openai:small"], "tests": TESTS} | config
        (tmp_path / "config.json").write_text(json.dumps(config))
        result = command("import", "config.json")
        assert result.exit_code == 0, result.output
        return result.output, read_suite_and_run((tmp_path / "suite.yaml").read_bytes(), "suite.yaml")[1]

    return run


def test_a_config_runs_its_prompts_on_its_provider_with_no_edit(imported, evalbook, tmp_path, request):
    model = FakeEndpoint(lambda call: completion("Norway" if "country" in call.message else "North"))
    request.addfinalizer(model.stop)
    (tmp_path / "plain.txt").write_text("Where is {{city}}?\n---\n{% for tag in tags %}{{ tag }}{% endfor %} country\n")
    chat = [{"role": "system", "content": "{{ tags | dump }}"}, {"role": "user", "content": "{{city|upper}} country"}]
    (tmp_path / "chat.json").write_text(json.dumps(chat, indent=2))
    provider = {"id": "openai:chat:small:1b", "config": {"apiBaseUrl": f"{model.url}/v1", "seed": 7}}
    imported(prompts=["file://plain.txt", {"id": "file://chat.json", "label": "Chat"}], providers=[provider])

    result = evalbook("run", "suite.yaml", OPENAI_API_KEY="the key")

    assert (result.returncode, "Chat fixes 1 and breaks 0" in result.stdout) == (0, True), result.stdout + result.stderr
    sent = sorted([message["content"] for message in call.json.pop("messages")] for call in model.requests)
    assert sent == [["12 country"], ["Where is Oslo?"], ["[1,2]", "OSLO country"]]
    assert model.requests[0].json == {"model": "small:1b", "temperature": 0, "max_tokens": 1024, "seed": 7}
    assert model.requests[0].headers["Authorization"] == "Bearer the key"


def test_a_key_is_never_copied_and_goes_only_where_it_went(imported, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://proxy.example.com/v1")
    providers = [
        "openai:gpt-5",
        {"id": "openai:chat:b", "config": {"apiHost": "b.example.com", "apiKey": "sk-written-here"}},
        {"openai:chat:c": {"config": {"apiBaseUrl": "{{ env.C_URL }}", "apiKey": "{{env.C_KEY}}"}}},
        "anthropic:messages:d",
    ]
    printed, run = imported(providers=providers)
    assert [(model["base_url"], model["api_key_env"]) for model in run["models"].values()] == [
        ("${env:OPENAI_BASE_URL}", "OPENAI_API_KEY"),
        ("https://b.example.com/v1", "PROVIDER_2_API_KEY"),
        ("${env:C_URL}", "C_KEY"),
    ]
    assert run["models"]["gpt-5"]["parameters"] == {}
    assert "sk-written-here" not in printed + (tmp_path / "suite.yaml").read_text()
    assert "Not imported: provider 4" in printed


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"prompts": ["file://make.py:prompt"]}, "It is code"),
        ({"prompts": ["file://absent.txt"]}, "cannot be read"),
        ({"prompts": ["{{ city | title }}"]}, "there is no “title”"),
        ({"prompts": ["{{ env.HOME }}"]}, "reads the environment"),
        ({"prompts": ['[{"role": "user", "content": {{ city | dump }}}]']}, "a list of text messages"),
        ({"providers": [{"id": "openai:small", "transform": "output.trim()"}]}, "“transform”"),
        ({"providers": [{"id": "openai:small", "config": {"tools": []}}]}, "“tools”"),
        ({"defaultTest": {"options": {"prefix": "Be brief."}}}, "“prefix”"),
        ({"defaultTest": {"vars": {"place": "{{ city }}"}}}, "itself a template"),
    ],
)
def test_what_would_run_differently_is_named_and_left_out(imported, config, reason):
    printed, run = imported(**config)
    assert (run["target"], run["variants"], reason in printed) == (None, None, True), printed
