#!/usr/bin/env python3
"""Usage: check.py GGUF

Runs the example on a small file whose values are known, and on files that are cut short.
"""
import struct
import subprocess
import sys
import tempfile
from pathlib import Path


def string(text):
    return struct.pack("<Q", len(text)) + text.encode()


def padded(data):
    return data + bytes(-len(data) % 32)


# Byte k has k in its low half and 15 - k in its high half.
HALVES = bytes(k | (15 - k) << 4 for k in range(16))
PATTERNS = [*range(16), *reversed(range(16))]
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]

# The type of each tensor, one of its two equal blocks, and that block's values.
TENSORS = [
    (8, struct.pack("<e32b", -0.25, *range(-16, 16)), [k * -0.25 for k in range(-16, 16)]),
    (2, struct.pack("<e", 0.5) + HALVES, [(k - 8) * 0.5 for k in PATTERNS]),
    (39, bytes([129]) + HALVES, [E2M1[k] * 4 for k in PATTERNS]),
]

header = b"GGUF" + struct.pack("<IQQ", 3, len(TENSORS), 1)
header += string("tokens") + struct.pack("<IIQ", 9, 8, 2) + string("a") + string("bc")
data = b""
for kind, block, _ in TENSORS:
    data = padded(data)
    header += string(f"type{kind}") + struct.pack("<IQQIQ", 2, 32, 2, kind, len(data))
    data += 2 * block
whole = padded(header) + data

with tempfile.TemporaryDirectory() as folder:
    file = Path(folder) / "model.gguf"
    file.write_bytes(whole)
    subprocess.run([sys.argv[1], file, folder], check=True)
    for nth, (_, _, values) in enumerate(TENSORS):
        assert list(struct.unpack("64f", (Path(folder) / f"{nth}.f32").read_bytes())) == 2 * values, nth
    for length, phrase in [(60, "ends within its header"), (len(whole) - 1, "too short")]:
        file.write_bytes(whole[:length])
        done = subprocess.run([sys.argv[1], file], capture_output=True, text=True, check=False)
        assert done.returncode == 1 and phrase in done.stderr, done.stderr
