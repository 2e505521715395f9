#!/usr/bin/env python3
"""Prints one program that has every C++ block of every page, and runs them in turn.

  ```cpp               statements, or a whole program if it has `int main()`
  ```cpp not-run       the same, only compiled
  ```cpp declarations  at namespace scope, and only compiled

Before each block of statements from PAGE.md come those of given/PAGE.inc, if there is one: what the page takes for
granted. For a block that names an API such as cuda, given/PAGE.cuda.inc takes its place, if that exists. A block may
declare the same names again. A whole program is given nothing. Every #include moves to the top of the program.
"""

import argparse
import re
import sys

sys.dont_write_bytecode = True
from pages import ROOT, all_pages

# What a build may lack, and how to tell that code needs it.
NEEDS = {
    "cuda": r"\bcuda(::|/|\.hpp)",
    "dlpack": r"<haft/interop/dlpack",
    "ffmpeg": r"<haft/interop/ffmpeg",
    "gles": r"\bgles(::|/)",
    "linux": r"\bdma_buf(::|/)|\bplugin_loader\b",
    "mdspan": r"<haft/interop/mdspan",
    "opencl": r"\bopencl(::|/|\.hpp)",
    "opencv": r"<haft/interop/opencv",
    "vulkan": r"\bvulkan(::|/)",
}
INCLUDE = re.compile(r"^ *#include .*$", flags=re.MULTILINE)

START = """\
#undef NDEBUG
#include <haft/haft.hpp>

#include <cassert>
#include <cstdio>
#include <vector>"""

# A page shows a value by giving it a name, and then has no use for it.
ALLOWED_WARNINGS = ["shadow", "unused-but-set-variable", "unused-local-typedefs", "unused-variable"]


class Program:
    def __init__(self):
        self.includes, self.definitions, self.calls = [], [], []

    def quote(self, text, path, line):
        """The text without its includes, such that the compiler names the place that it came from."""
        for found in INCLUDE.finditer(text):
            at = line + text.count("\n", 0, found.start())
            self.includes.append(f'#line {at} "{path}"\n{found[0]}')
        return f'\n#line {line} "{path}"\n{INCLUDE.sub("", text)}'

    def add(self, page, block, given, given_path):
        where, scope = f"{page.name}:{block.line}", f"block_{len(self.definitions)}"
        code = self.quote(block.text, page.path, block.line + 1)
        if is_statements(block):
            before = self.quote(given, given_path, 1) if given else ""
            code = f"int main() {{{before}{{{code}}}\nreturn 0; }}"
        elif block.is_program():  # In a namespace, main is an ordinary function and has to return.
            code = code.rstrip().removesuffix("}") + "return 0; }"
        self.definitions.append(f"namespace {scope} {{{code}}}")
        if block.words == ["cpp"]:
            self.calls += [note(f"{where}: running"), f"if ({scope}::main() != 0) return 1;"]
        else:
            self.calls.append(note(f"{where}: compiled"))

    def text(self):
        pragmas = [f'#pragma GCC diagnostic ignored "-W{name}"' for name in ALLOWED_WARNINGS]
        return "\n".join([START, *self.includes, *pragmas, *self.definitions, "int main() {", *self.calls, "}"])


def note(text):
    return f'std::fputs("{text}\\n", stderr);'


def is_statements(block):
    return "declarations" not in block.words and not block.is_program()


def needs_of(code):
    return [name for name, sign in NEEDS.items() if re.search(sign, code)]


def given_for(page, block):
    """The file of statements that come before this block, or None."""
    names = [f"{page.path.stem}.{need}.inc" for need in needs_of(block.text)] + [f"{page.path.stem}.inc"]
    paths = [ROOT / "tests/docs/given" / name for name in names]
    return next((path for path in paths if is_statements(block) and path.exists()), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--without", action="append", choices=NEEDS, default=[], help="leave out what needs this")
    parser.add_argument("--only", choices=NEEDS, help="take only what needs this")
    options = parser.parse_args()

    program = Program()
    for page in all_pages():
        for block in page.blocks:
            if block.words[:1] != ["cpp"]:
                continue
            if block.words[1:] not in ([], ["not-run"], ["declarations"]):
                sys.exit(f"{page.name}:{block.line}: error: after cpp may come not-run or declarations")
            given_path = given_for(page, block)
            given = given_path.read_text(encoding="utf-8") if given_path else ""
            needs = set(needs_of(given + block.text))
            if lacking := sorted(needs.intersection(options.without)):
                program.calls.append(note(f"{page.name}:{block.line}: left out, as it needs {' and '.join(lacking)}"))
            elif options.only is None or options.only in needs:
                program.add(page, block, given, given_path)
    if not program.definitions:
        sys.exit("error: there is no such block")
    print(program.text())


if __name__ == "__main__":
    main()
