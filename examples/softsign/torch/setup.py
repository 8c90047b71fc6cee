"""pip install --no-build-isolation ."""

import os

from setuptools import setup

from loadstone.cpp_extension import BuildExtension, CppExtension, CUDAExtension

if os.environ.get("WITH_CUDA"):
    extension = CUDAExtension("softsign_torch", ["op.cpp", "../kernel.cu"], define_macros=[("WITH_CUDA", None)])
else:
    extension = CppExtension("softsign_torch", ["op.cpp"])

setup(
    name="softsign-torch", version="1.0", py_modules=[], ext_modules=[extension], cmdclass={"build_ext": BuildExtension}
)
