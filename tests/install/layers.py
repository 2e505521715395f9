#!/usr/bin/env python3
"""Usage: layers.py INCLUDE

Checks that includes point only down the layers, that none form a cycle, and that the headers which promise to need
only the standard library do.
"""
import graphlib
import re
import sys
from pathlib import Path

# As in docs/dev/architecture.md, from the top. The groups of one layer do not include each other.
LAYERS = [
    [["interop", "detail/interop"], ["testing"]],
    [["runtime", "detail/erased"]],
    [["opencl"], ["gles"], ["cuda"], ["vulkan"]],
    [["dma_buf"]],
    [["detail/gpu"]],
    [["detail/gpu_kernels"]],
    [["memory", "detail/planner"], ["image", "detail/image"]],
    [["haft.hpp"]],
    [["copy", "detail/copy", "detail/host_copy"]],
    [["view", "access"]],
    [["storage", "device", "detail/handle"]],
    [["layout", "detail/layout"]],
    [["core", "detail/base", "version.hpp"]],
]
PLACE = {name: (depth, group) for depth, layer in enumerate(LAYERS) for group in layer for name in group}

STANDARD_ONLY = ["haft/haft.hpp", "haft/image/image.hpp", "haft/memory/group.hpp", "haft/memory/plan.hpp", "haft/runtime/runtime.hpp"]
GPU_CORE = "haft/detail/gpu/async_map.hpp"  # it includes all of the core, which may also call the operating system
STANDARD = set(
    """algorithm any array atomic barrier bit bitset cassert cctype cerrno cfenv cfloat charconv chrono cinttypes climits
    cmath compare complex concepts condition_variable csignal cstdarg cstddef cstdint cstdio cstdlib cstring ctime deque
    exception filesystem forward_list fstream functional future initializer_list iomanip ios iosfwd iostream istream
    iterator latch limits list map memory memory_resource mutex new numbers numeric optional ostream queue random ranges
    ratio semaphore set shared_mutex source_location span sstream stack stdexcept stop_token string string_view
    system_error thread tuple type_traits typeindex typeinfo unordered_map unordered_set utility variant vector
    version""".split()
)
SYSTEM = {"fcntl.h", "unistd.h", "windows.h"}


def read_includes(folder, conditional=True):
    """What each header includes. Without `conditional`, only what it includes before any #if and any code."""
    graph = {}
    for file in sorted((folder / "haft").rglob("*.hpp")):
        text = file.read_text()
        if not conditional:
            text = re.match(r"(?:(?://.*|#pragma once|#include.*)?\n)*", text)[0]
        graph[file.relative_to(folder).as_posix()] = re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', text, re.M)
    return graph


def reached_from(graph, header):
    reached, pending = set(), [header]
    while pending:
        new = set(graph.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached


def faults(graph):
    def place(header):
        parts = header.split("/")
        return PLACE.get("/".join(parts[1:3]) if parts[1] == "detail" else parts[1])

    for header, included in graph.items():
        if not place(header):
            yield f"{header} is in no layer; add it to docs/dev/architecture.md and to {Path(__file__).name}"
            continue
        for other in included:
            if other not in graph:
                if other.startswith("haft/") or other.endswith(".hpp") and not header.startswith("haft/interop/"):
                    yield f"{header} includes {other}, which is not the full name of a header of haft's"
            elif place(other) and place(other) != place(header) and place(other)[0] <= place(header)[0]:
                yield f"{header} includes {other}, which is not in a lower layer"
    for header in [*STANDARD_ONLY, GPU_CORE]:
        for part in sorted({header} | reached_from(graph, header) & graph.keys()):
            for other in set(graph[part]) - graph.keys() - STANDARD - (SYSTEM if header == GPU_CORE else set()):
                yield f"{header} must need only the standard library, and {part} includes {other}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        yield "these include each other: " + ", ".join(cycle.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(faults(read_includes(Path(sys.argv[1])))) or None)
