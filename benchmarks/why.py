"""Time and memory of `loadstone why` on torchvision's library, beside `import torch` and `ldd -r`.

Usage: python benchmarks/why.py PYTHON_WITH_TORCH_AND_TORCHVISION [ROUNDS]
"""

import compileall
import glob
import os
import sys
from importlib.util import find_spec

from measure import compare


def main() -> None:
    python, rounds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 11
    site = glob.glob(os.path.join(os.path.dirname(os.path.dirname(python)), "lib/python*/site-packages"))[0]
    library = glob.glob(os.path.join(site, "torchvision/_C*.so"))[0]
    loadstone = os.path.join(os.path.dirname(sys.executable), "loadstone")
    compileall.compile_dir(os.path.dirname(find_spec("loadstone").origin), quiet=1)  # as an installer does
    commands = {
        "import torch": [python, "-c", "import torch"],
        "loadstone why": [loadstone, "why", library, "--python", python],
        "the same, nothing cached": [
            "env",
            f"LOADSTONE_CACHE_DIR={os.devnull}/none",
            loadstone,
            "why",
            library,
            "--python",
            python,
        ],
        # Told where torch is, ldd reads the same files.
        "ldd -r": ["env", f"LD_LIBRARY_PATH={site}/torch/lib", "ldd", "-r", library],
        "loadstone --help": [loadstone, "--help"],
    }
    compare(commands, rounds)


if __name__ == "__main__":
    main()
