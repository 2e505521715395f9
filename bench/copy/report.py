"""Turns the JSON of copy_bench into Markdown tables, and with --docs writes them into a page between its markers."""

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
IN_CACHE = "u8 1x96x80x80"  # the headline row whose limit is 3.0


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


def sweep(rows):
    ordered = sorted(rows.items(), key=lambda item: -item[1]["haft"])
    ratios = [row["haft"] for _, row in ordered]
    summary = (
        f"{len(ratios)} copies: geometric mean {geometric_mean(ratios):.2f}, median {ratios[len(ratios) // 2]:.2f}, "
        f"best {ratios[-1]:.2f}. The worst five:"
    )
    return summary + "\n\n" + columns(dict(ordered[:5]), ["haft", "memcpy GB/s"])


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


def targets(groups):
    """Each target whose rows were run, with its worst row."""
    found = []

    def hold(target, limit, values):
        if values:
            case, value = max(values.items(), key=lambda item: item[1])
            verdict = "met" if value <= limit else f"missed by {value / limit - 1:.0%}"
            found.append([target, case, verdict, f"{limit:g}", value])

    def of(group, counter="haft", wanted=lambda case: True):
        return {case: row[counter] for case, row in groups.get(group, {}).items() if wanted(case)}

    def mean(values):
        return {"": geometric_mean(values.values())} if values else {}

    rows = groups.get("headline", {})
    peers = peers_in(rows)
    best = {case: min((row[peer] for peer in peers if peer in row), default=None) for case, row in rows.items()}
    hold("Headline copies, geometric mean", 1.5, mean(of("headline")))
    hold("Each headline copy", 2.2, of("headline", wanted=lambda case: IN_CACHE not in case))
    hold("The one that fits in the cache", 3, of("headline", wanted=lambda case: IN_CACHE in case))
    hold("Each over its best peer", 1.1, {case: rows[case]["haft"] / peer for case, peer in best.items() if peer})
    hold("Normalising a 1080p frame", 1.5, of("preprocessing", wanted=lambda case: "1080x1920" in case))
    hold("Random sweep, geometric mean", 2, mean(of("sweep")))
    for element in ["u8", "u16", "f32", "f64"]:
        hold(f"Small {element} permute, ns", 300, of("small", "ns copy", lambda case: case.startswith(element)))
    hold("Indexing over a raw pointer", 1.03, of("indexing"))
    hold("Compile time over Eigen's", 1.5, of("compiling", "ratio"))
    hold("The same with separate compilation", 0.75, of("compiling", "separate, ratio", lambda case: case.startswith("g++")))
    return table(["Target", "Worst case", "Verdict", "Limit", "Measured"], found, words=3)


def machine(context):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    caches = ", ".join(f"L{c['level']} {c['size'] >> 10} KiB" for c in context["caches"] if c["type"] != "Instruction")
    return (
        f"Measured on {model[1] if model else 'an unnamed processor'} ({context['num_cpus']} CPUs; {caches}) at vector "
        f"level {context['vector level']}, with compiler version {context['compiler version']}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--docs", type=Path, help="the page to update; its chart goes beside it")
    arguments = parser.parse_args()
    context, groups = read(arguments.results)
    if arguments.docs:
        groups["compiling"] = compile_times()

    sections = {"machine": machine(context)}
    for group, rows in groups.items():
        layout = {"headline": headline, "sweep": sweep}.get(group, lambda rows: columns(rows, sorted(names_in(rows))))
        sections[group] = layout(rows)
    sections["targets"] = targets(groups)
    print("\n\n".join(f"## {name}\n\n{body}" for name, body in sections.items()))

    if arguments.docs:
        page = arguments.docs.read_text()
        for name, body in sections.items():
            page = re.sub(rf"(<!-- {name} -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{body}\n{m[2]}", page, flags=re.S)
        arguments.docs.write_text(page)
        rows = groups["headline"]
        arguments.docs.with_suffix(".svg").write_text(chart.draw(rows, ["haft", *peers_in(rows)]))


if __name__ == "__main__":
    main()
