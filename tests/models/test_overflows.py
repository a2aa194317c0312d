"""Each provider's and server's words for a prompt that is too long."""

import pytest

from perch_lsp.models import ContextOverflow
from perch_lsp.models.adapters.overflows import is_overflow, stated_limit
from tests.models.lab import every_api
from tests.support.scripted import error

WITH_BUDGET = (
    "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000, decrease"
)


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        ("prompt is too long: 213462 tokens > 200000 maximum", 200_000),
        (WITH_BUDGET, 200_000),
        ("This model's maximum context length is 8192 tokens. However, you requested 9000", 8192),
        ("Your input exceeds the context window of this model.", None),
        ("Input tokens exceed the configured limit of 272000 tokens. Yours were 300000", 272_000),
        ("The input token count (9000) exceeds the maximum number of tokens allowed (8191)", 8191),
        ("This model's maximum prompt length is 131072 but the request contains 537812", 131_072),
        ("request (5010 tokens) exceeds the available context size (4096 tokens), try", 4096),
        ("the model is loaded with context length of only 4096 tokens, which is not", 4096),
        ("The number of tokens to keep is greater than the context length (n_ctx: 4096)", 4096),
        ("The prompt (length 5000) is longer than the maximum model length of 4096.", 4096),
        ("The input (9000 tokens) is longer than the model's context length (8,192 tokens)", 8192),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 4000 `inputs` tokens", 4096),
        (
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
            32768,
        ),
        ("prompt token count of 70000 exceeds the limit of 64000", 64_000),
        ("<400> InvalidParameter: Range of input length should be [1, 16000]", 16_000),
        ("Input is too long for requested model.", None),
        ("the input length exceeds the context length", None),
        ("Please reduce the length of the messages or completion.", None),
    ],
)
def test_an_overflow_and_its_limit(message, limit):
    assert (is_overflow(message), stated_limit(message)) == (True, limit)


@pytest.mark.parametrize(
    "message",
    [
        "Too many tokens, please wait before trying again.",
        "Too many tokens per minute",
        "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens",
        "context deadline exceeded",
        "upstream timeout exceeded: context canceled",
    ],
)
def test_what_is_no_overflow(message):
    assert not is_overflow(message)


@pytest.mark.anyio
@every_api
async def test_the_limit_comes_with_the_error(lab, model, api):
    model.play(error(400, WITH_BUDGET))
    with pytest.raises(ContextOverflow) as overflow:
        await lab.ask(api)
    assert overflow.value.limit == 200_000


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("api", "message", "prompt_alone"),
    [
        ("anthropic", "prompt is too long: 213462 tokens > 200000 maximum", True),
        ("gemini", "The input token count (9) exceeds the maximum number of tokens allowed", True),
        ("anthropic", WITH_BUDGET, False),
        ("openai-chat", "This model's maximum context length is 8192 tokens.", False),
    ],
)
async def test_the_error_says_if_the_prompt_alone_is_too_long(
    lab, model, api, message, prompt_alone
):
    model.play(error(400, message))
    with pytest.raises(ContextOverflow) as overflow:
        await lab.ask(api)
    assert overflow.value.prompt_alone is prompt_alone
