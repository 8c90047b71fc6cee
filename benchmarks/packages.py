"""`loadstone install` of source packages for one GPU, beside `pip install --no-build-isolation`.

Each goes into a new environment that sees the packages of PYTHON, which must have what the package needs. pip is told
of the GPU by FORCE_CUDA and TORCH_CUDA_ARCH_LIST, so a package that asks torch itself needs a real one. ccache is off.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Usage, once, print_row, read_torch, site_packages


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path, package: str, check: str) -> None:
        self.options = options
        self.folder = folder
        self.package = package
        self.check = check
        self.variables = {"LOADSTONE_CACHE_DIR": str(folder / "cache"), "TORCH_NO_COMPILER_WRAPPER": "1"}
        self.variables["PATH"] = os.path.dirname(options.python) + os.pathsep + os.environ["PATH"]

    def new_environment(self) -> str:
        prefix = tempfile.mkdtemp(dir=self.folder)
        once([self.options.python, "-m", "venv", "--without-pip", prefix])
        python = os.path.join(prefix, "bin/python")
        line = f"import site; site.addsitedir({site_packages(self.options.python)!r})\n"
        Path(site_packages(python), "base.pth").write_text(line)
        return python

    def checked(self, command: list[str], python: str, **variables: str) -> Usage:
        usage = once(command, env=os.environ | self.variables | variables)
        once([python, "-c", f"import torch\n{self.check}"], cwd=self.folder)
        return usage

    def with_pip(self) -> Usage:
        python, package = self.new_environment(), self.package
        if os.path.isdir(package):  # pip builds in the folder itself
            package = shutil.copytree(package, str(self.folder / "copy"), symlinks=True)
        flags = ["-q", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--no-binary", ":all:"]
        digits = self.options.gpu.removeprefix("sm_")
        variables = {"FORCE_CUDA": "1", "TORCH_CUDA_ARCH_LIST": f"{digits[:-1]}.{digits[-1]}"}
        return self.checked([python, "-m", "pip", "install", *flags, package], python, **variables)

    def with_loadstone(self) -> Usage:
        python = self.new_environment()
        flags = ["--build", "--no-deps", "--gpu", self.options.gpu, "--python", python]
        return self.checked([sys.executable, "-m", "loadstone", "install", self.package, *flags], python)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch and pip")
    parser.add_argument("packages", nargs="+", metavar="PACKAGE CHECK", help="a name or folder, and code that tests it")
    parser.add_argument("--gpu", default="sm_90")
    options = parser.parse_args()
    if len(options.packages) % 2:
        parser.error("each package needs its check")
    read_torch(options.python)
    ratios = []
    for package, check in zip(options.packages[::2], options.packages[1::2], strict=True):
        with tempfile.TemporaryDirectory() as folder:
            bench, name = Bench(options, Path(folder), package, check), os.path.basename(package)
            ours, again, theirs = bench.with_loadstone(), bench.with_loadstone(), bench.with_pip()
            ratios.append(print_row(name, theirs, ours))
            print_row(f"{name}, into a second environment", theirs, again)
    print(f"the geometric mean of the first installs: {statistics.geometric_mean(ratios):.1f} times as fast")


if __name__ == "__main__":
    main()
