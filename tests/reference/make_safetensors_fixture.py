"""Writes fixtures/reference.safetensors with the safetensors package."""

from pathlib import Path

import torch
from safetensors.torch import save_file

FIXTURE = Path(__file__).parent.parent / "fixtures" / "reference.safetensors"

values = torch.tensor([[1.0, -2.5, 0.0], [0.15625, 384.0, -(2.0**-20)]])
tensors = {
    "float": values,
    "brain": values.bfloat16(),
    "half": values.half(),
    "bytes": torch.tensor([-128, 0, 127], dtype=torch.int8),
    "scalar": torch.tensor(7.0),
    "empty": torch.zeros(0, 4),
}
save_file(tensors, FIXTURE, {"format": "pt", "note": "月"})
