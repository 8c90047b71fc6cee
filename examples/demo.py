"""Builds a small extension that will not load, asks loadstone why, and then loads it.

Needs a C compiler and Python's headers.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import loadstone

LIBRARY = "int triple(int x) { return 3 * x; }"
EXTENSION = """
#include <Python.h>
int triple(int);
static PyObject *call(PyObject *self, PyObject *x) { return PyLong_FromLong(triple(PyLong_AsLong(x))); }
static PyMethodDef methods[] = {{"triple", call, METH_O, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


def build(source: str, output: Path, *flags: str) -> None:
    output.parent.mkdir(exist_ok=True)
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", str(output), *flags]
    subprocess.run(command, input=source, text=True, check=True)


def main(folder: Path) -> None:
    vendor, extension = folder / "vendor", folder / "app" / f"fast{sysconfig.get_config_var('EXT_SUFFIX')}"
    build(LIBRARY, vendor / "libtriple.so", "-Wl,-soname,libtriple.so")
    # The mistake: it calls triple(), and -ltriple is left out.
    build(EXTENSION, extension, f"-I{sysconfig.get_path('include')}")
    sys.path.insert(0, str(extension.parent))

    print(">>> import fast")
    try:
        import fast
    except ImportError as error:
        print(f"ImportError: {error}\n")

    arguments = ["why", str(extension), "--search", str(vendor), "--confirm"]
    print("$ loadstone", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "loadstone", *arguments], check=False)

    print(f"\n>>> loadstone.import_module('fast', search=[{str(vendor)!r}]).triple(14)")
    fast = loadstone.import_module("fast", search=[vendor])
    print(fast.triple(14))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="loadstone-demo-") as name:
        main(Path(name))
