"""Which requests stay between the run and the model.

Each server adds options of its own, some of which search, fetch or use what an account has stored.
So only the known ones pass, and numbers, which tune a model and can name nothing.
"""

from collections.abc import Iterator

from daemon.agents.fields import Json, nested, text

_OPTIONS = """
    model messages tools tool_choice parallel_tool_calls response_format stream stream_options usage
    max_tokens max_completion_tokens temperature top_p top_k min_p stop seed random_seed user store
    frequency_penalty presence_penalty repetition_penalty logit_bias verbosity safe_prompt
    reasoning reasoning_effort reasoning_format include_reasoning thinking enable_thinking
    thinking_budget chat_template_args chat_template_kwargs tool_stream provider transforms
    prompt_cache_key promptCacheKey prompt_cache_retention cache_control session_id include
    reasoningSummary
"""
_PLAIN_PARTS = ("text", "thinking", "refusal")


def objection(body: Json) -> str:
    """What the request must not have; empty if it may pass."""
    return next(_objections(body), "")


def _objections(body: Json) -> Iterator[str]:
    known = _OPTIONS.split()
    unknown = (k for k, v in body.items() if k not in known and type(v) not in (int, float))
    yield from (f"the option {name:.40}" for name in sorted(unknown))
    if any(mark in text(body, "model") for mark in (":online", "@preset")):
        yield "a model that browses, or a stored preset"
    for tool in _listed(body.get("tools")):
        if text(tool, "type") != "function":
            yield f"the hosted tool {text(tool, 'type')!r:.40}"
    for message in _listed(body.get("messages")):
        content = nested(message, "content")
        if not isinstance(content, str) and not all(map(_is_inline, _listed(content))):
            yield "content that is not in the request"


def _listed(value: object) -> list[object]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _is_inline(part: object) -> bool:
    match part:
        case {"type": "image_url", "image_url": {"url": str(source)} | str(source)}:
            return source.startswith("data:")
        case {"type": "file", "file": {"file_data": str(source), **more}}:
            return source.startswith("data:") and "file_id" not in more
    return text(part, "type") in _PLAIN_PARTS
