#!/usr/bin/env python3
"""What each part of the default recipe is worth: the held-out loss without it, in the same time.

  ablate_recipe.py build/bin/tinylm-train T.txt --seconds 2

Further flags go to tinylm-train, except --config. Whatever else the recipe chose stays as it was.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from runs import last_json, median_training

# Flags of tinylm-train, or keys of its --config. Of several, the best counts.
CHANGES: dict[str, list[str | dict[str, Any]]] = {
    "Adam in place of Muon": [f"--optimizer adam --lr {rate}" for rate in (0.003, 0.006, 0.012)],
    "the full softmax": ["--shortlist 0"],
    "a constant rate": ["--schedule constant"],
    "the embedding at the common rate": ["--embedding-rate 1"],
    "a batch of 32": ["--batch 32"],
    "a tied head": ["--head tied"],
    "no weight decay": ["--weight-decay 0"],
    "learned positions": [{"positions": "learned"}],
    "no query and key norms": [{"query_key_norm": False}],
    "GELU in place of SwiGLU": [{"activation": "gelu"}],
    "the usual thick blocks": [{"hidden": 0, "kv_heads": 0}],
}


def ablate(command: list[str], seeds: int, folder: Path) -> None:
    chosen = last_json(*command, "--out", folder / "default", "--json")["flags"].split(" --steps")[0]
    print(f"{chosen}\n\n| change | loss |\n| --- | --- |")

    def loss_with(change: str | dict[str, Any]) -> float:
        config = folder / "change.json"
        config.write_text(json.dumps(change))
        flags = change.split() if isinstance(change, str) else ["--config", str(config)]
        return median_training([*command, *chosen.split(), *flags], seeds).loss

    default = loss_with("")
    print(f"| none | {default:.3f} |", flush=True)
    for name, changes in CHANGES.items():
        print(f"| {name} | {min(map(loss_with, changes)) - default:+.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--seeds", type=int, default=3)
    arguments, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        ablate(rest, arguments.seeds, Path(scratch))
