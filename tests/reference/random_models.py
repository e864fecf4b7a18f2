"""Models of transformers with random weights, on a scale at which every part changes the logits."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM


def randomize(model: torch.nn.Module) -> None:
    """Gains are not 1 and biases are not 0. Steps of 1/64 are exact in F16 and BF16 too."""
    torch.manual_seed(1)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.normal_(0, 0.2 if weight.dim() == 1 else weight.shape[1] ** -0.5)
            weight += weight.dim() == 1 and name.endswith("weight")
            weight.copy_((weight * 64).round() / 64)


def random_model(family: str, **settings: Any) -> Any:
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **settings))
    randomize(model)
    return model.eval()
