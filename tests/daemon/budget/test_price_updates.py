"""`nightdesk cost update` and the daily refresh, against a server on loopback."""

import json
import threading
import time
import tomllib
from http.server import ThreadingHTTPServer

import pytest

from daemon.budget import price_list
from daemon.budget.model import Usage
from daemon.budget.prices import price
from tests.daemon.budget.rows import append, reply
from tests.fakes.scripted import ScriptedHandler
from tests.harness import until
from tests.hooks import Agent


def published(output=2, match=None, model="claude-opus-99"):
    entry = {"id": model, "match": match or {"equals": model}, "prices": {"output_mtok": output}}
    provider = {"id": "anthropic", "name": "Anthropic", "api_pattern": "none", "models": [entry]}
    return json.dumps([provider | {"model_match": {"contains": "claude"}}])


class Handler(ScriptedHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send(self.server.status, "application/json", self.server.content)


@pytest.fixture
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.status = 200
        server.content = published()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def spend(desk, key):
    """A million tokens of a model that the bundled list lacks. Gives the day's dollars."""
    before = desk.get("/cost")["today"]["tokens"]
    append(path := desk.project / "s1.jsonl", reply(key, 10**6, time.time(), "claude-opus-99"))
    Agent(desk).send("Stop", transcript_path=str(path))
    until(lambda: desk.get("/cost")["today"]["tokens"] > before, 60)
    return desk.get("/cost")["today"]["usd"]


def test_the_running_daemon_takes_fetched_prices_and_lifts_a_ceiling_that_a_guess_reached(
    desk, host
):
    desk.configure(budget={"prices_url": host.url, "daily_usd": 20}).start()
    assert spend(desk, "a") == 75 and not host.asked
    assert json.loads(desk.cli("cost", "update", "--json").stdout)["models"] == 1
    assert not desk.get("/cost")["ceilings"][0]["reached"]
    assert spend(desk, "b") == 4 and "genai-prices, fetched" in desk.cli("cost").stdout
    (desk.home / "prices.json").write_text("{")
    assert spend(desk, "c") == 79 and "installed" in desk.cli("cost").stdout


def test_a_bad_list_is_refused_and_the_last_one_stays(desk, host):
    host.content = json.dumps({"units": {}, "providers": json.loads(published())})
    desk.configure(budget={"prices_url": host.url}).cli("cost", "update")
    good = (desk.home / "prices.json").read_bytes()
    for status, content, cause in (
        (503, published(), "answered 503"),
        (200, "<html>Sign in to this network</html>", "no price list"),
        (200, published()[:-9], "no price list"),
        (200, "[]", "no prices"),
        (200, published(-1), "no price list"),
        (200, published(match={"regex": "("}), "pattern is broken"),
        (200, " " * (16 * 2**20 + 1), "larger than 16 MiB"),
    ):
        host.status = status
        host.content = content
        assert cause in desk.cli("cost", "update", status=1).stderr
    assert (desk.home / "prices.json").read_bytes() == good


def test_the_bundled_list_fills_gaps_and_wins_once_it_is_the_newer(tmp_path):
    lists = price_list.PriceLists(path := tmp_path / "prices.json")
    price_list.store(path, published(model="claude-opus-5-6").encode(), time.time())

    def dollars(model):
        return price(Usage(key="k", model=model, output=10**6), {}, lists.current())[0]

    assert (dollars("claude-opus-5-6"), dollars("claude-sonnet-5-6")) == (2, 10)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"bundled": "0.4.0"}))
    assert dollars("claude-opus-5-6") == 20


def test_the_fetch_goes_through_the_proxy(desk, host):
    desk.env["HTTP_PROXY"] = host.url  # which answers by itself: the name below is never looked up
    desk.configure(budget={"prices_url": "http://prices.invalid/list"}).cli("cost", "update")
    assert host.asked == ["http://prices.invalid/list"]


def test_the_daemon_fetches_once_the_owner_has_said_yes_in_init(desk, host):
    desk.configure(flags={"telegram": "off"}, budget={"prices_url": host.url}).start()
    shown = desk.cli("init", "--profile", "read").stdout
    assert "daily from 127.0.0.1" in shown
    assert "update_prices" not in tomllib.loads((desk.home / "config.toml").read_text())["budget"]
    assert not host.asked
    desk.cli("init", "--profile", "read", stdin="\n\nmaybe\nyes\n")
    until(lambda: desk.get("/cost")["pricesOrigin"] == "fetched", 60)
    assert spend(desk, "a") == 2 and len(host.asked) == 1


async def test_it_is_fetched_daily_and_a_lasting_failure_is_told_once(bench, host):
    async def hours(count):
        bench.configure(budget={"prices_url": host.url, "update_prices": True})
        for _ in range(count):
            await bench.core.daily_prices.refresh_if_due()
            bench.now += 3600

    await hours(12)
    await bench.core.workers.close()
    await bench.core.store.close()
    bench.restart()
    await hours(12)
    assert len(host.asked) == 1
    host.status = 500
    await hours(74)
    assert len(host.asked) == 75
    assert bench.titles() == ["Prices have not been refreshed for three days"]
