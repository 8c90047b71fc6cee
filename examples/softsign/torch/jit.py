"""Builds the op on first use. Against torch's own builder, only the import differs."""

import os

from loadstone.cpp_extension import load

cuda = bool(os.environ.get("WITH_CUDA"))
softsign = load("softsign_torch", ["op.cpp"] + ["../kernel.cu"] * cuda, extra_cflags=["-DWITH_CUDA"] * cuda).softsign
