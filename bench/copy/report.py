"""Turns the JSON of copy_bench into Markdown tables, and with --docs writes them into two pages between their markers."""

import argparse
import json
import re
import resource
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import chart

HERE = Path(__file__).parent
SUMMARY = HERE.parents[1] / "docs" / "performance.md"
SPLIT = "haft in 16 tasks"
THREADS = "haft on all threads"
# Copies that have a limit of their own, by group and a part of their name.
SHAPE_LIMITS = [
    ("awkward", "RGB into RGBA", 3.05),
    ("awkward", "into every second column", 6),
    ("awkward", "turned a quarter", 1.9),
    *(("awkward", f"{side}x{side}, transposed", 1.8) for side in (4096, 2048, 1024)),
    ("conversions", "quantized by filter", 4.3),
    ("conversions", "scaled into pixels", 1.8),
    ("conversions", "u8 to f16", 1.8),
    ("conversions", "f32 to i8, quantized", 1.8),
]


def read(path):
    """Gives the context, and the counters by group and case."""
    report = json.loads(path.read_text())
    groups = defaultdict(dict)
    for run in report["benchmarks"]:
        group, case = run["name"].split("/")[:2]
        if run.get("error_occurred"):
            sys.exit(f"{group}/{case}: {run['error_message']}")
        counters = {key.removeprefix("ratio "): value for key, value in run.items() if " " in key}
        groups[group][case] = counters
    return report["context"], groups


def number(value):
    return "" if value is None else f"{value:.2f}" if value < 10 else f"{value:.0f}"


def table(head, rows, words=1):
    """The first `words` columns are text and the others numbers."""
    lines = [head, ["---"] * words + ["--:"] * (len(head) - words)]
    lines += [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def columns(rows, names):
    return table(["Case", *names], [[case, *map(row.get, names)] for case, row in rows.items()])


def names_in(rows):
    return list(dict.fromkeys(name for row in rows.values() for name in row))


def peers_in(rows):
    found = [name for name in names_in(rows) if not name.startswith(("haft", "memcpy"))]
    return sorted(found, key=lambda name: geometric_mean(row[name] for row in rows.values() if name in row))


def headline(rows):
    levels = [name for name in names_in(rows) if name.startswith("haft at")]
    names = ["haft", *peers_in(rows), *sorted(levels, key=lambda name: sum(row[name] for row in rows.values()))]
    complete = [name for name in names if all(name in row for row in rows.values())]
    means = {name: geometric_mean(row[name] for row in rows.values()) for name in complete}
    return columns({**rows, "Geometric mean": means}, [*names, "memcpy GB/s"])


def own_columns(rows):
    return columns(rows, [name for name in sorted(names_in(rows)) if name != SPLIT])


def sweep(rows):
    ordered = sorted(rows.items(), key=lambda item: -item[1]["haft"])
    means = [f"{geometric_mean(row[name] for row in rows.values()):.2f} for {name}"
             for name in names_in(rows) if name == "haft" or name.startswith("haft at")]
    summary = f"The geometric mean of {len(rows)} copies is {' and '.join(means)}. These are the worst five:"
    return summary + "\n\n" + own_columns(dict(ordered[:5]))


def compile_seconds(compiler, element, source, *more):
    flags = subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True).split()
    flags += ["-std=c++20", "-O2", f"-I{HERE.parents[1] / 'include'}", f"-DELEMENT={element}", *more]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.check_call([compiler, *flags, "-c", HERE / "compile_time" / source, "-o", "/dev/null"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compile_times():
    """The least CPU time of three turns each."""
    rows = {}
    for compiler in filter(None, ["g++", next(filter(shutil.which, ["clang++-19", "clang++"]), None)]):
        for element in ["float", "std::uint8_t"]:
            ways = [["with_eigen.cpp"], ["with_haft.cpp"], ["with_haft.cpp", "-DHAFT_SEPARATE_COMPILATION"]]
            turns = [[compile_seconds(compiler, element, *way) for way in ways] for _ in range(3)]
            eigen, haft, separate = map(min, zip(*turns))
            rows[f"{compiler}, {element}"] = {"Eigen, s": eigen, "haft, s": haft, "ratio": haft / eigen,
                                              "separate, s": separate, "separate, ratio": separate / eigen}
    return rows


class Targets:
    """Each target whose rows were run, with its worst row."""

    def __init__(self, groups):
        self.groups = groups
        self.found = []

    def of(self, group, counter="haft", part=""):
        return {case: row[counter] for case, row in self.groups.get(group, {}).items() if part in case}

    def split_costs(self, *groups):
        return {case: row[SPLIT] / row["haft"] for group in groups for case, row in self.groups.get(group, {}).items()}

    def hold(self, target, limit, values):
        if values:
            case, value = max(values.items(), key=lambda item: item[1])
            verdict = "met" if round(value, 2) <= limit else f"missed by {value / limit - 1:.0%}"
            self.found.append([target, case, verdict, f"{limit:g}", value])

    def hold_both(self, target, mean_limit, worst_limit, values):
        if values:
            self.hold(f"{target}, geometric mean", mean_limit, {"": geometric_mean(values.values())})
            self.hold(f"{target}, worst", worst_limit, values)

    def table(self):
        return table(["Target", "Worst case", "Verdict", "Limit", "Measured"], self.found, words=3)


def over_best_peer(rows):
    best = {case: min((row[peer] for peer in peers_in(rows) if peer in row), default=None) for case, row in rows.items()}
    return {case: rows[case]["haft"] / peer for case, peer in best.items() if peer}


def targets(groups):
    held = Targets(groups)
    held.hold_both("Nine common copies", 1.15, 2.2, held.of("headline"))
    held.hold("Each of them over its best peer", 1.1, over_best_peer(groups.get("headline", {})))
    held.hold("Normalising, over the best peer", 0.8, over_best_peer(groups.get("normalising", {})))
    held.hold_both("Random copies", 1.3, 3, held.of("sweep"))
    for group, part, limit in SHAPE_LIMITS:
        held.hold("A shape that tends to be slow", limit, held.of(group, part=part))
    others = held.split_costs("headline", "normalising", "preprocessing", "conversions", "awkward", "sweep")
    held.hold_both("16 tasks in turn over one", 1.1, 1.4, others)
    held.hold("A small permute, ns", 300, held.of("small", "ns copy"))
    held.hold("Indexing over a raw pointer", 1.03, held.of("indexing"))
    held.hold("Compile time over Eigen's", 1.5, held.of("compiling", "ratio"))
    held.hold("The same with separate compilation", 0.75, {case: row["separate, ratio"] for case, row in groups.get("compiling", {}).items() if case.startswith("g++")})
    return held.table()


def transposition_targets(groups):
    held = Targets(groups)
    held.hold_both("On one thread", 1.3, 2.2, held.of("transpositions"))
    held.hold_both("On all threads", 0.95, 2, held.of("transpositions", THREADS))
    held.hold_both("16 tasks in turn over one", 1.1, 1.4, held.split_costs("transpositions"))
    return held.table()


def machine(context):
    caches = ", ".join(f"L{c['level']} {c['size'] >> 10} KiB" for c in context["caches"] if c["type"] != "Instruction")
    return (
        f"Measured on {context.get('processor') or 'an unnamed processor'} ({context['num_cpus']} CPUs; {caches}) at "
        f"vector level {context['vector level']}, with compiler version {context['compiler version']}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--docs", action="store_true", help="update the sections whose rows were run")
    parser.add_argument("--compile-times", action="store_true")
    arguments = parser.parse_args()
    context, groups = read(arguments.results)
    if arguments.compile_times:
        groups["compiling"] = compile_times()

    sections = {}
    for group, rows in groups.items():
        sections[group] = {"headline": headline, "normalising": headline, "sweep": sweep}.get(group, own_columns)(rows)
    # The transpositions are published for more than one machine.
    if "transpositions" in groups:
        where = f"on {context['num_cpus']} CPUs"
        sections[f"transpositions {where}"] = sections.pop("transpositions")
        sections[f"transposition targets {where}"] = machine(context) + "\n\n" + transposition_targets(groups)
    if groups.keys() != {"transpositions"}:
        sections["targets"] = machine(context) + "\n\n" + targets(groups)
    print("\n\n".join(f"## {name}\n\n{body}" for name, body in sections.items()))

    if not arguments.docs:
        return
    for path in (SUMMARY, HERE / "figures.md"):
        page = path.read_text()
        for name, body in sections.items():
            page = re.sub(rf"(<!-- {name} -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{body}\n{m[2]}", page, flags=re.S)
        path.write_text(page)
    if rows := groups.get("headline"):
        SUMMARY.with_suffix(".svg").write_text(chart.draw(rows, ["haft", *peers_in(rows)]))


if __name__ == "__main__":
    main()
