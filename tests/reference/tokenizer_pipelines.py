"""Tokenizers of each supported pipeline, trained by the `tokenizers` library, and text that tests them."""

import random

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

PIPELINES = ("gpt2", "smollm2", "llama3", "qwen")
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_PATTERN = QWEN_PATTERN.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]

# Fragments that sit on the edges of the patterns, of NFC and of added tokens.
FRAGMENTS = [
    *" \t\r\n\x0b\x1c\x85\xa0\u180e\u2003\u200b\u2028\u3000\ufeff\0\x04",
    *"aeZ09½Ⅷ٣.!-_<>é山水，。🌙\u200d\u0301\u0323\u0334\u0344\u0f73\u1df6\u212b\u1100\u1161\u11a7\u11a8가",
    *["  ", "\r\n", "'", "'s", "'T", "'re", "'VE", "'m", "'lL", "'d", "'ſ", "1234", " the", " moon"],
    *[*SPECIAL_TOKENS, "<|im_", "<think>", "<think>>", "im_end", "caf\u00e9", "cafe\u0301", " zzyzx"],
]


def random_text(generator: random.Random, fragments: int) -> str:
    """Half edge cases, the rest any code point, with the crowded low planes preferred."""

    def fragment() -> str:
        if generator.random() < 0.5:
            return generator.choice(FRAGMENTS)
        code = generator.randrange(generator.choice([0x80, 0x400, 0x3400, 0x20000, 0x110000]))
        return " " if 0xD800 <= code <= 0xDFFF else chr(code)

    return "".join(fragment() for _ in range(fragments))


def train(pipeline: str, texts: list[str], vocab_size: int, specials: list[str]) -> Tokenizer:
    """The pipeline of a family, with a vocabulary learned from `texts`."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=pipeline == "llama3"))
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=pipeline in ("gpt2", "smollm2"))
    if pipeline == "gpt2":
        tokenizer.pre_tokenizer = byte_level
    elif pipeline == "smollm2":
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), byte_level])
        alphabet = []  # only the bytes of the texts get a token
    else:
        pattern = Regex(QWEN_PATTERN if pipeline == "qwen" else LLAMA3_PATTERN)
        split = pre_tokenizers.Split(pattern, "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
    if pipeline == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def stand_in(pipeline: str, texts: list[str], vocab_size: int) -> Tokenizer:
    """As `train`, with the kinds of added token and the template that the family has."""
    tokenizer = train(pipeline, texts, vocab_size, SPECIAL_TOKENS)
    if pipeline == "llama3":
        template = processors.TemplateProcessing("<|im_start|> $A", special_tokens=[("<|im_start|>", 1)])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    if pipeline == "qwen":
        tokenizer.add_tokens(
            [AddedToken(text, normalized=False) for text in ("<think>", "<think>>", "im_end")]
        )
        tokenizer.add_tokens([AddedToken("cafe\u0301", normalized=True)])
    return tokenizer


def reference_ids(tokenizer: Tokenizer, text: str, parse_special: bool) -> list[int]:
    tokenizer.encode_special_tokens = not parse_special
    return list(tokenizer.encode(text, add_special_tokens=False).ids)
