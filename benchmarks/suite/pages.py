"""The generated blocks of the README and the docs.

A block stands between `<!-- NAME: STAMP -->` and `<!-- /NAME -->`. The stamp says where it was measured.
"""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^<!-- ([\w-]+): ([^\n]*) -->\n(.*?)^<!-- /\1 -->$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: Path
    stamp: str
    text: str
    span: tuple[int, int]

    def rows(self) -> list[dict[str, str]]:
        """Of the first table, by the columns' heads."""
        lines = self.text.strip().split("\n\n")[0].splitlines()
        head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        return [dict(zip(head, row, strict=True)) for row in rows]


def read_blocks() -> dict[str, Block]:
    pages = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
    found = ((page, match) for page in pages for match in BLOCK.finditer(page.read_text("utf-8")))
    return {match[1]: Block(page, match[2], match[3], match.span()) for page, match in found}


def write_block(name: str, stamp: str, text: str) -> None:
    block = read_blocks()[name]
    page, (start, end) = block.page.read_text("utf-8"), block.span
    block.page.write_text(
        f"{page[:start]}<!-- {name}: {stamp} -->\n\n{text}\n\n<!-- /{name} -->{page[end:]}", "utf-8"
    )
