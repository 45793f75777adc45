"""The usage in a reply's counts, where nothing else says which API they are from."""

from bridges.model_apis.chat_completions.tally import CompletionTally
from bridges.model_apis.generate_content.tally import ReplyTally
from bridges.model_apis.messages.tally import MessageTally
from bridges.model_apis.responses.tallies import ResponseTally
from daemon.agents.confined.model_api import Tally
from daemon.agents.fields import Json
from daemon.plugin import Usage


def usage_in(counts: Json, model: str, provider: str) -> Usage:
    tally: Tally
    if "promptTokenCount" in counts:
        tally = ReplyTally(model, searches=False)
    elif "prompt_tokens" in counts:
        tally = CompletionTally(model)
    elif "input_tokens_details" in counts:
        tally = ResponseTally({"model": model}, provider)
    else:
        tally = MessageTally(model)
    reply, *_ = tally.see({"usage": counts, "usageMetadata": counts})
    return reply
