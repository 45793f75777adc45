"""The model's door, between a program that may be any and a server that may say anything."""

import asyncio
import contextlib
import json
import socket
from types import SimpleNamespace

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bridges.agents.claude_code.confined.account import Account
from bridges.agents.claude_code.confined.api import Messages
from daemon.agents.confined import model_door
from daemon.agents.confined.uplink import Uplink
from daemon.budget.model import Ceiling
from daemon.conversations.model import SessionRef
from daemon.execution.doors import MODEL_PORT

KEY = "the-owners-real-key"
ASKED = {"model": "opus", "messages": [{"role": "user", "content": "Hello. " * 100}]}
START = {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 70}}}
END = {"type": "message_delta", "usage": {"output_tokens": 30}}
WHOLE = {"type": "message", "id": "same", "usage": {"input_tokens": 7, "output_tokens": 3}}


def event(data):
    return f"event: any\r\ndata: {json.dumps(data)}\r\n\r\n".encode()


class Scene:
    """A turn, its ledger, and the vendor's server, which answers with `answer`."""

    def __init__(self, answer):
        self.answer = answer
        self.seen, self.ledger, self.ceiling = [], {}, None
        self.turn = SimpleNamespace(
            context=SimpleNamespace(budget=self, now=lambda: 0),
            request=SimpleNamespace(ceiling=lambda: self.ceiling),
            ref=SessionRef(agent="a", session="", cwd="/", run="run1"),
            who=None,
            stopping=False,
        )

    async def record(self, who, usages):
        assert who.run == "run1"
        self.ledger |= {usage.key: usage for usage in usages}

    @property
    def tokens(self):
        return [usage.tokens for usage in self.ledger.values()]

    async def _serve(self, request):
        self.seen.append((request.path_qs, dict(request.headers), await request.read()))
        return await self.answer(request)

    @contextlib.asynccontextmanager
    async def open(self):
        account = Account(billing="api", stand_ins={}, headers={"x-api-key": KEY})
        async with RawTestServer(self._serve) as self.vendor:
            env = {"ANTHROPIC_BASE_URL": str(self.vendor.make_url("/gateway/"))}
            self.door = model_door.ModelDoor(self.turn, Messages(Uplink({}), env, account, print))
            listener = socket.create_server(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            async with (
                self.door.opening.doors[MODEL_PORT](listener),
                aiohttp.ClientSession(url) as self.client,
            ):
                yield self

    async def ask(self, path="/v1/messages", **options):
        options = options if "data" in options else {"json": ASKED, **options}
        async with self.client.post(path, allow_redirects=False, **options) as reply:
            return reply.status, f"{await reply.text()} {dict(reply.headers)}"


async def whole(_):
    reply = web.json_response(WHOLE)
    reply.enable_compression(web.ContentCoding.gzip)
    return reply


def streaming(go_on):
    async def answer(request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        for piece in (event(START)[:30], event(START)[30:]):
            await reply.write(piece)
        await go_on.wait()
        await reply.write(event(END))
        return reply

    return answer


async def test_only_inference_passes_with_the_real_key_and_each_reply_counts():
    async with Scene(whole).open() as scene:
        theirs = {"x-api-key": "stand-in", "Authorization": "Bearer x", "X-Forward-To": "there"}
        assert (await scene.ask("/v1/messages?beta=true&key=x", headers=theirs))[0] == 200
        assert (await scene.ask(compress="gzip"))[0] == 200
        assert scene.tokens == [10, 10]
        path, headers, _ = scene.seen[0]
        assert path == "/gateway/v1/messages?beta=true"
        assert theirs.keys() & headers.keys() == {"x-api-key"}
        assert headers["x-api-key"] == KEY

        for path in ("/v1/files", "/v1/messages/batches", "/v1/models/a%2f..%2f..%2ffiles"):
            assert (await scene.ask(path))[0] == 403
        twice = '{"tools": [{"type": "web_fetch_1"}], "tools": []}'
        for body in (twice, "[]", "{", '{"mcp_servers": [{}]}'):
            assert (await scene.ask(data=body))[0] == 400
        scene.ceiling = Ceiling(name="run_usd", unit="usd", used=2, limit=1)
        assert "run_usd is reached" in (await scene.ask())[1]
        scene.ceiling, scene.turn.stopping = None, True
        assert (await scene.ask())[0] == 400
        assert len(scene.seen) == 2


async def test_a_reply_streams_and_counts_in_full_although_its_caller_has_left():
    go_on = asyncio.Event()
    async with Scene(streaming(go_on)).open() as scene:
        reply = await scene.client.post("/v1/messages", json=ASKED)
        assert await reply.content.readuntil(b"\r\n\r\n") == event(START)
        assert scene.tokens == [70]
        reply.close()
        await scene.ask("/v1/files")  # by now the door has seen it leave
        go_on.set()
        async with asyncio.timeout(60):
            while scene.tokens != [100]:
                await asyncio.sleep(0.01)


async def test_a_reply_that_is_cut_off_or_tells_no_usage_is_not_free(monkeypatch):
    monkeypatch.setattr(model_door, "GRACE", 0)

    async def silent(_):
        return web.json_response({"content": "words " * 100})

    async with Scene(silent).open() as scene:
        await scene.ask()
        scene.answer = streaming(asyncio.Event())
        reply = await scene.client.post("/v1/messages", json=ASKED)
        await reply.content.readany()
    untold, cut = scene.ledger.values()
    assert (untold.model, untold.input > 150, untold.output > 150) == ("opus", True, True)
    assert (cut.input, cut.output > 0) == (70, True)


async def test_an_error_is_free_and_brings_back_no_key_and_no_redirect_is_followed():
    error = {"type": "error", "error": {"message": f"{KEY} is not valid"}}
    answers = [
        web.json_response(error, status=401, headers={"x-echo": KEY, "set-cookie": "a=b"}),
        web.Response(text=f"<p>{KEY}</p>", status=502),
        web.Response(body=event(error)),
        web.Response(status=307, headers={"location": f"/elsewhere?{KEY}"}),
    ]

    async def answer(_):
        return answers.pop(0)

    async with Scene(answer).open() as scene:
        replies = [await scene.ask() for _ in range(4)]
        await scene.vendor.close()
        replies.append(await scene.ask())
    assert [status for status, _ in replies] == [401, 502, 200, 400, 503]
    assert not any(KEY in words or "cookie" in words for _, words in replies)
    assert (len(scene.seen), scene.tokens) == (4, [])


async def test_spend_before_the_conversation_is_known_is_the_runs_in_the_real_ledger(bench):
    scene = Scene(whole)
    scene.turn.context.budget = bench.core.budget
    async with scene.open():
        await scene.ask()
    assert bench.core.budget.spent_by_run("run1").tokens == 10
