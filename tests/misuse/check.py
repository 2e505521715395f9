#!/usr/bin/env python3
"""Usage: check.py [FOLDER] COMPILER [FLAG...]. Compiles each case of misuse.cpp, and matches the first error."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CASE = re.compile(r"^#ifdef (\w+) +// (.+)$", re.MULTILINE)


def first_error(output):
    """The first error with its notes, up to the next one."""
    parts = re.split(r"^(?=.*\berror: )", output, flags=re.MULTILINE)
    return parts[1] if len(parts) > 1 else ""


def check_cases(folder, compiler, source, cases):
    """Gives how many were not refused with their message."""
    with tempfile.TemporaryDirectory() as scratch:
        def run(*arguments):
            return subprocess.run([*compiler, *arguments], cwd=scratch, capture_output=True, text=True,
                                  env={**os.environ, "LC_ALL": "C"}, check=False)

        # Both compilers take prelude.hpp.gch in place of the header that -include names.
        shutil.copy(folder / "prelude.hpp", scratch)
        Path(scratch, "misuse.cpp").write_text(source.replace('#include "prelude.hpp"', ""))
        instantiate = ["-fpch-instantiate-templates"] if "clang" in run("--version").stdout else []
        check = ["-include", "prelude.hpp", "-fsyntax-only", "misuse.cpp"]
        for step in (["-x", "c++-header", "prelude.hpp", *instantiate, "-o", "prelude.hpp.gch"], check):
            if (ran := run(*step)).returncode != 0:
                sys.exit("with no case defined, the file must compile:\n" + ran.stderr)

        failed = 0
        for name, phrase in cases:
            # To stop at the first error is much quicker, but leaves out its notes.
            if phrase in first_error(run("-D" + name, "-Wfatal-errors", *check).stderr):
                continue
            ran = run("-D" + name, *check)
            if ran.returncode == 0 or phrase not in first_error(ran.stderr):
                failed += 1
                print(f'{name}: expected an error with "{phrase}", got:\n{ran.stderr[:3000] or "none"}')
    return failed


def main(compiler):
    folder = Path(compiler.pop(0)) if Path(compiler[0]).is_dir() else Path(__file__).parent
    if not any(flag.startswith("-std=") for flag in compiler):
        compiler.append("-std=c++20")
    # g++ instantiates what the prelude's inline functions need again for each case. So no case reads the copy engine, and
    # those before `#ifndef ONLY_HAFT_HPP` read no opt-in header.
    compiler.append("-DHAFT_SEPARATE_COMPILATION")
    source = (folder / "misuse.cpp").read_text()
    first, _, rest = source.partition("#ifndef ONLY_HAFT_HPP")
    if "-DWITH_OPENCL" not in compiler:
        rest = rest.split("#ifdef WITH_OPENCL")[0]
    cases = CASE.findall(first + rest)
    failed = check_cases(folder, [*compiler, "-DONLY_HAFT_HPP"], source, CASE.findall(first))
    if rest:
        failed += check_cases(folder, compiler, source, CASE.findall(rest))
    print(f"{len(cases) - failed} of {len(cases)} mistakes are refused with their message")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
