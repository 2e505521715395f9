#!/usr/bin/env python3
"""Usage: headers.py alone|together|nvcc [--only HEADER... | --except HEADER] [--preload] [--link=FLAG]... -- COMPILER FLAG...

together: links two translation units that include all headers.

nvcc: builds and runs the README's example, with a conversion of each kind, and compiles all headers in one unit.

alone: compiles each header by itself, with clang. To save time, a header starts from the precompiled form of another
of haft's, but only of one that it includes anyway. So its code sees just the declarations that it would see alone.
--preload saves more by starting from the common standard headers too, and so hides a missing include of those.
"""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from layers import STANDARD, reached_from, read_includes

INCLUDE = Path(__file__).resolve().parents[2] / "include"
IN_ONE_UNIT = "haft/runtime/kernels.hpp"
KERNEL_TABLE = "haft/detail/erased/kernel_table.hpp"


class Compiler:
    def __init__(self, command, folder):
        self.command = [*command, f"-I{INCLUDE}"]
        self.folder = folder

    def source(self, name, included, code=""):
        file = self.folder / name.replace("/", "-")
        file.write_text("".join(f"#include <{header}>\n" for header in included) + code)
        return file

    def succeeds(self, subject, *arguments):
        done = subprocess.run([*self.command, *arguments], stderr=subprocess.PIPE, text=True, cwd=self.folder)
        if done.returncode != 0:
            print(f"FAILED: {subject}", *done.stderr.splitlines()[:12], sep="\n", flush=True)
        return done.returncode == 0


def choose_bases(graph, headers, preloaded):
    """For each header, which to start from, or None. It adds the base that saves the most until none saves anything."""

    def cost(name):
        """In bytes of haft's code. Only the speed depends on these guesses."""
        if name in graph:
            return (INCLUDE / name).stat().st_size
        return 0 if name in preloaded or re.fullmatch(r"c(std.*|string|assert|limits)|.*\.h", name) else 20_000

    reach = {header: reached_from(graph, header) for header in headers}
    weight = {header: sum(map(cost, reach[header] | {header})) for header in headers} | {None: 0}
    base_of = dict.fromkeys(headers)

    def gainers(base):
        return [header for header in headers if base in reach[header] and weight[base] > weight[base_of[header]]]

    def gain(base):
        saved = sum(weight[base] - weight[base_of[header]] for header in gainers(base))
        return saved - weight[base] - (400_000 if preloaded else 0)

    while gain(best := max(headers, key=gain)) > 0:
        base_of.update(dict.fromkeys(gainers(best), best))
    return base_of


def alone(compiler, pool, headers, preload):
    graph = read_includes(INCLUDE, conditional=False)
    preloaded = sorted(STANDARD & reached_from(graph, "haft/haft.hpp")) if preload else []
    base_of = choose_bases(graph, headers, preloaded)
    bases = list(set(base_of.values()) | {None})

    def precompile(base):
        """Gives the flags that start from it, or None."""
        file = compiler.source(base or "standard.hpp", preloaded + ([base] if base else []))
        made = compiler.succeeds(base, "-xc++-header", "-fpch-instantiate-templates", file, "-o", f"{file}.pch")
        return ["-include-pch", f"{file}.pch"] if made else None

    def check(header):
        file = compiler.source(header + ".cpp", [header])
        return compiler.succeeds(header, *(start[base_of[header]] or []), "-fsyntax-only", file)

    start = dict(zip(bases, pool.map(precompile, bases)))
    return all([*start.values(), *pool.map(check, [header for header in headers if header not in bases])])


def together(compiler, pool, headers, link_flags):
    units = [
        compiler.source("main.cpp", headers, "int main() {}\n"),
        compiler.source("other.cpp", [header for header in reversed(headers) if header != IN_ONE_UNIT]),
    ]
    compiled = list(pool.map(lambda unit: compiler.succeeds("all headers together", "-fvisibility-inlines-hidden", "-c", unit), units))
    return all(compiled) and compiler.succeeds("linking", "main.o", "other.o", *link_flags)


def with_nvcc(compiler, headers):
    example = re.search(r"```cpp\n(.*?)```", (INCLUDE.parent / "README.md").read_text(), re.S)[1]
    example += """
        using axis_values = std::array<std::int64_t, 2>;
        auto cut(const haft::tensor<float, haft::dense_nd<2>>& of, const axis_values& first, const axis_values& second) {
          return haft::slice(haft::permute(of, first).value(), first, second);
        }"""  # nvcc would deduce a rank from such an argument, if haft let it
    program = compiler.source("readme.cu", [INCLUDE.parent / "tests/copy/fast_math_kernels.cpp"], example)
    built = compiler.succeeds("the README's example", program, "-o", "readme")
    ran = built and subprocess.run(compiler.folder / "readme").returncode == 0
    unit = compiler.source("all.cu", [header for header in headers if header not in (IN_ONE_UNIT, KERNEL_TABLE)])
    return compiler.succeeds("all headers together", "-c", unit) and ran


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=["alone", "together", "nvcc"])
    parser.add_argument("--preload", action="store_true")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--except", dest="excepted")
    parser.add_argument("--link", action="append", default=[])
    split = sys.argv.index("--") if "--" in sys.argv else parser.error("no compiler")
    given = parser.parse_args(sys.argv[1:split])
    headers = given.only or [name for name in read_includes(INCLUDE) if name != given.excepted]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        compiler = Compiler(sys.argv[split + 1 :], Path(folder))
        if given.check == "alone":
            passed = alone(compiler, pool, headers, given.preload)
        elif given.check == "nvcc":
            passed = with_nvcc(compiler, headers)
        else:
            passed = together(compiler, pool, headers, given.link)
    print(f"{given.check}, headers: {len(headers)}, {'ok' if passed else 'FAILED'}, {sum(os.times()[:4]):.0f} CPU-seconds")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
