"""What the tests of clfit run share."""

import ctypes
import json
import shlex

import numpy as np

TINY = "--memory 24KiB --max-alloc 8KiB"
rng = np.random.default_rng(3)


def floats(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def compiled(source):
    """A program binary, as the first device's own compiler makes it."""
    cl = ctypes.CDLL("libOpenCL.so.1")
    cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = ctypes.c_void_p
    platform, device, size, by_size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t
    assert cl.clGetPlatformIDs(1, ctypes.byref(platform), None) == 0
    assert cl.clGetDeviceIDs(platform, by_size(0xFFFFFFFF), 1, ctypes.byref(device), None) == 0
    context = ctypes.c_void_p(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
    text = ctypes.c_char_p(source.encode())
    program = ctypes.c_void_p(cl.clCreateProgramWithSource(context, 1, ctypes.byref(text), None, None))
    assert cl.clBuildProgram(program, 0, None, b"", None, None) == 0
    sizes_query, binaries_query = 0x1165, 0x1166
    assert cl.clGetProgramInfo(program, sizes_query, by_size(8), ctypes.byref(size), None) == 0
    binary = ctypes.create_string_buffer(size.value)
    pointer = ctypes.c_void_p(ctypes.addressof(binary))
    assert cl.clGetProgramInfo(program, binaries_query, by_size(8), ctypes.byref(pointer), None) == 0
    return binary.raw


class Runner:
    """Writes k.cl and the arrays, and runs a command line as a shell would split it."""

    def __init__(self, clfit, folder):
        self.clfit = clfit
        self.folder = folder

    def __call__(self, source, line, status=0, env=None, **arrays):
        if source is not None:
            (self.folder / "k.cl").write_text(source)
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        result = self.clfit("run", "k.cl", "--report", "r.json", *shlex.split(line), status=status, env=env)
        assert status == 0 or not (self.folder / "o.npy").exists()
        return result

    def refuses(self, finding, mentions, source, line, status=2, **arrays):
        text = self(source, line, status, **arrays).stderr
        assert f"error[{finding}]" in text and "fix:" in text, text
        assert all(mention in text for mention in mentions), text

    def warns(self, finding, mentions, source, line, **arrays):
        text = self(source, line, **arrays).stderr
        assert f"warning[{finding}]" in text and all(mention in text for mention in mentions), text

    def load(self, name="o"):
        return np.load(self.folder / f"{name}.npy")

    @property
    def slices(self):
        return json.loads((self.folder / "r.json").read_text())["slices"]
