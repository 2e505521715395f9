"""Usage: oracles_test.py BRIDGE GGUF_EXAMPLE

Compares haft's casts with ml_dtypes, its block scales with ONNX's reference evaluator, and its reading of GGUF files
with the gguf package.
"""
import ctypes
import itertools
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

warnings.simplefilter("ignore", RuntimeWarning)
bridge = ctypes.CDLL(sys.argv[1])
bridge.cast.restype = bridge.in_blocks.restype = ctypes.c_bool
random = np.random.default_rng(1)

NARROW = {
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e5m2": ml_dtypes.float8_e5m2,
    "f8_e8m0": ml_dtypes.float8_e8m0fnu,
    "f4_e2m1": ml_dtypes.float4_e2m1fn,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
}
TYPES = NARROW | {"i8": np.int8, "u8": np.uint8, "f16": np.float16, "f32": np.float32}
NAMES = {np.dtype(kind): name for name, kind in TYPES.items()}
PACKED = ["f4_e2m1", "i4", "u4"]


def stored(values):
    """The bytes of an array, which ONNX packs."""
    return np.frombuffer(numpy_helper.from_array(values).raw_data, np.uint8).copy()


def address(of):
    return ctypes.c_void_p(of.ctypes.data)


def same_floats(a, b):
    return np.all((a.view(f"u{a.itemsize}") == b.view(f"u{b.itemsize}")) | (np.isnan(a) & np.isnan(b)))


def widened(name, values):
    floats = np.empty(values.size, np.float32)
    packed = stored(values)
    assert bridge.cast(name.encode(), address(packed), address(floats), ctypes.c_size_t(values.size), False)
    return floats


def narrowed(name, floats):
    packed = np.zeros_like(stored(np.zeros(floats.size, TYPES[name])))
    assert bridge.cast(name.encode(), address(packed), address(floats), ctypes.c_size_t(floats.size), True)
    return packed


def check_casts(name, kind):
    patterns = np.arange(16 if name in PACKED else 256, dtype=np.uint8).view(kind)
    values = patterns.astype(np.float32)
    assert same_floats(widened(name, patterns), values), name

    finite = np.unique(values[np.isfinite(values)]).astype(np.float64)
    beyond = [2 * finite[0] - finite[1], 2 * finite[-1] - finite[-2]] if name != "f8_e8m0" else [finite[0], 2.0**128]
    steps = np.concatenate([beyond[:1], finite, beyond[1:]])
    halves = ((steps[1:] + steps[:-1]) / 2).astype(np.float32)
    anything = random.integers(0, 2**32, 100_001, dtype=np.uint32).view(np.float32)
    given = np.concatenate([values, halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf), anything])

    # ml_dtypes truncates and wraps an integer, and gives NaN where haft saturates. Its e2m1 has -0 for a NaN.
    asked = np.rint(given) if name in ("i4", "u4") else given
    if name in PACKED:
        asked = np.nan_to_num(asked, nan=0)
    if name != "f8_e5m2":
        lowest = -np.inf if name == "f8_e8m0" else finite[0]
        asked = np.clip(asked, lowest, finite[-1]).astype(np.float32)
    if name == "f8_e8m0":
        asked[asked == 0] = finite[0]
    assert np.array_equal(narrowed(name, given), stored(asked.astype(kind))), name
    return given.size


class Array(ctypes.Structure):
    _fields_ = [("type", ctypes.c_char_p), ("data", ctypes.c_void_p), ("extents", ctypes.c_void_p), ("rank", ctypes.c_size_t)]


def in_blocks(call, block, *arrays):
    """Gives the bytes of each array afterwards."""
    kept = [(stored(one), np.array(one.shape, np.int64)) for one in arrays]
    described = [Array(NAMES[one.dtype].encode(), address(data), address(shape), one.ndim) for one, (data, shape) in zip(arrays, kept)]
    extents = np.array(block, np.int64)
    assert bridge.in_blocks(call.encode(), (Array * len(arrays))(*described), ctypes.c_size_t(len(arrays)), address(extents))
    return [data for data, _ in kept]


def by_onnx(operator, outputs, *inputs, **attributes):
    names = [f"in{k}" for k in range(len(inputs))]
    node = helper.make_node(operator, names, [f"out{k}" for k in range(outputs)], **attributes)
    return ReferenceEvaluator(node, opsets={"": 23}).run(None, dict(zip(names, inputs)))


def check_onnx_blocks(name, shape, axis, size):
    block = [size if k == axis else 1 for k in range(len(shape))]
    counts = [-(-extent // each) for extent, each in zip(shape, block)]
    is_integer = name[0] in "iu"
    scales = np.where(random.random(counts) < 0.5, 0.25, random.random(counts) + 0.01).astype(np.float32)
    zero_points = (random.integers(0, 8, counts) * is_integer).astype(TYPES[name])
    given = [scales, zero_points] if is_integer else [scales]
    reals = (random.integers(-400, 400, shape) / 8 * 10.0 ** random.integers(-1, 4, shape)).astype(np.float32)
    reals[reals == 0] = 1  # ONNX adds a zero point of 0 to some floats, which loses the sign of a zero

    (codes,) = by_onnx("QuantizeLinear", 1, reals, scales, zero_points, axis=axis, block_size=size)
    found = in_blocks("quantize", block, reals, np.zeros_like(codes), *given)[1]
    assert np.array_equal(found, stored(codes)), (name, shape, axis, size)
    (again,) = by_onnx("DequantizeLinear", 1, codes, scales, zero_points, axis=axis, block_size=size)
    found = in_blocks("dequantize", block, codes, np.zeros_like(reals), *given)[1]
    assert same_floats(found.view(np.float32), again.ravel()), (name, shape, axis, size)


def check_onnx_dynamic():
    reals = (random.normal(size=(50, 40)) + random.normal(size=(50, 1))).astype(np.float32)
    empty = [np.zeros(reals.shape, np.uint8), np.zeros((50, 1), np.float32), np.zeros((50, 1), np.uint8)]
    found = in_blocks("dynamic_quantize", [1, 40], reals, *empty)[1:]
    expected = zip(*(by_onnx("DynamicQuantizeLinear", 3, row) for row in reals))
    for own, rows in zip(found, expected):
        assert np.array_equal(own, stored(np.array(rows)))


def mxfp4_blocks(count):
    """The type, random blocks and their values. Those come from ml_dtypes, as gguf 0.17 does not know the format yet."""
    kind = getattr(gguf.GGMLQuantizationType, "MXFP4", 39)
    gguf.GGML_QUANT_SIZES.setdefault(kind, (32, 17))
    data = random.integers(0, 250, (count, 17), dtype=np.uint8)
    codes = np.concatenate([data[:, 1:] & 15, data[:, 1:] >> 4], axis=1).view(TYPES["f4_e2m1"])
    values = codes.astype(np.float32) * data[:, :1].view(TYPES["f8_e8m0"]).astype(np.float32)
    assert not isinstance(kind, gguf.GGMLQuantizationType) or np.array_equal(values, gguf.dequantize(data, kind))
    return kind, data, values


def check_gguf():
    kinds = [gguf.GGMLQuantizationType.Q8_0, gguf.GGMLQuantizationType.Q4_0]
    reals = (random.normal(size=(37, 256)) * 10.0 ** random.integers(-3, 3, (37, 1))).astype(np.float32)
    reals[5] = 0
    blocks = [gguf.quantize(reals, kind) for kind in kinds]
    expected = [gguf.dequantize(data, kind) for data, kind in zip(blocks, kinds)]
    for listed, one in zip((kinds, blocks, expected), mxfp4_blocks(37 * 8)):
        listed.append(one)
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(Path(folder) / "model.gguf", "llama")
        writer.add_token_list(["a", "bc"])
        for kind, data in zip(kinds, blocks):
            writer.add_tensor(f"type{int(kind)}", data, raw_dtype=kind)
        writer.add_tensor("plain", reals)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        subprocess.run([sys.argv[2], Path(folder) / "model.gguf", folder], check=True, stdout=subprocess.DEVNULL)
        for nth, values in enumerate(expected):
            assert np.array_equal(np.fromfile(Path(folder) / f"{nth}.f32", np.float32), values.ravel()), kinds[nth]

    # The scales of Q8_0 are those that the dynamic call finds.
    found = in_blocks("dynamic_quantize", [1, 32], reals, np.zeros(reals.shape, np.int8), np.ones((37, 8), np.float16))[2]
    assert np.array_equal(found.reshape(-1, 2), blocks[0].reshape(-1, 34)[:, :2])


casts = sum(check_casts(name, kind) for name, kind in NARROW.items())
layouts = [((6, 128), 1, 32), ((70, 33), 0, 16), ((3, 37, 5), 1, 8), ((101,), 0, 32)]
cases = list(itertools.product(["i8", "u8", "i4", "u4", "f8_e4m3", "f8_e5m2", "f4_e2m1"], layouts))
for name, layout in cases:
    check_onnx_blocks(name, *layout)
check_onnx_dynamic()
check_gguf()
print(f"{casts} casts agree with ml_dtypes, {len(cases) + 1} cases with ONNX, and the example with gguf")
