"""The size of a model's window, as its catalog entry says and its overflows have shown."""

import re

from perch_lsp.agent.chat import Chat
from perch_lsp.models import ContextOverflow, Model

MOST_OVERFLOWS = 6  # for one request
_SMALLEST_WINDOW = 2048
_PROMPT_ALONE = re.compile("prompt is too long|input token count", re.IGNORECASE)


def window_of(chat: Chat, model: Model) -> int | None:
    known = (model.capabilities.context_tokens, chat.state.windows.get(model.name))
    return min(filter(None, known), default=None)


def blames_prompt(error: ContextOverflow) -> bool:
    """Anthropic and Gemini say when a smaller budget for the reply would not help."""
    return bool(_PROMPT_ALONE.search(str(error)))


def learn_window(
    chat: Chat, model: Model, error: ContextOverflow, asked: int, assumed: int | None, share: float
) -> None:
    """A request of `asked` tokens, made for a window of `assumed`, was refused.

    A stated limit is believed if it is news. Otherwise the fault is in the estimate, and only that
    `share` of it is tried next. Helpers that are refused together all learn the same thing.
    """
    if error.limit and (assumed is None or error.limit < assumed):
        window = error.limit
    else:
        window = max(int(min(asked, assumed or asked) * share), _SMALLEST_WINDOW)
    chat.state.windows[model.name] = min(window, window_of(chat, model) or window)
