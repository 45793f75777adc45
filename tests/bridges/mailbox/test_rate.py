from bridges.mailbox.rate import RateLimit
from daemon.plugin import Principal, Refusal
from tests.bridges.mailbox.client import Attached, Mailbox, named_token


def test_the_rate_limit_is_for_one_token_and_only_for_mail(box, desk):
    assert [box.http("query")[0] for _ in range(119)] == [200] * 119
    assert box.http("nowhere")[0] == 404
    for route in ("query", "nowhere"):
        status, reply = box.http(route)
        assert (status, reply["error"]["code"]) == (429, "RATE_LIMITED")
    assert Mailbox(desk, named_token(desk, "ci")).http("query")[0] == 200
    assert desk.get("/healthz", token=None) == {"ok": True}
    assert Attached(desk).hears() == ""


def test_the_window_slides_and_refusals_do_not_count():
    times = [0, 30, 45, 59.9, 60, 61, 90]
    limit, admitted = RateLimit(2, iter(times).__next__), []
    for moment in times:
        try:
            limit.admit(Principal("agent"))
        except Refusal:
            continue
        admitted.append(moment)
    assert admitted == [0, 30, 60, 90]
