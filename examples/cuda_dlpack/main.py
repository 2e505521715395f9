"""Usage: main.py LIBRARY. Passes images from PyTorch and CuPy through haft and back, on three streams with no wait between
them, and checks the values. It exits with 77 where it lacks either library or a GPU."""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_void_p, py_object

try:
    import cupy
    import torch
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)
if not torch.cuda.is_available():
    print("skipped: PyTorch has no GPU")
    sys.exit(77)

library = ctypes.CDLL(sys.argv[1])
planes_open = ctypes.CFUNCTYPE(c_void_p)(("planes_open", library))
planes_close = ctypes.CFUNCTYPE(None, c_void_p)(("planes_close", library))
planes_stream = ctypes.CFUNCTYPE(c_void_p, c_void_p)(("planes_stream", library))
planes_convert = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_void_p)(("planes_convert", library))
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
struct_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
rename = ctypes.PYFUNCTYPE(c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
UNUSED, USED = b"dltensor", b"used_dltensor"  # a capsule borrows its name

converter = planes_open()
if not converter:
    sys.exit(1)


class Planes:
    """What `from_dlpack` of either library takes. DLPack's numbers for the default streams are CUDA's own handles."""

    def __init__(self, pixels):
        self.pixels = pixels

    def __dlpack__(self, stream=None, **_):
        capsule = self.pixels.__dlpack__(stream=planes_stream(converter))  # haft's stream now waits for the producer's
        given = struct_in(capsule, UNUSED)
        rename(capsule, USED)
        made = planes_convert(converter, given, stream)
        if not made:
            raise ValueError("haft refused the pixels")
        self.address = c_void_p.from_address(made).value  # `data` is the struct's first field
        return new_capsule(made, UNUSED, None)

    def __dlpack_device__(self):
        return 2, 0  # CUDA's first device


MEAN = torch.tensor([123.675, 116.28, 103.53], device="cuda").view(1, 3, 1, 1)
DEVIATION = torch.tensor([58.395, 57.12, 57.375], device="cuda").view(1, 3, 1, 1)
torch_stream, cupy_stream = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
frames = torch.randint(0, 200, (8, 540, 960, 3), dtype=torch.uint8, device="cuda")
in_cupy = cupy.from_dlpack(frames)
torch.cuda.synchronize()


def from_torch_to_cupy(brightness):
    with torch.cuda.stream(torch_stream), cupy_stream:
        torch.cuda._sleep(100_000_000)  # the pixels are late, so that a missing wait would show
        planes = Planes((frames + brightness)[:, 20:500, 7:647])
        result = cupy.from_dlpack(planes)
        assert result.data.ptr == planes.address
        return result.copy(), frames[:, 20:500, 7:647]


def from_cupy_to_torch(brightness):
    with cupy_stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(cupy_stream.ptr)):
            torch.cuda._sleep(100_000_000)
        planes = Planes((in_cupy + brightness)[:, ::-1])  # upside down, by a negative stride
        result = torch.from_dlpack(planes)
    assert result.data_ptr() == planes.address
    return result.clone(), frames.flip(1)


for brightness, route in enumerate([from_torch_to_cupy, from_cupy_to_torch] * 3):
    found, pixels = route(brightness)
    torch.cuda.synchronize()
    expected = ((pixels + brightness).permute(0, 3, 1, 2).float() - MEAN) / DEVIATION
    torch.testing.assert_close(torch.as_tensor(found, device="cuda"), expected, rtol=0, atol=1e-5)
    print(f"{route.__name__}: {tuple(found.shape)} as expected")
planes_close(converter)
