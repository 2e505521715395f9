#!/usr/bin/env python3
"""Checks that docs/reference.md has each name that a header declares outside `detail`, and each macro that it leaves."""

import re
import sys

sys.dont_write_bytecode = True
from pages import ROOT

NOT_CODE = re.compile(r'R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\])\'|//[^\n]*|/\*.*?\*/', re.DOTALL)
DIRECTIVE = re.compile(r"^#(?:.*\\\n)*.*|^HAFT_DETAIL_\w+\(.*\)$", re.MULTILINE)
# What a declaration declares, once its brackets are empty: a type, a concept or an alias, a function, or a variable.
DECLARED = [
    r"\b(?:class|struct|enum) +(?!class )([\w:]+)",
    r"\b(?:concept|using) (\w+) =",
    r"^using [\w:]*::(\w+)$",
    r"^[^=]*?\b(?!requires|decltype)(operator[^ (]+|[\w:]+)\(\)",
    r"([\w:]+)(?:<>)? ?(?:=|$)",
]


def emptied(text, opening, closing):
    """With nothing left between these brackets."""
    pair = re.compile(rf"\{opening}[^{opening}{closing}]*\{closing}")
    count = 1
    while count:
        text, count = pair.subn("\0", text)
    return text.replace("\0", opening + closing)


def declarations(code):
    """Each declaration at namespace scope, up to its body, with the namespaces that it is in."""
    spaces, depth, text = [], 0, ""
    for token in re.findall(r"[{};]|[^{};]+", code):
        if depth:
            depth += {"{": 1, "}": -1}.get(token, 0)
        elif token == "}":
            spaces.pop()
        elif token not in "{;":
            text += token
        else:
            if opened := re.fullmatch(r"\s*namespace ([\w:]*)\s*", text):
                spaces.append(opened[1])
            else:
                depth = int(token == "{")
                yield "::".join(spaces), " ".join(text.split())
            text = ""


def name_in(declaration):
    text = emptied(re.sub(r"\[\[.*?\]\]|->", "", declaration).replace("operator<<", "operator@"), "<", ">")
    return next((found[1].replace("@", "<<") for form in DECLARED if (found := re.search(form, text))), None)


def public_names(header):
    code = NOT_CODE.sub("", header.read_text(encoding="utf-8"))
    for space, declaration in declarations(emptied(DIRECTIVE.sub("", code), "(", ")")):
        name = None if "detail" in space.split("::") else name_in(declaration)
        if name and name not in ("static_assert", "extern") and "detail::" not in name:
            yield name
    yield from re.findall(r"^#define (HAFT_(?!DETAIL_)\w+)", code, re.MULTILINE)


def main():
    headers = sorted((ROOT / "include/haft").rglob("*.hpp"))
    undefined = {name for one in headers for name in re.findall(r"^#undef (\w+)", one.read_text("utf-8"), re.MULTILINE)}
    listed = " ".join(re.findall(r"`(.+?)`", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    names = {name: one for one in headers for name in public_names(one) if name not in undefined}
    faults = [
        f"{one.relative_to(ROOT)}: error: list {name} in docs/reference.md, or move it into haft::detail"
        for name, one in names.items()
        if not re.search(rf"(?<!\w){re.escape(name.removeprefix('operator'))}(?!\w)", listed)
    ]
    print(*faults, f"{len(names)} public names, {len(faults)} not in the reference", sep="\n")
    return 1 if faults or not names else 0


if __name__ == "__main__":
    sys.exit(main())
