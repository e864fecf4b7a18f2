#!/usr/bin/env python3
"""Compares tinylm with transformers: on models from the Hugging Face Hub, and on models that tinylm exports.

  check_models.py build/bin

A model that cannot be downloaded is replaced by one of its kind with random weights, and so named.
Run it under transformers 5, and with --exports-only under transformers 4.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from check_tokenizers import run, source_code
from huggingface_hub import snapshot_download
from random_models import random_model
from tokenizer_pipelines import stand_in
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Each with its family.
HUB_MODELS = {
    "openai-community/gpt2": "gpt2",
    "distilbert/distilgpt2": "gpt2",
    SMOLLM2: "llama",
    "Qwen/Qwen3-0.6B": "qwen3",
}
FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
]

PROMPT = "The old lighthouse keeper climbed the stairs and"
TEXT = f"{PROMPT} lit the lamp in  1912.\n\n\t風過寒江月滿樓。Café, naïve 🌙\n{source_code(2000)}"
POSITIONS = 128
NEW_TOKENS = 100
LOGIT_TOLERANCE = 1e-3
LOSS_TOLERANCE = 1e-4

LLAMA_LIKE = {"positions": "rotary", "norm": "rms", "activation": "swiglu", "kv_heads": 2}
NO_BIASES = {"qkv_bias": False, "attention_output_bias": False, "feed_forward_bias": False}
QWEN3_LIKE = LLAMA_LIKE | NO_BIASES | {"query_key_norm": True, "head_size": 48, "tied_head": True}
# Each with its tokenizer and its options on top of the classic preset.
TRAINED_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "classic": ("char", {}),
    "llama-like": ("char", LLAMA_LIKE | {"rope_theta": 250000}),
    "qwen2-like": ("char", LLAMA_LIKE | NO_BIASES | {"qkv_bias": True}),
    "qwen3-like": ("char", QWEN3_LIKE),
    "bpe": ("bpe:400", {"positions": "learned"}),
}


def download(name: str) -> Path | None:
    try:
        folder = Path(snapshot_download(name, allow_patterns=[*FILES, "vocab.json", "merges.txt"]))
        (folder / "model.safetensors").stat()  # Offline, a partial snapshot comes back without an error.
    except Exception as error:  # The Hub's client has no one base class for its failures.
        print(f"note  {name} cannot be had: {type(error).__name__}: {error}".splitlines()[0], flush=True)
        return None
    return folder


def save_stand_in(family: str, folder: Path) -> Path:
    """With Qwen's quirks: heads that do not add up to the width, and more rows than the tokenizer has ids.

    Llama's tokenizer puts a begin token first, as that of Llama 3 does.
    """
    tokenizer = stand_in("llama3" if family == "llama" else "qwen", [TEXT, source_code(100_000)], 2000)
    rotary = {"intermediate_size": 768, "num_key_value_heads": 2, "head_dim": 128, "rope_theta": 1e6}
    random_model(
        family,
        vocab_size=tokenizer.get_vocab_size() + 200,
        hidden_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
        tie_word_embeddings=True,
        **({} if family == "gpt2" else rotary),
    ).bfloat16().save_pretrained(folder)
    names = {"bos_token": "<|im_start|>" if family == "llama" else None, "eos_token": "<|im_end|>"}
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<|endoftext|>", **names
    ).save_pretrained(folder)
    transformers.GenerationConfig(do_sample=True, temperature=0.6, top_p=0.9, bos_token_id=0).save_pretrained(
        folder
    )
    return folder


def open_in_transformers(folder: Path) -> Any:
    """The model, and the lists of tensors that did not load."""
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)


def likeliest_ids(model: Any, prompt: list[int], continuation: list[int], vocab_size: int) -> list[int]:
    """The best token in each place of `continuation`. If they are the same, greedy decoding writes it.

    generate() would take sampling settings from the folder, and may pick a row that has no token.
    """
    logits = model(torch.tensor([prompt + continuation[:-1]])).logits[0]
    return logits[len(prompt) - 1 :, :vocab_size].argmax(-1).tolist()


def windowed_loss(model: Any, ids: list[int]) -> float:
    total = 0.0
    for start in range(0, len(ids) - 1, POSITIONS):
        window = torch.tensor(ids[start : start + POSITIONS + 1])
        logits = model(window[None, :-1]).logits[0]
        total += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
    return total / (len(ids) - 1)


class Checks:
    def __init__(self, programs: Path, scratch: Path) -> None:
        self.programs = programs
        self.scratch = scratch
        self.text_file = scratch / "text.txt"
        self.text_file.write_bytes(TEXT.encode())
        self.failures = 0

    def report(self, passed: bool, what: str) -> None:
        print("ok   " if passed else "WRONG", what, flush=True)
        self.failures += not passed

    def tinylm(self, program: str, *arguments: object) -> Any:
        command = [str(part) for part in (self.programs / f"tinylm-{program}", *arguments, "--json")]
        result = subprocess.run(command, capture_output=True, check=False)
        if result.returncode != 0:
            sys.exit(f"WRONG {' '.join(command)}\n{result.stderr.decode()}")
        return json.loads(result.stdout.splitlines()[-1])

    def logits(self, name: str, folder: Path, model: Any, ids: list[int]) -> None:
        ids = ids[:POSITIONS]
        raw = run(self.programs / "tinylm-dump-logits", folder, text=" ".join(map(str, ids)))
        ours = torch.frombuffer(bytearray(raw), dtype=torch.float32).view(len(ids), -1)
        error = (ours - model(torch.tensor([ids])).logits[0]).abs().max().item()
        self.report(error <= LOGIT_TOLERANCE, f"{name}: logits at {len(ids)} positions within {error:.1e}")

    def loaded(self, name: str, folder: Path) -> None:
        model, _ = open_in_transformers(folder)
        # AutoTokenizer may rebuild a downloaded pipeline, so the file itself is the reference.
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        ids = tokenizer.encode(TEXT).ids
        self.logits(name, folder, model, ids)

        flags = ["--weights", "f32", "--temperature", 0, "--max-tokens", NEW_TOKENS, "--ignore-eos"]
        sample = self.tinylm("generate", folder, "--prompt", PROMPT, *flags)["samples"][0]
        theirs = likeliest_ids(model, tokenizer.encode(PROMPT).ids, sample["ids"], tokenizer.get_vocab_size())
        equal = sum(a == b for a, b in zip(sample["ids"], theirs, strict=False))
        self.report(
            equal == NEW_TOKENS and sample["text"] == tokenizer.decode(theirs),
            f"{name}: greedy text, {equal} of {NEW_TOKENS} tokens equal ({len(set(theirs))} distinct)",
        )

        score = self.tinylm("eval", folder, self.text_file, "--weights", "f32", "--context", POSITIONS)
        loss = windowed_loss(model, ids)
        self.report(
            abs(score["loss"] - loss) <= LOSS_TOLERANCE and score["tokens"] == len(ids) - 1,
            f"{name}: loss {score['loss']:.6f} against {loss:.6f} on {score['tokens']} tokens",
        )

    def exported(self, name: str, folder: Path, begin: tuple[int, ...] = ()) -> None:
        with tempfile.TemporaryDirectory() as export:
            self.tinylm("convert", folder, "--format", "transformers", "--out", export)
            model, complaints = open_in_transformers(Path(export))
            text_file = self.scratch / "exported.txt"
            text = TEXT.replace("\n", " ") if begin else TEXT  # a vocabulary of lines has no newline
            text_file.write_text(text, encoding="utf-8")
            inputs = AutoTokenizer.from_pretrained(export)(text, return_tensors="pt")
            theirs = inputs["input_ids"][0].tolist()
            name = f"{name}, exported as {model.config.model_type}"
            faults = [str(fault) for faults in complaints.values() for fault in faults]
            self.report(
                not faults, " ".join([f"{name}: {len(faults)} tensors missing or unexpected", *faults])
            )
            ids = [*begin, *self.tinylm("tokenize", "encode", folder, text_file)["ids"]]
            self.report(ids == theirs, f"{name}: {len(ids)} ids against AutoTokenizer's {len(theirs)}")
            self.logits(name, folder, model, ids)
            start = {key: values[:, :16] for key, values in inputs.items()}
            model.generate(**start, max_new_tokens=1)
            is_plain = torch.equal(model(**start).logits, model(start["input_ids"]).logits)
            self.report(is_plain, f"{name}: takes the tokenizer's {', '.join(inputs)}")

    def tuned(self, name: str, source: Path, begin: tuple[int, ...] = ()) -> None:
        """Records must leave the tokenizer, the chat and the sampling settings as they were."""
        records, folder, export = (self.scratch / part for part in ("records.jsonl", "tuned", "tuned-export"))
        lines = [json.dumps({"prompt": f"Boat {i}?", "completion": f" Pier {i}."}) for i in range(8)]
        records.write_text("\n".join(lines))
        flags = ["--steps", 1, "--batch", 1, "--context", 32, "--valid-fraction", 0, "--overwrite"]
        self.tinylm("train", records, "--from", source, "--out", folder, *flags)
        self.tinylm("convert", folder, "--format", "transformers", "--out", export, "--overwrite")

        def facts(place: Path) -> list[Any]:
            tokenizer = AutoTokenizer.from_pretrained(place)
            generation = transformers.GenerationConfig.from_pretrained(place)
            return [
                json.loads((place / "tokenizer.json").read_text()),
                [getattr(tokenizer, key) for key in ("bos_token", "eos_token", "pad_token", "chat_template")],
                [getattr(generation, key) for key in ("do_sample", "temperature", "top_p", "pad_token_id")],
            ]

        self.report(
            facts(export) == facts(source), f"{name}: tuned and exported with its tokenizer and settings"
        )
        self.exported(f"{name}, tuned", folder, begin)

    def old_form(self, name: str, source: Path) -> None:
        """Without its tokenizer.json, transformers builds the tokenizer from vocab.json and merges.txt."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for file in source.iterdir():
            if file.name != "tokenizer.json":
                (folder / file.name).symlink_to(file.resolve())
        file = self.scratch / "marked.txt"
        file.write_bytes(f"{TEXT}<|endoftext|> <|im_start|>".encode())
        ours = self.tinylm("tokenize", "encode", folder, file, "--parse-special")["ids"]
        theirs = AutoTokenizer.from_pretrained(folder)(file.read_bytes().decode())["input_ids"]
        self.report(ours == theirs, f"{name}: {len(ours)} ids from vocab.json and merges.txt")

    def trained(self, name: str, tokenizer: str, options: dict[str, Any]) -> None:
        config = self.scratch / f"{name}.json"
        config.write_text(json.dumps(options))
        model = ["--preset", "classic", "--config", config, "--tokenizer", tokenizer]
        schedule = ["--steps", 20, "--batch", 4, "--lr", 3e-3, "--valid", self.text_file]
        self.tinylm("train", self.text_file, "--out", self.scratch / name, *model, *schedule)
        self.exported(name, self.scratch / name)

    def default_preset(self) -> None:
        """On documents, so transformers must put <bos> before a prompt as we do."""
        flags = ["--documents", "line", "--steps", 20, "--valid", self.text_file]
        self.tinylm("train", self.text_file, "--out", self.scratch / "modern", *flags)
        self.exported("modern", self.scratch / "modern", begin=(1,))

    def quantized(self, source: Path) -> None:
        folder = self.scratch / "int8"
        self.tinylm("convert", source, "--weights", "int8", "--out", folder)
        self.exported("int8", folder)
        try:
            open_in_transformers(folder)
        except ValueError as error:
            self.report("tinylm" in str(error), "int8: transformers refuses the folder for its model type")
        else:
            self.report(False, "int8: transformers loads the folder without its scales")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder of tinylm's programs")
    parser.add_argument("--exports-only", action="store_true", help="skip the checks of loading")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(args.programs, Path(scratch))
        stand_ins = ["llama", "qwen2"]
        for name, family in HUB_MODELS.items():
            if folder := download(name):
                if not args.exports_only:
                    checks.loaded(name, folder)
                checks.old_form(name, folder)
                if name in (SMOLLM2, "distilbert/distilgpt2"):
                    checks.exported(name, folder)
                    checks.tuned(name, folder)
            elif family == "gpt2":
                sys.exit(f"{name} could not be downloaded, and the check needs it")
            elif family not in stand_ins:
                stand_ins.append(family)
        for family in stand_ins:
            name = f"{family} with random weights"
            folder = save_stand_in(family, checks.scratch / family)
            if not args.exports_only:
                checks.loaded(name, folder)
            begin = (1,) if family == "llama" else ()
            checks.exported(name, folder, begin)
            checks.tuned(name, folder, begin)
        for name, (tokenizer, options) in TRAINED_MODELS.items():
            checks.trained(name, tokenizer, options)
        checks.default_preset()
        checks.quantized(checks.scratch / "classic")
    print(f"{checks.failures} checks failed")
    return 1 if checks.failures else 0


if __name__ == "__main__":
    sys.exit(main())
