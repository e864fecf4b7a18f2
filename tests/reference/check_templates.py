#!/usr/bin/env python3
"""Compares tinylm's chat prompts with those of transformers' apply_chat_template.

  check_templates.py build/bin [TEMPLATE.jinja ...]

Each template must give equal ids or be refused, and so must copies of it with small edits. For a template
that is refused but fits a format, this prints the row for known_templates.hpp.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import transformers
from random_models import random_model
from tokenizer_pipelines import stand_in
from transformers import PreTrainedTokenizerFast

Conversation = list[dict[str, str]]

FIXTURES = Path(__file__).parent.parent / "fixtures" / "chat_templates"
LLAMA3_TOKENS = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
FRAGMENTS = [
    *["Hello", "the river", "月", "e\u0301", "12", "'", '"', "{{ x }}", "\\n", "<think>", "</think>"],
    *[" ", "  ", "\n", "\n\n", "\r\n", "\t", "\x1c", "\x85", "\xa0", "\u200b", "\u3000"],
    "<think>\nhm\n</think>\n\n",
]
EDITS = [" ", "\n", "\r\n", "-", "+", "x", "\\n", "\\t", "{# c #}", "\n  ", "\u3000", "", "", ""]
# Where a template has a default system message or an answer's header.
BLANKS = r"""<\|im_start\|>(?:system|assistant)(?:\n|\\n)|system_message *= *['"]"""


def conversations(generator: random.Random, count: int) -> list[Conversation]:
    """Half take turns as usual, with or without a system message. The rest have any order."""

    def content() -> str:
        text = "".join(generator.choices(FRAGMENTS, k=generator.randrange(6)))
        return f"<tool_response>{text}</tool_response>" if generator.random() < 0.05 else text

    def roles(is_usual: bool) -> list[str]:
        if not is_usual:
            return generator.choices(["system", "user", "assistant"], k=generator.randrange(1, 6))
        return ["system"] * generator.randrange(2) + ["user", "assistant"] * generator.randrange(4) + ["user"]

    return [[{"role": role, "content": content()} for role in roles(i % 2 == 0)] for i in range(count)]


def edited_copies(generator: random.Random, source: str, count: int) -> list[str]:
    copies = ["{{ bos_token }} first\n" + source]
    for blank in re.finditer(BLANKS, source):
        copies.append(source[: blank.end()] + r" Other\t月\n" + source[blank.end() :])
    edges = [place for tag in re.finditer(r"\{[{%#]|[}%#]\}", source) for place in tag.span()]
    for _ in range(count):
        at = generator.choice(edges) if generator.random() < 0.7 else generator.randrange(len(source))
        edit = generator.choice(EDITS)
        copies.append(source[:at] + edit + source[at + (edit == "") :])
    return copies


def save_model(folder: Path) -> Any:
    """Its vocabulary joins white space, so a token often spans a role's line and the message."""
    generator = random.Random(0)
    text = "".join(generator.choices([*FRAGMENTS, "system\n", "user\n", "assistant\n"], k=20_000))
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=stand_in("qwen", [text], 600), bos_token=LLAMA3_TOKENS[0], eos_token="<|im_end|>"
    )
    tokenizer.add_tokens(LLAMA3_TOKENS, special_tokens=True)
    tokenizer.add_tokens(["</think>", "<tool_response>", "</tool_response>"])
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    random_model("llama", vocab_size=len(tokenizer), **sizes).save_pretrained(folder)
    return tokenizer


class Checks:
    def __init__(self, tokenizer: Any, process: subprocess.Popen[str], chats: list[Conversation]) -> None:
        self.tokenizer = tokenizer
        self.process = process
        self.chats = chats

    def ours(self, source: str, chats: list[Conversation], **more: bool) -> Any:
        print(
            json.dumps({"template": source, "conversations": chats, **more}),
            file=self.process.stdin,
            flush=True,
        )
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())

    def theirs(self, source: str, chat: Conversation, tokenize: bool) -> Any:
        try:
            return self.tokenizer.apply_chat_template(
                chat, chat_template=source, add_generation_prompt=True, tokenize=tokenize, return_dict=False
            )
        except Exception:  # A template can raise anything.
            return None

    def agrees(self, source: str, chats: list[Conversation], ours: list[Any], tokenize: bool = True) -> bool:
        pairs = zip(chats, ours, strict=True)
        return all(mine is None or mine == self.theirs(source, chat, tokenize) for chat, mine in pairs)

    def fitting_row(self, source: str) -> str | None:
        rows = self.ours(source, self.chats, rows=True)
        for digest, name, adds_bos_token, needs_alternation, texts in rows:
            if self.agrees(source, self.chats, texts, tokenize=False):
                flags = (
                    f", {adds_bos_token}, {needs_alternation}".lower()
                    .removesuffix(", false")
                    .removesuffix(", false")
                )
                return f"{{0x{digest:016x}, ChatFormat::{re.sub('[.-]', '_', name)}{flags}}},"
        return None

    def edited(self, source: str) -> list[bool]:
        """For each copy that tinylm renders and Jinja runs, whether they agree."""
        chats = self.chats[:24]
        results = []
        for copy in edited_copies(random.Random(source), source, 100):
            ours = self.ours(copy, chats)
            if ours is not None and self.theirs(copy, chats[0], tokenize=False) is not None:
                results.append(self.agrees(copy, chats, ours))
        return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder of tinylm's programs")
    parser.add_argument("templates", type=Path, nargs="*")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    rendered, refused, copies, failures = 0, 0, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = save_model(Path(folder))
        command = [args.programs / "tinylm-dump-chat", folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            checks = Checks(tokenizer, process, conversations(random.Random(0), 400))
            for file in [*sorted(FIXTURES.glob("*.jinja")), *args.templates]:
                source = file.read_text(encoding="utf-8")
                ours = checks.ours(source, checks.chats)
                if ours is None:
                    refused += 1
                    print("refused", file.name, checks.fitting_row(source) or "", flush=True)
                    continue
                edited = checks.edited(source)
                passed = checks.agrees(source, checks.chats, ours) and all(edited)
                rendered, copies, failures = rendered + 1, copies + len(edited), failures + (not passed)
                count = sum(ids is not None for ids in ours)
                print(
                    "ok     " if passed else "WRONG  ",
                    f"{file.name}: {count} conversations, {len(edited)} edited copies",
                    flush=True,
                )
    print(f"{rendered} templates and {copies} edited copies rendered, {refused} refused, {failures} wrong")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
