"""Reads the repository's Markdown pages."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Block:
    """A fenced block. `words` follow its opening fence, which is on line `line`."""

    line: int
    words: list
    text: str = ""

    def is_program(self):
        return bool(re.search(r"^int main\(\)", self.text, flags=re.MULTILINE))


class Page:
    """`blocks` are its fenced blocks, and `prose` the numbers and texts of all other lines."""

    def __init__(self, path):
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        self.blocks, self.prose = [], []
        fence = None
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if fence and line.strip().startswith(fence):
                fence = None
            elif fence:
                self.blocks[-1].text += line + "\n"
            elif opening := re.fullmatch(r"\s*(`{3,}|~{3,})([^`]*)", line):
                fence = opening[1]
                self.blocks.append(Block(number, opening[2].split()))
            else:
                self.prose.append((number, line))
        if fence:
            raise SystemExit(f"{self.name}:{self.blocks[-1].line}: error: this block has no end")


def all_pages():
    paths = list(ROOT.glob("*.md"))
    for folder in ["bench", "docs", "examples", "include", "tests", "tools"]:
        paths += (ROOT / folder).rglob("*.md")
    return [Page(path) for path in sorted(paths)]
