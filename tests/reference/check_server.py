#!/usr/bin/env python3
"""Uses tinylm-serve as people do: through OpenAI's Python client, and through its page in headless Chromium.

  check_server.py build/bin --screenshot page.png

It needs `openai` and `transformers`, and Debian's chromium and chromium-driver.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openai
import torch
from check_models import FILES, SMOLLM2
from huggingface_hub import snapshot_download
from server_page import (
    Browser,
    check_chat_page,
    check_poem_page,
    check_streaming_page,
    open_page,
    train_on_markup_and_verse,
)
from server_process import check, served, started
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

QUESTION: Any = [{"role": "user", "content": "What is the capital of France?"}]
HISTORY: Any = [
    {"role": "system", "content": "Be brief."},
    *QUESTION,
    {"role": "assistant", "content": "<think>\nEasy.\n</think>\n\nParis."},
    {"role": "user", "content": "And of 中国, in  1912?"},
]


def error_of(call: Callable[[], object]) -> Any:
    try:
        call()
    except openai.APIError as error:
        return error
    return None


def chat_ids(model: Path, messages: Any) -> list[int]:
    tokenizer = PreTrainedTokenizerFast.from_pretrained(model)
    return list(tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])


def check_template(client: openai.OpenAI, model: Path, name: str) -> None:
    """Log-probabilities are the same to the last bit only if the prompts are."""
    for messages in (QUESTION, HISTORY):
        ids = chat_ids(model, messages)
        settings: Any = {"model": "m", "max_tokens": 2, "temperature": 0}
        ours = client.chat.completions.create(messages=messages, logprobs=True, **settings)
        theirs = client.completions.create(prompt=ids, logprobs=0, **settings)
        logprobs = [token.logprob for token in ours.choices[0].logprobs.content]
        same = logprobs == theirs.choices[0].logprobs.token_logprobs and ours.usage.prompt_tokens == len(ids)
        check(f"{name} lays out {len(messages)} messages as in transformers", logprobs and same)


def check_answers(client: Any, model: Path) -> None:
    check("models", [m.id for m in client.models.list()] == [client.models.retrieve("m").id] == ["m"])
    settings = {"model": "m", "messages": QUESTION, "temperature": 0, "logprobs": True, "top_logprobs": 2}
    answer = client.chat.completions.create(**settings)
    type(answer).model_validate(answer.to_dict(), strict=True)
    choice, ids = answer.choices[0], chat_ids(model, QUESTION)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    expected = network.generate(
        torch.tensor([ids]),
        do_sample=False,
        max_new_tokens=50,
        output_logits=True,
        return_dict_in_generate=True,
    )
    text = PreTrainedTokenizerFast.from_pretrained(model).decode(expected.sequences[0, len(ids) : -1])
    check(
        f"chat answers as transformers does: {text}",
        (choice.message.content, choice.finish_reason) == (text, "stop"),
    )
    pairs = zip(choice.logprobs.content, expected.logits[:-1], strict=True)
    error = max(abs(token.logprob - logits.log_softmax(-1).max().item()) for token, logits in pairs)
    check(f"log-probabilities differ by {error:.1e}", error < 1e-3)

    with client.chat.completions.stream(**settings, stream_options={"include_usage": True}) as stream:
        joined = stream.get_final_completion()
    check(
        "the stream helper agrees",
        (joined.choices[0].message.content, joined.choices[0].logprobs) == (text, choice.logprobs),
    )
    check(
        "usage agrees", joined.usage.total_tokens == answer.usage.total_tokens == len(expected.sequences[0])
    )
    more = client.chat.completions.create(
        model="m", messages=[*QUESTION, choice.message, *QUESTION], max_tokens=1
    )
    check(
        "the history is not computed again",
        more.usage.prompt_tokens_details.cached_tokens >= answer.usage.total_tokens - 1,
    )

    settings = {
        "model": "m",
        "prompt": "月亮 🌙",
        "n": 3,
        "seed": -5,
        "stop": ["\n\n"],
        "presence_penalty": 0.5,
        "extra_body": {"top_k": 40},
    }
    completion = client.completions.create(**settings, logprobs=2)
    type(completion).model_validate(completion.to_dict(), strict=True)
    texts = ["", "", ""]
    for chunk in client.completions.create(**settings, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    check(
        "three seeded samples, streamed and not",
        texts == [c.text for c in completion.choices] and len(set(texts)) == 3,
    )


def check_streamed_choices(client: Any) -> None:
    """The client's stream helper puts several choices together as the plain answer has them."""
    for seed in range(6):
        settings = {
            "model": "m",
            "messages": QUESTION,
            "n": 3,
            "seed": seed,
            "max_tokens": 6,
            "logprobs": True,
        }
        with client.chat.completions.stream(**settings) as stream:
            joined = stream.until_done().current_completion_snapshot
        ours, plain = (
            [(choice.index, choice.message.content, choice.logprobs) for choice in answer.choices]
            for answer in (joined, client.chat.completions.create(**settings))
        )
        check(f"the stream helper joins three choices, with seed {seed}", ours == plain)


def check_errors(client: Any) -> None:
    """For a server with one place in the batch and none in the queue."""

    def complete(through: Any = client, **changes: Any) -> Any:
        return through.completions.create(**{"model": "m", "prompt": "春"} | changes)

    for changes, kind, field in [
        ({"temperature": 3}, openai.BadRequestError, ("temperature", None)),
        ({"prompt": [5] * 999}, openai.BadRequestError, ("prompt", "context_length_exceeded")),
        ({"suffix": "b"}, openai.BadRequestError, ("suffix", "unsupported_value")),
        ({"model": "other"}, openai.NotFoundError, ("model", "model_not_found")),
        ({"prompt": "a" * 5_000_000}, openai.APIStatusError, (None, "request_too_large")),
        (
            {"through": client.with_options(api_key="x")},
            openai.AuthenticationError,
            (None, "invalid_api_key"),
        ),
    ]:
        error = error_of(lambda changes=changes: complete(**changes))  # type: ignore[misc]
        check(f"{kind.__name__} {field}", type(error) is kind and (error.param, error.code) == field)

    endless = {"max_tokens": 10**9, "extra_body": {"slide": True, "ignore_eos": True}}
    with complete(**endless, stream=True) as stream:
        busy = error_of(lambda: complete(client.with_options(max_retries=0)))
        check(
            "a full server says when to retry",
            (busy.status_code, busy.response.headers["Retry-After"]) == (503, "1"),
        )
        check("a timeout in mid-stream raises", error_of(lambda: list(stream)).code == "timeout")
    late = error_of(lambda: complete(**endless))
    check(
        "a timeout is not retried",
        (late.status_code, late.request.headers["x-stainless-retry-count"]) == (408, "0"),
    )


def with_template(model: Path, template: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for name in FILES:
        (folder / name).symlink_to((model / name).resolve())
    (folder / "chat_template.jinja").symlink_to(template.resolve())
    return folder


def check_all(args: argparse.Namespace, browser: Browser, scratch: Path) -> None:
    model = args.model or Path(snapshot_download(SMOLLM2, allow_patterns=FILES))
    with served(args.programs, model, "--weights", "f32") as client:
        check_answers(client, model)
        check_streamed_choices(client)
        check_template(client, model, "the model's template")
        open_page(browser, client)
        check_chat_page(browser)
        check_streaming_page(browser)
    for template in args.templates:
        folder = with_template(model, template, scratch)
        with served(args.programs, folder) as client:
            check_template(client, folder, template.name)
    poet = train_on_markup_and_verse(args.programs, scratch)
    with served(args.programs, poet, "--max-batch", 1, "--max-waiting", 0, "--timeout", 1) as client:
        check_errors(client)
        open_page(browser, client)
        check_poem_page(browser, args.screenshot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="folder of the built programs")
    parser.add_argument("--model", type=Path, help=f"a local copy of {SMOLLM2}")
    parser.add_argument("--templates", type=Path, nargs="*", default=[], help="more chat templates in Jinja")
    parser.add_argument("--screenshot", type=Path, help="where to save a picture of the page")
    arguments = parser.parse_args()
    with (
        started(["chromedriver", "--port=0"], r"successfully on port (\d+)") as driver,
        tempfile.TemporaryDirectory() as temporary,
    ):
        chromium = Browser(driver)
        try:
            check_all(arguments, chromium, Path(temporary))
        finally:
            chromium.send("", method="DELETE")
