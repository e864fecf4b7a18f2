"""Writes fixtures/pytorch.safetensors: the classic model in plain PyTorch, before and after three steps."""

from pathlib import Path

import torch
from random_models import randomize
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

FIXTURE = Path(__file__).parent.parent / "fixtures" / "pytorch.safetensors"
VOCAB, WIDTH, HEADS, LAYERS, CONTEXT, BATCH = 23, 12, 3, 2, 19, 3


class Block(nn.Module):
    """The attributes are named so that each parameter has tinylm's name."""

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention = nn.ModuleDict(
            {"qkv": nn.Linear(WIDTH, 3 * WIDTH), "output": nn.Linear(WIDTH, WIDTH)}
        )
        self.feed_forward = nn.ModuleDict(
            {"up": nn.Linear(WIDTH, 4 * WIDTH), "down": nn.Linear(4 * WIDTH, WIDTH)}
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        qkv = self.attention["qkv"](self.attention_norm(x))
        q, k, v = qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.attention["output"](mixed.transpose(1, 2).flatten(2))
        hidden = functional.gelu(self.feed_forward["up"](self.feed_forward_norm(x)))
        return x + self.feed_forward["down"](hidden)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCAB, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.final_norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCAB, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        angles = torch.outer(torch.arange(CONTEXT), 1e4 ** (-torch.arange(0, WIDTH, 2) / WIDTH))
        positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        return self.head(self.final_norm(self.blocks(self.embedding(tokens) + positions)))


def main() -> None:
    torch.set_num_threads(1)
    model = Model()
    randomize(model)
    windows = torch.randint(VOCAB, (BATCH, CONTEXT + 1))
    tokens, targets = windows[:, :-1], windows[:, 1:].clone()
    targets[0, :4] = targets[2, -1] = -100
    tensors = {"tokens": tokens, "targets": targets}

    groups = [
        {"params": [p for p in model.parameters() if p.dim() == 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    # The key bias has no gradient but rounding noise, which the usual epsilon would turn into whole steps.
    optimizer = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95), eps=1e-4)
    norms = []
    for step in range(3):
        logits = model(tokens).flatten(0, 1)
        loss = functional.cross_entropy(logits, targets.flatten())
        loss.backward()
        if step == 0:
            tensors |= {"logits": logits, "loss": loss}
            for name, weight in model.named_parameters():
                tensors |= {f"initial.{name}": weight.clone(), f"gradient.{name}": weight.grad.clone()}
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.5))
        optimizer.step()
        optimizer.zero_grad()
    tensors["gradient_norms"] = torch.stack(norms)
    tensors |= {f"trained.{name}": weight for name, weight in model.named_parameters()}
    save_file({name: tensor.detach().float().contiguous() for name, tensor in tensors.items()}, FIXTURE)


if __name__ == "__main__":
    main()
