"""Writes fixtures/hugging_face: a tiny model of each family as transformers saves it, and its results."""

import shutil
from pathlib import Path
from typing import Any

import torch
from random_models import random_model
from safetensors.torch import save_file

FIXTURES = Path(__file__).parent.parent / "fixtures" / "hugging_face"
VOCAB, TOKENS = 32, 80
ROTARY = {
    "hidden_size": 18,
    "intermediate_size": 28,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 128,
    "rope_theta": 250000.0,
}
# Of the four frequencies this keeps one, blends one and slows two.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 250000.0,
    "factor": 8.0,
    "low_freq_factor": 0.25,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LLAMA = ROTARY | {"attention_bias": True, "mlp_bias": True}
QWEN3 = ROTARY | {"attention_bias": True, "tie_word_embeddings": True, "rope_parameters": LLAMA3_ROPE}
# No class has every option, so two have their gradients stored.
WITH_GRADIENTS = ["llama", "qwen3"]
MODELS: dict[str, tuple[torch.dtype, dict[str, Any]]] = {
    "gpt2": (torch.float32, {"n_embd": 18, "n_head": 3, "n_inner": 40, "n_positions": TOKENS}),
    "llama": (torch.float32, LLAMA),
    "qwen2": (torch.bfloat16, ROTARY | {"tie_word_embeddings": True}),
    "qwen3": (torch.float16, QWEN3),
}


def tiny_model(family: str, settings: dict[str, Any]) -> Any:
    return random_model(family, vocab_size=VOCAB, num_hidden_layers=2, **settings)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(2)
    tokens = torch.randint(VOCAB, (1, TOKENS))
    expected = {"tokens": tokens.float()}
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for family, (dtype, settings) in MODELS.items():
        model = tiny_model(family, settings)
        output = model(tokens, labels=tokens)
        expected |= {f"{family}.logits": output.logits[0], f"{family}.loss": output.loss}
        if family in WITH_GRADIENTS:
            output.loss.backward()
            expected |= {f"{family}.gradient.{name}": p.grad.clone() for name, p in model.named_parameters()}
        model.to(dtype).save_pretrained(FIXTURES / family)
    scaled = tiny_model("llama", LLAMA | {"rope_parameters": LLAMA3_ROPE})
    expected["llama3.logits"] = scaled(tokens).logits[0]
    save_file({name: tensor.detach() for name, tensor in expected.items()}, FIXTURES / "expected.safetensors")


if __name__ == "__main__":
    main()
