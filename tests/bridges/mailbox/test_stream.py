import http.client
import threading

import pytest


def test_the_stream_resumes_after_a_crash(box, desk):
    box.send("ann", "bob", "before")
    stream = box.listen()
    sent = box.send("ann", "bob")
    last, event = stream.next()
    expected = {"messageId": sent["id"], "from": "ann", "to": "bob"}
    assert event == expected | {"type": "message.sent", "timestamp": sent["timestamp"]}

    for _ in "12":  # the second changes nothing, so it is no event
        box.post("ack", messageId=sent["id"], readerId="bob")
    missed = box.send("ann", "*", audience="leaders")
    desk.kill()
    desk.start()

    stream = box.listen(last)
    live = box.send("ann", "bob")
    events = [stream.next() for _ in "123"]
    assert [(n - last, e["type"], e["messageId"], e.get("audience")) for n, e in events] == [
        (1, "message.acked", sent["id"], None),
        (2, "message.sent", missed["id"], "leaders"),
        (3, "message.sent", live["id"], None),
    ]
    assert box.listen(0).next()[0] == 1
    ahead, recent = box.listen(10**30), box.listen(0, "?sinceMs=1")
    sent = box.send("ann", "bob")
    assert ahead.next()[1]["messageId"] == sent["id"]
    assert recent.next()[0] > last + 2
    assert desk.http("GET", "/mailbox/events", headers={"Last-Event-ID": "x"})[0] == 400


def test_a_reader_that_stops_holds_nobody_up_and_is_dropped(box):
    seen, batches, size = [], 16, 200
    stuck, brisk = box.listen(), box.listen()
    reader = threading.Thread(
        target=lambda: seen.extend(brisk.next()[0] for _ in range(1 + batches * size))
    )
    reader.start()
    wide = "🦓" * 512  # 12 KB an event, and 38 MB in all
    message = box.send(wide, wide)["id"]
    for batch in range(batches):
        outcomes = (f"{batch}.{number}" for number in range(size))
        acks = [{"messageId": message, "readerId": "bob", "outcome": text} for text in outcomes]
        assert box.post("ack-many", acks=acks)["count"] == size
    reader.join(60)
    assert seen == list(range(1, 2 + batches * size))
    with pytest.raises((ConnectionError, http.client.IncompleteRead)):
        stuck.response.read()
