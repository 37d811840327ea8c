import pytest

from askonce.server.settings import read_settings
from tests.integrations.provider import serving
from tests.server.proxy.calls import chat
from tests.support import eventually


def test_the_command_line_overrides_the_environment_and_that_the_file(tmp_path, monkeypatch):
    file = tmp_path / "askonce.toml"
    file.write_text(
        'port = 1\nttl_s = 60\nworkers = 2\nwrong_hit_budget = 0.02\ncomparator = "equal"'
    )
    monkeypatch.setenv("ASKONCE_TTL_S", "90")
    monkeypatch.setenv("ASKONCE_WORKERS", "3")
    monkeypatch.setenv("ASKONCE_OTHER_LANGUAGES", "de, fr")
    monkeypatch.setenv("ASKONCE_PORT", "tcp://askonce:8000")  # as Kubernetes does
    settings = read_settings(file, workers=4, host=None)
    assert (settings.host, settings.port, settings.workers) == ("127.0.0.1", 1, 4)
    assert settings.other_languages == ("de", "fr")
    assert settings.cache_options() == {"ttl_s": 90, "wrong_hit_budget": 0.02}


@pytest.mark.parametrize("given", ["http://127.0.0.1:9", "http://127.0.0.1:9/v1/"])
def test_a_providers_url_may_be_given_with_or_without_v1(given):
    settings = read_settings(openai_url=given, anthropic_url=given)
    assert settings.openai_url == f"{settings.anthropic_url}/v1" == "http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ttl": "hunter2"}, "no setting named 'ttl'"),
        ({"port": "hunter2"}, "port is wrong"),
        ({"openai_url": "hunter2"}, "starts with https"),
        ({"openai_url": "http://ann:hunter2@127.0.0.1"}, "no user name"),
        ({"openai_url": "http://ann:hunter2/x@127.0.0.1"}, "openai_url is wrong"),
        ({"openai_api_key": "hunter2 é"}, "ASCII"),
        ({"wrong_hit_budget": 0.02}, "needs judge_model or comparator"),
        ({"judge_model": "small"}, "needs openai_url"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(given, message):
    with pytest.raises(ValueError, match=message) as raised:
        read_settings(**given)
    assert "hunter2" not in str(raised.value)


def test_with_a_budget_the_judge_is_asked_at_the_provider(serve):
    with serving() as provider:
        provider.say = lambda body: "SAME" if body["model"] == "judge" else provider.answers.pop()
        provider.answers = ["Post them to us.", "Send them back."]
        server = serve(openai_url=provider.url, wrong_hit_budget=0.02, judge_model="judge")
        with server.client(server.key()) as client:
            chat(client, "How do I return my shoes?")
            chat(client, "How do I return my new shoes then?")
        eventually(lambda: "judge" in [request["model"] for request in provider.requests])
