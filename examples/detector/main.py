"""Usage: main.py LIBRARY. Paints boxes into a photo, and checks that the detector finds them."""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object

import numpy as np

library_detect = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_int, c_int, c_size_t, c_int, c_int)(
    ("detect", ctypes.CDLL(sys.argv[1]))
)
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
CAPSULE_NAME = b"dltensor"  # a capsule borrows its name


class Exported:
    """NumPy takes no bare capsule, but an object that gives one. It then owns the struct, and calls its deleter."""

    def __init__(self, struct):
        self.capsule = new_capsule(struct, CAPSULE_NAME, None)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0  # the CPU


def detect(photo, left, top):
    """Gives [n, 6]: left, top, right, bottom, score and class."""
    struct = library_detect(photo.ctypes.data, *photo.shape[:2], photo.strides[0], left, top)
    if not struct:
        raise ValueError("the detector refused")
    return np.from_dlpack(Exported(struct))


MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
# Left, top, right, bottom, brightness and colour, which is 0 for red. Each lies in one cell of the region at 37, 21.
BOXES = [(40, 23, 50, 30, 255, 0), (103, 70, 110, 85, 230, 1), (150, 140, 165, 149, 200, 2)]

photo = np.zeros((240, 336, 3), np.uint8)[:, :320]  # with padded rows
expected = []
for left, top, right, bottom, brightness, colour in BOXES:
    photo[top:bottom, left:right, 2 - colour] = brightness
    expected.append((left, top, right, bottom, (brightness - MEAN[colour]) / DEVIATION[colour], colour))

some = detect(photo, 37, 21)
none = detect(photo, 192, 112)
print(some, "and then", none.shape)
np.testing.assert_allclose(some, expected, rtol=0, atol=0.015)  # half of the largest step of a score
np.testing.assert_equal((some.dtype, some.flags.owndata), (np.float32, False))
np.testing.assert_equal((none.dtype, none.shape), (np.float32, (0, 6)))
np.testing.assert_raises(ValueError, detect, photo, 193, 112)  # one column outside the photo
