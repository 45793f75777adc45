import os
import socket
from urllib.parse import quote

import pytest
from telegram.error import NetworkError

from bridges.telegram import api
from bridges.telegram.settings import Settings
from daemon.base.errors import ConfigError
from daemon.base.proxies import proxy_for
from tests.bridges.telegram.phone import card_of, in_state, settled
from tests.fakes.socks_proxy import PASSWORD, USER, SocksProxy
from tests.harness import until

URL = "https://api.example.test/x"


@pytest.fixture
def variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda values: [monkeypatch.setenv(*pair) for pair in values.items()]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"ALL_PROXY": "socks5h://p:1"}, "socks5h://p:1"),
        ({"all_proxy": "socks://p:1/"}, "socks5://p:1"),
        ({"https_proxy": " p:3128 "}, "http://p:3128"),
        ({"HTTPS_PROXY": "HTTP://u:a@b@[::1]:2", "ALL_PROXY": "ftp://x"}, "http://u:a@b@[::1]:2"),
        ({"HTTP_PROXY": "http://p"}, None),
        ({"HTTPS_PROXY": ""}, None),
        ({"HTTPS_PROXY": "http://p", "NO_PROXY": "fe80::/10, .example.test"}, None),
        ({"HTTPS_PROXY": "http://p", "NO_PROXY": "[::1],ample.test"}, "http://p"),
        ({"ALL_PROXY": "nonsense://", "no_proxy": "*"}, None),
    ],
)
def test_the_proxy_is_chosen_by_the_usual_variables(variables, values, expected):
    variables(values)
    assert proxy_for(URL) == expected
    assert proxy_for("https://localhost:1") is None


@pytest.mark.parametrize(
    "value",
    ["socks4://p:1", "http://", "http://p:hunter2", "http://[p", "http://u:12/hunter2@p", "a b"],
)
def test_a_bad_value_is_named_and_not_shown(variables, value):
    variables({"HTTPS_PROXY": value})
    with pytest.raises(ConfigError, match=r"HTTPS_PROXY .* expected http://") as refusal:
        proxy_for(URL)
    assert "hunter2" not in str(refusal.value)


def test_cards_doctor_and_the_heartbeat_go_through_a_socks_proxy(desk, phone):
    with SocksProxy() as proxy:
        desk.env["ALL_PROXY"] = f"socks5://{USER}:{quote(PASSWORD, '')}@127.0.0.1:{proxy.port}"
        desk.use_telegram(phone).configure(
            telegram={"api_url": f"http://telegram.test:{phone.port}"},
            night={"heartbeat_url": f"http://monitor.test:{phone.port}/bot{phone.token}/getMe"},
        )
        approval = desk.start().ask("make deploy")
        card_of(phone, approval)
        phone.tap("Allow")
        assert settled(desk, approval)["status"] == "allowed"
        in_state(desk, "ok")
        until(lambda: desk.get("/status")["heartbeat"]["last"])
        assert "the bot can write to chat" in desk.cli("doctor", status=None).stdout
        assert proxy.names == {"telegram.test", "monitor.test"}
        desk.env["ALL_PROXY"] = f"socks5://{USER}:a-wrong-one@127.0.0.1:{proxy.port}"
        said = desk.cli("doctor", status=1).stdout
        assert "any proxy" in said and "a-wrong-one" not in said


def test_a_bad_value_is_a_clear_message_everywhere(desk, phone):
    desk.env["ALL_PROXY"] = "gopher://owner:hunter2@127.0.0.1:1"
    desk.use_telegram(phone).configure(
        telegram={"api_url": "http://telegram.test"},
        night={"heartbeat_url": "http://monitor.test/ping"},
    ).start()
    until(lambda: "ALL_PROXY" in desk.get("/status")["heartbeat"]["problem"])
    assert "ALL_PROXY" in desk.get("/status")["flags"]["telegram"]["error"]
    done = desk.cli("doctor", status=1)
    assert "FAIL  telegram: ALL_PROXY" in done.stdout and not done.stderr
    assert "hunter2" not in done.stdout + desk.output.read_text()


async def test_a_proxy_that_never_answers_holds_no_call_for_ever(variables, monkeypatch):
    monkeypatch.setattr(api, "PATIENCE", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        variables({"ALL_PROXY": f"socks5://127.0.0.1:{mute.getsockname()[1]}"})
        bot = api.connect(Settings(token="1:a", api_url="http://telegram.test"))
        with pytest.raises(NetworkError, match="never answered"):
            await bot.get_me()
        await bot.request.shutdown()
