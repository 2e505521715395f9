#!/usr/bin/env python3
"""Checks that each relative link leads somewhere, that the README lists docs/, that no C++ is kept from blocks.py, and that
the first C++ block of each page of the manual is a whole program."""

import re
import sys

sys.dont_write_bytecode = True
from pages import ROOT, all_pages

LANGUAGES = ["cmake", "cpp", "glsl", "ini", "meson", "python", "sh", "text"]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = set()
    for _, line in page.prose:
        if heading := re.fullmatch(r"#+ +(.*?) *", line):
            title = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading[1])
            first = anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{first}-{repeats}"
            found.add(anchor)
    return found


def link_faults(page, anchors_at):
    for number, line in page.prose:
        for link in re.findall(r"(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)", re.sub(r"`[^`]*`", "", line)):
            if re.match(r"[a-z]+:", link):
                continue
            path, _, anchor = link.partition("#")
            target = (page.path.parent / path).resolve() if path else page.path
            if not target.exists() or not target.is_relative_to(ROOT):
                yield number, f"the repository has no {path}"
            elif anchor and anchor not in anchors_at.get(target, ()):
                yield number, f"no heading gives {link}"


def block_faults(page):
    first = next((block for block in page.blocks if block.words[:1] == ["cpp"]), None)
    if first and page.path.parent in (ROOT, ROOT / "docs") and not (first.words == ["cpp"] and first.is_program()):
        yield first.line, "make the page's first block a whole program that runs"
    for block in page.blocks:
        if not block.words or block.words[0] not in LANGUAGES:
            yield block.line, "name this block's language, as one of " + ", ".join(LANGUAGES)
    for number, line in page.prose:
        if re.match(r" {4}(#include|.*haft::.*;)", line):
            yield number, "put C++ in a ```cpp block, so that it is compiled"


def main():
    pages = all_pages()
    anchors_at = {page.path: anchors(page) for page in pages}
    faults = [
        f"{page.name}:{number}: error: {message}"
        for page in pages
        for number, message in [*link_faults(page, anchors_at), *block_faults(page)]
    ]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for page in pages:
        if page.name.startswith("docs/") and not re.search(rf"^\|.*\]\({re.escape(page.name)}\)", readme, re.MULTILINE):
            faults.append(f"{page.name}:1: error: no table of README.md links to this page")
    stems = {page.path.stem for page in pages}
    for given in sorted((ROOT / "tests/docs/given").iterdir()):
        if (stem := given.name.partition(".")[0]) not in stems:
            faults.append(f"{given.relative_to(ROOT)}:1: error: there is no page {stem}.md")
    print(*faults, f"{len(pages)} pages, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
