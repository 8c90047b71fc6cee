"""The compiler's runs that make a precompiled header, and those that show it to be fit for use."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from loadstone._binaries.elf.object_file import ObjectFile
from loadstone._build.accelerate import comparison
from loadstone._build.accelerate.precompiled import preamble
from loadstone._build.accelerate.precompiled.header_store import COMPILED_HEADER, Recipe, flags_to_use
from loadstone._build.accelerate.precompiled.preamble import Preamble
from loadstone._build.accelerate.precompiled.probes import Probes
from loadstone._build.accelerate.precompiled.tokens import global_names
from loadstone._system.files import read_bytes
from loadstone._system.writing import write_atomically

# In the work folder
RESULT = "result"
DEPENDENCY_FILE = "headers.d"

RUNS_TO_INSTANTIATE = 3

_COMMAND_SECONDS = 1800
_LARGEST_OBJECT = 1 << 32
_PLUGIN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "plugin.cc")
_INSTANTIATE = "#pragma loadstone instantiate\n"
# Were a template's variable to be initialised early, it would come before this one.
_TRIAL = "int loadstone_first();\nint loadstone_initialised = loadstone_first();\n"


class Precompiler:
    """It works in `folder`, and leaves the header in RESULT there."""

    def __init__(self, recipe: Recipe, folder: str) -> None:
        self._recipe = recipe
        self._folder = folder
        self._flags_to_use = flags_to_use(RESULT, recipe.family)
        os.mkdir(self._path(RESULT))

    def preamble_of(self, source: str) -> Preamble | None:
        if not self._compile(*preamble.PREPROCESS, "-x", "c++", source, "-o", "source.ii"):
            return None
        return preamble.preamble_of(preamble.read_output(self._path("source.ii")))

    def reads_as(self, header: str, text: str) -> bool:
        """Whether the header, preprocessed, is this text and no more."""
        read = self.preamble_of(header)
        return read is not None and read.text == text and not preamble.code_lines(read.rest)

    def precompile(self, header: str, *flags: str) -> bool:
        files = ("-MD", "-MF", DEPENDENCY_FILE, "-x", "c++-header", header, "-o", f"{RESULT}/{COMPILED_HEADER}")
        return self._compile(*flags, "-c", *files) and self._compile_text(_TRIAL, "trial.o", *self._flags_to_use)

    def precompile_and_instantiate(
        self, header: str, text: str, jobs: int, stopgap: Sequence[str]
    ) -> Sequence[str] | None:
        """The names for `Facts.reserved`, or None if it fails. `text` is the header, preprocessed.

        The compiler reads the headers three times, up to `jobs` of them side by side. Two of those runs load them
        with the `stopgap` flags instead, if there are any.
        """
        include = "" if stopgap else f'#include "{header}"\n'
        if self._recipe.family == "gcc" and not self._build_plugin():
            return None
        with ThreadPoolExecutor(jobs) as pool:
            probing = pool.submit(self._names_called, include, Probes(text), stopgap)
            precompiling = pool.submit(self._precompile_instantiated, header)
            without_header = pool.submit(self._compile_text, include + _TRIAL, "plain.o", *stopgap)
            called = probing.result()
            if called is None or not precompiling.result():
                pool.shutdown(cancel_futures=True)
                return None
        if not without_header.result() or not self._initialises_in_order():
            return None
        return sorted({*called, *global_names(text)})

    def _build_plugin(self) -> bool:
        """A compiler that lacks one of the plugin's functions shows that in a moment."""
        if not self._run(self._recipe.command[0], "-shared", "-fPIC", _PLUGIN, "-o", "plugin.so"):
            return False
        return self._compile_text(_INSTANTIATE, "empty.o", "-fplugin=./plugin.so")

    def _names_called(self, include: str, probes: Probes, flags: Sequence[str]) -> Sequence[str] | None:
        if not self._compile_text(include + probes.source(), "probes.o", *flags):
            return None
        try:
            symbols = ObjectFile(read_bytes(self._path("probes.o"), _LARGEST_OBJECT)).symbols
        except ValueError:
            return None
        return probes.called(symbol.name for symbol in symbols)

    def _precompile_instantiated(self, header: str) -> bool:
        if self._recipe.family != "gcc":
            return self.precompile(header, "-fpch-instantiate-templates")
        self._write("instantiating.h", os.fsdecode(read_bytes(header)) + _INSTANTIATE)
        return self.precompile("instantiating.h", "-fplugin=./plugin.so")

    def _initialises_in_order(self) -> bool:
        """Whether a source with one variable gives the same object on the new header as without it."""
        try:
            differences = comparison.compare(self._path("plain.o"), self._path("trial.o"))
        except ValueError:
            return False
        return not differences.symbols and not differences.sections

    def _compile_text(self, text: str, output: str, *flags: str) -> bool:
        folder = os.path.basename(tempfile.mkdtemp(dir=self._folder))
        source = os.path.join(folder, "source.cc")  # its name can show in the object's symbols
        self._write(source, text)
        return self._compile(*flags, *comparison.SEPARATE_SECTIONS, "-c", source, "-o", output)

    def _compile(self, *arguments: str) -> bool:
        return self._run(*self._recipe.command, "-w", *arguments)

    def _run(self, *command: str) -> bool:
        try:
            subprocess.run(command, cwd=self._folder, stdin=subprocess.DEVNULL, timeout=_COMMAND_SECONDS, check=True)
        except (OSError, subprocess.SubprocessError):
            return False
        return True

    def _write(self, name: str, text: str) -> None:
        write_atomically(self._path(name), os.fsencode(text))

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)
