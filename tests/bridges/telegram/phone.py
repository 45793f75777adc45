"""Ways to look at the phone and the bridge."""

from tests.harness import until

WAIT = 30
CONFLICT = "Conflict: terminated by other getUpdates request"


def shown(phone, text, **options):
    return phone.wait_message(text, timeout=WAIT, **options)


def card_of(phone, approval, **options):
    return shown(phone, approval["id"], button="Allow", **options)


def settled(desk, approval):
    return desk.get(f"/approvals/{approval['id']}?wait={WAIT}")


def from_bot(phone, text="", chat_id=1001):
    return [m for m in phone.messages(chat_id) if m.from_bot and text in m.text]


def in_state(desk, state):
    def look():
        section = desk.get("/status").get("telegram", {})
        return section.get("state") == state and section

    return until(look, WAIT, f"telegram to be {state}")


def drained(desk, phone):
    until(lambda: not phone.pending_updates(), WAIT, "every update to be confirmed")
    until(lambda: not desk.get("/status")["telegram"]["queued"], WAIT, "an empty outbox")
