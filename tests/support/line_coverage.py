#!/usr/bin/env python3
"""Usage: line_coverage.py BUILD_DIR PERCENT. The report of tools/coverage, from BUILD_DIR/profiles.

A line is covered if any program ran it. Each is exported alone: given several, llvm-cov keeps one form of each
function, and drops the counts of the programs in which it has another.
"""
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"


def read_lines(build):
    """For each header, whether each of its lines of code ran."""
    merged = build / "profiles/merged.profdata"
    subprocess.run(["llvm-profdata-19", "merge", "-o", merged, *build.glob("profiles/*.profraw")], check=True)
    ran = defaultdict(lambda: defaultdict(bool))
    for target in json.loads((build / "meson-info/intro-targets.json").read_text()):
        program = Path(target["filename"][0])
        if target["type"] not in ("executable", "shared module") or not program.is_file():
            continue
        export = ["llvm-cov-19", "export", "--format=lcov", "--skip-functions", "--skip-branches", f"--instr-profile={merged}"]
        for record in subprocess.run([*export, program], stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
            kind, _, value = record.partition(":")
            if kind == "SF":
                file = (build / value).resolve()
                lines = ran[file.relative_to(INCLUDE)] if file.is_relative_to(INCLUDE) else defaultdict(bool)
            elif kind == "DA":
                number, count = value.split(",")
                lines[int(number)] |= count != "0"
    return dict(sorted(ran.items()))


def print_row(name, lines):
    percent = 100 * sum(lines) / max(len(lines), 1)
    print(f"{name!s:50} {len(lines):6} {len(lines) - sum(lines):7} {percent:7.1f}%")
    return percent


def main(build, least):
    ran = read_lines(build)
    print(f"{'File':50} {'Lines':>6} {'Missed':>7} {'Covered':>8}")
    for file, lines in ran.items():
        print_row(file, lines.values())
    total = print_row("Total", [hit for lines in ran.values() for hit in lines.values()])
    missed = [f"include/{file}:{number}\n" for file, lines in ran.items() for number in sorted(lines) if not lines[number]]
    (build / "uncovered.txt").write_text("".join(missed))
    return f"Line coverage is {total:.2f}%, and must be at least {least:g}%." if total < least else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), float(sys.argv[2])) if len(sys.argv) == 3 else __doc__)
