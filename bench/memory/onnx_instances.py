#!/usr/bin/env python3
"""Usage: onnx_instances.py FOLDER

Writes planning problems for plan_bench from the light models of the onnx package: their activations, one step a node.
In FOLDER/in_place, elementwise operators and reshapes write over an input. In FOLDER/concatenated, the inputs of
concatenations also lie inside their results.
"""
import math
import sys
from pathlib import Path

import onnx

ELEMENTWISE = {"Add", "BatchNormalization", "Clip", "Div", "Dropout", "Mul", "Relu", "Sigmoid", "Sub", "Sum"}
RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}


def activations(graph):
    """For each tensor that depends on the input: [first step, step after the last, bytes]."""
    sizes = {}
    for value in [*graph.input, *graph.value_info, *graph.output]:
        kind = value.type.tensor_type
        count = math.prod(axis.dim_value for axis in kind.shape.dim)
        sizes[value.name] = count * onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).itemsize
    weights = {weight.name for weight in graph.initializer}
    found = {value.name: [0, 1, sizes[value.name]] for value in graph.input if value.name not in weights}
    nodes = []
    for node in graph.node:
        if not any(name in found for name in node.input):
            continue
        for name in set(node.input) & set(found):
            found[name][1] = len(nodes) + 1
        found.update({name: [len(nodes), len(nodes) + 1, sizes[name]] for name in node.output if name in sizes})
        nodes.append(node)
    return nodes, found


def parts(nodes, tensors, with_concatenations):
    """For each tensor that lies inside another: (that one, offset)."""
    inside = {}
    last_read = {name: end for name, (_, end, _) in tensors.items()}  # of a root: the end of all that lies in it

    def root(name):
        while name in inside:
            name = inside[name][0]
        return name

    def put(part, whole, offset):
        inside[part] = (whole, offset)
        last_read[root(whole)] = max(last_read[root(whole)], last_read[part])

    for step, node in enumerate(nodes):
        result = node.output[0]
        inputs = [name for name in node.input if name in tensors]
        if node.op_type in RESHAPES:
            put(result, inputs[0], 0)
        elif node.op_type in ELEMENTWISE:
            spent = [name for name in inputs if tensors[name][2] == tensors[result][2] and last_read[root(name)] == step + 1]
            if spent:
                put(result, spent[0], 0)
        elif node.op_type == "Concat" and with_concatenations:  # along the channels, in a batch of one
            offset = 0
            for name in inputs:
                if root(name) != result and tensors[root(name)][2] == tensors[name][2]:
                    put(root(name), result, offset)
                offset += tensors[name][2]
    return inside


def main(folder):
    for file in sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx")):
        nodes, tensors = activations(onnx.shape_inference.infer_shapes(onnx.load(file), data_prop=True).graph)
        number = {name: i for i, name in enumerate(tensors)}
        for kind in ("in_place", "concatenated"):
            inside = parts(nodes, tensors, kind == "concatenated")
            rows = ["id,lower,upper,size,inside,offset"]
            for name, (begin, end, size) in tensors.items():
                place = f"{number[inside[name][0]]},{inside[name][1]}" if name in inside else ","
                rows.append(f"{number[name]},{begin},{end},{size},{place}")
            target = folder / kind / (file.stem.removeprefix("light_") + ".csv")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
