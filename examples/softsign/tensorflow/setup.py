"""pip install --no-build-isolation ., then tf.load_op_library on the installed softsign_tensorflow.so."""

import os

from setuptools import setup

from loadstone.tensorflow import BuildExtension, TensorFlowExtension

sources = ["op.cc"] + ["../kernel.cu"] * bool(os.environ.get("WITH_CUDA"))
setup(
    name="softsign-tensorflow",
    version="1.0",
    py_modules=[],
    ext_modules=[TensorFlowExtension("softsign_tensorflow", sources)],
    cmdclass={"build_ext": BuildExtension},
)
