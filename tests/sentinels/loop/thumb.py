"""The owner at the fake phone."""


class Thumb:
    """Each act returns the message that answers it: a new one, with the expected words."""

    def __init__(self, phone, patience):
        self.phone = phone
        self.patience = patience

    def write(self, text, expected, *, reply_to=None, button=""):
        sent = self.phone.send_text(text, reply_to=reply_to and reply_to.message_id)
        return self.phone.wait_message(expected, button, sent.message_id, timeout=self.patience)

    def tap(self, message, label, expected, *, button="", stale=False):
        newest = self.phone.messages()[-1].message_id
        self.phone.tap(label, message_id=message.message_id, stale=stale)
        return self.phone.wait_message(expected, button, newest, timeout=self.patience)

    def edited(self, message, expected):
        def matches(each):
            return each.message_id == message.message_id and expected in each.text

        return self.phone.wait_for(matches, timeout=self.patience)
