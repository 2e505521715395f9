"""Usage: npy_test.py TOOL. Has haft read what NumPy writes and save it again, and NumPy read that."""

import itertools
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np

TOOL = sys.argv[1]
TYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g".split()
SHAPES = [(), (1,), (7,), (0,), (2, 0, 3), (3, 5), (1, 4, 1), (2, 3, 4, 5), (2,) * 8]


def noise(shape, kind):
    values = np.random.default_rng(1).uniform(-100, 100, shape)
    return np.asarray(values > 0 if np.dtype(kind).kind == "b" else np.abs(values) if "u" in str(kind) else values).astype(kind)


class Files(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.names = (Path(folder.name) / f"{number} é.npy" for number in itertools.count())

    def written(self, array, version=None):
        name = next(self.names)
        with open(name, "wb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of versions that older NumPy cannot read
            np.lib.format.write_array(file, array, version)
        return name

    def through_haft(self, how, files):
        """For each file, what haft printed and the file that it saved."""
        saved = [next(self.names) for _ in files]
        run = subprocess.run([TOOL, how, *itertools.chain(*zip(files, saved))], capture_output=True, encoding="utf-8")
        self.assertIn(run.returncode, (0, 1), run.stderr)
        self.assertEqual(len(run.stdout.splitlines()), len(files))
        return list(zip(run.stdout.splitlines(), saved))

    def check_round_trips(self, how, files):
        for file, (said, saved) in zip(files, self.through_haft(how, files)):
            self.assertTrue(saved.exists(), said)
            expected, found = np.load(file), np.load(saved)
            self.assertEqual((found.shape, found.dtype), (expected.shape, expected.dtype.newbyteorder("=")), said)
            self.assertTrue(np.array_equal(found, expected), said)

    def test_every_type_shape_order_and_version(self):
        versions = itertools.cycle([(1, 0), (2, 0), (3, 0), None, (1, 0)])
        for byte_order, ways in (("=", ["load", "map"]), ("S", ["load"])):
            arrays = [
                np.array(noise(shape, kind), dtype=np.dtype(kind).newbyteorder(byte_order), order=order)
                for kind, shape, order in itertools.product(TYPES, SHAPES, "CF")
            ]
            files = [self.written(array, next(versions)) for array in arrays]
            for how in ways:
                self.check_round_trips(how, files)

    def test_files_larger_than_a_buffer(self):
        array = noise((300, 7, 101), "f4")
        for how in ("load", "map"):
            self.check_round_trips(how, [self.written(array), self.written(array.T), self.written(array[::-2, :, 3:])])

    def test_other_ways_to_write(self):
        several, mapped, archive = next(self.names), next(self.names), next(self.names)
        with open(several, "wb") as file:
            np.save(file, noise(3, "i2"))
            np.save(file, noise(9, "f8"))
        np.lib.format.open_memmap(mapped, "w+", "f4", (3, 4), fortran_order=True)[:] = noise((3, 4), "f4")
        for how in ("load", "map"):
            self.check_round_trips(how, [several, mapped])
        self.check_round_trips("load", [self.written(np.array([0, 1, 2, 255], "u1").view("?"))])
        with open(archive, "wb") as file:
            np.savez(file, a=noise(3, "f4"))
        self.assertIn(".npz", self.through_haft("load", [archive])[0][0])

    def test_every_bit_of_a_float_is_kept(self):
        bits = np.arange(1 << 16, dtype="u2")
        ((_, saved),) = self.through_haft("load", [self.written(bits.astype(">u2").view(">f2"))])
        self.assertTrue(np.array_equal(np.load(saved).view("u2"), bits))

    def test_what_a_tensor_cannot_hold_is_named(self):
        refused = [
            (np.array([{}, 1], object), "objects"),
            (np.zeros(2, [("x", "f4"), ("y", "i2", (3,))]), "structured"),
            (np.zeros(2, [("ж", "f4")]), "structured"),
            (np.zeros(2, "c8"), "complex"),
            (np.zeros(2, "V2"), "raw bytes"),
            (np.array(["ab"]), '"U2"'),
            (np.array([b"ab"]), '"S2"'),
            (np.zeros(2, "M8[s]"), '"M8[s]"'),
            (np.zeros(2, "m8[ns]"), '"m8[ns]"'),
            (np.zeros((1,) * 9), "8 axes"),
        ]
        files = [self.written(array) for array, _ in refused]
        for how in ("load", "map"):
            for (_, phrase), (said, saved) in zip(refused, self.through_haft(how, files)):
                self.assertIn(phrase, said)
                self.assertFalse(saved.exists())


unittest.main(argv=sys.argv[:1])
