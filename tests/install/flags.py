#!/usr/bin/env python3
"""Usage: flags.py BUILD

Fails if a program of the consumer is compiled with anything but include folders beyond what its target `control` has.
"""
import json
import shlex
import sys
from pathlib import Path


def flags_of(entry):
    words = iter(shlex.split(entry["command"])[1:])
    for word in words:
        if word in ("-o", "-c", "-MQ", "-MF", "-isystem"):
            next(words)
        elif not word.startswith(("-I", "-isystem")):
            yield word


entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
(control,) = (set(flags_of(entry)) for entry in entries if " control.p/" in entry["command"] or "/control.dir/" in entry["command"])
# A shared module has flags of its own, and so has the library of haft-separate.
programs = [entry for entry in entries if not entry["file"].endswith(("plugin.cpp", "kernels.cpp"))]
assert len(programs) > 1, "there is nothing to compare"
for entry in programs:
    asked = {"-DHAFT_SEPARATE_COMPILATION"} if entry["file"].endswith("separate.cpp") else set()
    if leaked := set(flags_of(entry)) ^ (control | asked):
        sys.exit(f"{entry['file']}: haft changes the flags {sorted(leaked)}")
