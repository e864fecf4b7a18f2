#!/usr/bin/env python3
"""What each part of the default recipe is worth: the held-out loss without it, in the same time.

  ablate_recipe.py build/bin/tinylm-train T.txt --width 64 --layers 2 --batch 8 --seconds 2

Further flags go to tinylm-train. Fix the size and the batch, so that one thing changes at a time.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from runs import median_training

# Flags of tinylm-train, or keys of its --config.
CHANGES: dict[str, str | dict[str, Any]] = {
    "Adam in place of Muon": "--optimizer adam",
    "the full softmax": "--shortlist 0",
    "a constant rate": "--schedule constant",
    "the embedding at the common rate": "--embedding-rate 1",
    "a batch of 32": "--batch 32",
    "a tied head": "--head tied",
    "no weight decay": "--weight-decay 0",
    "learned positions": {"positions": "learned"},
    "no query and key norms": {"query_key_norm": False},
    "GELU in place of SwiGLU": {"activation": "gelu"},
    "the usual thick blocks": {"hidden": 0, "kv_heads": 0},
}


def ablate(command: list[str], seeds: int, config: Path) -> None:
    default = median_training(command, seeds).loss
    print(f"| change | loss |\n| --- | --- |\n| none | {default:.3f} |", flush=True)
    for name, change in CHANGES.items():
        config.write_text(json.dumps(change))
        flags = change.split() if isinstance(change, str) else ["--config", str(config)]
        given = command.index(flags[0]) if flags[0] in command else len(command)
        loss = median_training([*command[:given], *command[given + 2 :], *flags], seeds).loss
        print(f"| {name} | {loss - default:+.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--seeds", type=int, default=3)
    arguments, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        ablate(rest, arguments.seeds, Path(folder) / "config.json")
