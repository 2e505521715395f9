"""Usage: peers_test.py BRIDGE PHOTOGRAPH...

Compares resample with OpenCV 5 and Pillow on photographs, and prints the largest differences, out of 255.
"""
import ctypes
import sys

import cv2
import numpy as np
from PIL import Image, ImageOps

bridge = ctypes.CDLL(sys.argv[1])
bridge.resample_to_rgb.restype = ctypes.c_bool
FILTERS = ["bilinear", "nearest", "area", "antialiased", "bicubic"]
SIZES = [(224, 224), (640, 640), (299, 97), (150, 700), (900, 601), (32, 32)]

# The most that any value may differ by, and the share of the values that may differ by more than 1. Pillow rounds and
# clamps between its two passes, which cuts off the cubic's overshoot at bright edges.
LIMITS = {"bilinear": (1, 0), "nearest": (0, 0), "area": (1, 0), "antialiased": (1, 0), "bicubic": (8, 0.01),
          "orientations": (0, 0), "NV12": (1, 0)}


def with_haft(source, size, name, crop=None, orientation=1):
    is_nv12 = source.ndim == 2
    height, width = source.shape[0] * 2 // 3 if is_nv12 else source.shape[0], source.shape[1]
    made = np.zeros((size[1], size[0], 3), np.uint8)
    assert bridge.resample_to_rgb(source.ctypes, is_nv12, width, height, (ctypes.c_int * 4)(*crop or (0, 0, width, height)),
                                  orientation, FILTERS.index(name), made.ctypes, *size)
    return made


def with_peer(source, size, name):
    if name in ("antialiased", "bicubic"):
        return np.asarray(Image.fromarray(source).resize(size, Image.BICUBIC if name == "bicubic" else Image.BILINEAR))
    modes = {"bilinear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST_EXACT, "area": cv2.INTER_AREA}
    return cv2.resize(source, size, interpolation=modes[name])


def untied(length, scaled):
    """The pixels whose centre is not exactly between two of the source's. OpenCV's choice there depends on its rounding."""
    return (2 * np.arange(scaled) + 1) * length % (2 * scaled) != 0


def comparisons(photo):
    height, width = photo.shape[:2]
    for left, top, columns, rows in [(0, 0, width, height), (33, 17, 301, 203)]:
        part = np.ascontiguousarray(photo[top : top + rows, left : left + columns])
        for size in SIZES:
            for name in FILTERS:
                kept = np.ix_(untied(rows, size[1]), untied(columns, size[0])) if name == "nearest" else ...
                yield name, with_haft(photo, size, name, (left, top, columns, rows))[kept], with_peer(part, size, name)[kept]

    for tag in range(1, 9):
        tagged = Image.fromarray(photo)
        tagged.getexif()[0x0112] = tag
        upright = ImageOps.exif_transpose(tagged)
        yield "orientations", with_haft(photo, upright.size, "bilinear", orientation=tag), np.asarray(upright)

    # OpenCV repeats each chroma sample, as the nearest filter does.
    even = np.ascontiguousarray(photo[: height // 2 * 2, : width // 2 * 2])
    planes = cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420).ravel()
    luma = even.size // 3
    nv12 = np.concatenate([planes[:luma], planes[luma:].reshape(2, -1).T.ravel()]).reshape(-1, even.shape[1])
    yield "NV12", with_haft(nv12, even.shape[1::-1], "nearest"), cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12)


found = {name: (0, 0) for name in LIMITS}
for path in sys.argv[2:]:
    for name, ours, theirs in comparisons(np.asarray(Image.open(path).convert("RGB"))):
        if ours.size:
            difference = np.abs(ours.astype(int) - theirs)
            found[name] = max(found[name][0], difference.max()), max(found[name][1], (difference > 1).mean())
for name, (most, share) in found.items():
    print(f"{name}: at most {most}, and {share:.4%} of an image's values by more than 1")
sys.exit(len(sys.argv) < 3 or any(found[name][0] > most or found[name][1] > share for name, (most, share) in LIMITS.items()))
