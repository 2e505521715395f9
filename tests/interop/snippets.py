#!/usr/bin/env python3
"""Usage: snippets.py PAGE HEADER... Prints a program that runs the page's C++ blocks that use these interop headers."""

import re
import sys
from pathlib import Path


def main(page, *headers):
    includes, bodies, seen = ["#include <cassert>", "#include <vector>"], [], set()
    for block in re.findall(r"^```cpp\n(.*?)^```$", Path(page).read_text(), flags=re.MULTILINE | re.DOTALL):
        used = set(re.findall(r"<haft/interop/(\w+)\.hpp>", block))
        if not used:
            sys.exit("this block includes no interop header, so no test would compile it:\n" + block)
        if used <= set(headers):
            seen |= used
            includes += re.findall(r"^#include .*$", block, flags=re.MULTILINE)
            bodies.append("{" + re.sub(r"^#include .*\n", "", block, flags=re.MULTILINE) + "}")
    if seen != set(headers):
        sys.exit(f"no block uses {set(headers) - seen}")
    print("#undef NDEBUG", *includes, "int main() {", *bodies, "}", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
