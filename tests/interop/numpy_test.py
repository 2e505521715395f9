"""Usage: numpy_test.py BRIDGE [--versioned]. Sends arrays from NumPy through haft and back, by DLPack.

With --versioned it uses the versioned struct, which needs NumPy 2.1 and a bridge that was built with DLPack 1.x.
"""

import ctypes
import sys
import unittest
import weakref
from ctypes import c_bool, c_char_p, c_int, c_void_p, py_object

import numpy as np

BRIDGE = ctypes.PyDLL(sys.argv[1])
VERSIONED = "--versioned" in sys.argv[2:]
STRUCT = "versioned" if VERSIONED else "legacy"
# A capsule borrows its name.
LEGACY_NAME = b"dltensor"
NAME, USED_NAME = (b"dltensor_versioned", b"used_dltensor_versioned") if VERSIONED else (LEGACY_NAME, b"used_dltensor")


def function(library, name, returns, *takes):
    return ctypes.PYFUNCTYPE(returns, *takes)((name, library))


new_capsule = function(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = function(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = function(ctypes.pythonapi, "PyCapsule_SetName", c_int, py_object, c_char_p)

last_message = function(BRIDGE, "last_message", c_char_p)
import_struct = function(BRIDGE, "import_" + STRUCT, c_void_p, c_void_p)
export_struct = function(BRIDGE, "export_" + STRUCT, c_void_p, c_void_p)
export_legacy = function(BRIDGE, "export_legacy", c_void_p, c_void_p)
drop = function(BRIDGE, "drop", None, c_void_p)
type_name = function(BRIDGE, "type_name", c_char_p, c_void_p)
address = function(BRIDGE, "address", c_void_p, c_void_p)
gather = function(BRIDGE, "gather", None, c_void_p, c_void_p)
zero_first = function(BRIDGE, "zero_first", c_bool, c_void_p)
export_ramp = function(BRIDGE, "export_ramp", c_void_p)
count_ramps = function(BRIDGE, "count_ramps", c_int)


class Refused(Exception):
    """With haft's message."""


def checked(outcome):
    if not outcome:
        raise Refused(last_message().decode())
    return outcome


class Exported:
    """One struct from haft, as np.from_dlpack takes it."""

    def __init__(self, pointer, name=NAME):
        self.capsule = new_capsule(checked(pointer), name, None)

    def __dlpack__(self, **_options):
        return self.capsule

    def __dlpack_device__(self):
        return (1, 0)


class Tensor:
    """A haft::any_tensor over an array."""

    handle = None

    def __init__(self, array):
        capsule = array.__dlpack__(max_version=(1, 0)) if VERSIONED else array.__dlpack__()
        self.handle = checked(import_struct(capsule_pointer(capsule, NAME)))
        rename_capsule(capsule, USED_NAME)

    def __del__(self):
        drop(self.handle)

    def to_numpy(self):
        return np.from_dlpack(Exported(export_struct(self.handle)))


class RoundTrips(unittest.TestCase):
    def check(self, array):
        tensor = Tensor(array)
        seen = ctypes.create_string_buffer(array.nbytes)
        gather(tensor.handle, seen)
        self.assertEqual(seen.raw, array.tobytes())
        back = tensor.to_numpy()
        self.assertEqual((back.dtype, back.shape, back.tobytes()), (array.dtype, array.shape, array.tobytes()))
        if array.size != 0:
            self.assertEqual(address(tensor.handle), array.ctypes.data)
            self.assertEqual(back.ctypes.data, array.ctypes.data)
        return tensor

    def test_every_layout_keeps_its_address_and_values(self):
        a = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
        repeated = np.lib.stride_tricks.as_strided(a, (3, 5), (0, 4))
        for array in (a, a.T, a[1, :, 1:3, ::2], a[::-1, :, ::-1], a.transpose(2, 0, 3, 1)[..., ::-2], a[:, :1, :, 4:],
                      a[1, 2, 3, 4, ...], a[:, :0], a.reshape(1, 2, 1, 3, 2, 2, 5, 1), repeated,
                      np.zeros((1024, 1), order="F")):
            with self.subTest(shape=array.shape, strides=array.strides):
                self.check(array)

    def test_every_type_keeps_its_name(self):
        names = {f"{kind}{size}": f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)}
        names.update(f2="f16", f4="f32", f8="f64")
        if np.lib.NumpyVersion(np.__version__) >= "1.25.0":
            names["?"] = "bool"
        for code, name in names.items():
            with self.subTest(name):
                tensor = self.check(np.arange(6).astype(code)[::-2])
                self.assertEqual(type_name(tensor.handle).decode(), name)

    def test_a_write_by_haft_shows_in_numpy(self):
        array = np.arange(1.0, 5.0)
        tensor = Tensor(array[::-1])
        checked(zero_first(tensor.handle))
        self.assertEqual(array.tolist(), [1, 2, 3, 0])

    def test_an_array_lives_until_the_last_holder_goes(self):
        array = np.arange(4.0)
        alive = weakref.ref(array)
        tensor = Tensor(array)
        back = tensor.to_numpy()
        del array, tensor
        self.assertIsNotNone(alive())
        del back
        self.assertIsNone(alive())

    def test_the_deleter_runs_once_whether_the_import_succeeds_or_not(self):
        for array, phrase in ((np.zeros(2), None), (np.zeros(2, np.complex64), "type code 5"),
                              (np.zeros((1,) * 9), "at most 8"), (np.zeros(9, np.uint8)[1:].view(np.float32), "alignment")):
            before = sys.getrefcount(array)
            if phrase:
                self.assertRaisesRegex(Refused, phrase, Tensor, array)
            else:
                Tensor(array)
            self.assertEqual(sys.getrefcount(array), before)

    def test_numpy_keeps_the_memory_of_a_typed_view(self):
        column = np.from_dlpack(Exported(export_ramp(), LEGACY_NAME))[:, 1]
        self.assertEqual((column.tolist(), count_ramps()), ([5, 4, 3], 1))
        del column
        self.assertEqual(count_ramps(), 0)

    if VERSIONED:

        def test_the_read_only_flag_goes_both_ways(self):
            array = np.arange(4.0)
            self.assertTrue(Tensor(array).to_numpy().flags.writeable)
            array.flags.writeable = False
            tensor = self.check(array)
            self.assertFalse(tensor.to_numpy().flags.writeable)
            self.assertRaisesRegex(Refused, "read-only", checked, zero_first(tensor.handle))
            self.assertRaisesRegex(Refused, "legacy", checked, export_legacy(tensor.handle))


if __name__ == "__main__":
    print(f"NumPy {np.__version__}, with the {STRUCT} struct", flush=True)
    unittest.main(argv=sys.argv[:1])
