"""Well-known providers of models that take a plain key, by their ids in the models.dev catalog."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Format = Literal["messages", "responses", "chat_completions", "generate_content"]


@dataclass(frozen=True)
class Provider:
    url: str  # what a format's own path is added to
    variables: tuple[str, ...] = ()  # where its key is customarily found
    urls: Mapping[Format, str] = field(default_factory=dict)  # of the formats served elsewhere
    free_models: str = ""  # a pattern for the names of those that it gives away


def _zen(root: str) -> Provider:
    return Provider(
        f"{root}/openai/v1",
        ("OPENCODE_API_KEY",),
        {"messages": f"{root}/anthropic/v1", "generate_content": f"{root}/google/v1beta"},
        free_models=".*-free|big-pickle",
    )


PROVIDERS = {
    "anthropic": Provider("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",)),
    "cerebras": Provider("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "deepseek": Provider("https://api.deepseek.com", ("DEEPSEEK_API_KEY",)),
    "google": Provider(
        "https://generativelanguage.googleapis.com/v1beta",
        ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "groq": Provider("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "openai": Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "opencode": _zen("https://opencode.ai/inference"),
    "opencode-go": _zen("https://opencode.ai/inference/go"),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "togetherai": Provider("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_KEY",)),
}
