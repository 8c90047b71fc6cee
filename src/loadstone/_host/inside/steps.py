"""Carries out a load plan. A trial in a child process and load_library both use this, so a proof holds for both."""

from __future__ import annotations

import ctypes
import importlib
import os
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_kept: list[object] = []


def carry_out(plan: Iterable[tuple[str, str, str | None]]) -> None:
    directories: list[str] = []
    for action, what, scope in plan:
        mode = ctypes.RTLD_GLOBAL if scope == "global" else ctypes.RTLD_LOCAL
        if action == "import":
            importlib.import_module(what)
        elif action == "add-directory":
            directories.append(what)
            if sys.platform == "win32":
                _kept.append(os.add_dll_directory(what))
        elif sys.platform != "win32" and os.path.dirname(what) in directories:
            _kept.append(_load_by_name(what, directories, mode))
        else:
            _kept.append(ctypes.CDLL(what, mode))


def _load_by_name(path: str, directories: list[str], mode: int) -> ctypes.CDLL:
    """glibc matches a needed name with a loaded library's soname, or with a name that it was searched under.

    A library without that soname is therefore useless when loaded by its path, and a running process cannot add
    to the search path. So we load a library of our own, which holds nothing but an RPATH and that needed name.
    """
    import tempfile

    folder, name = os.path.split(path)
    with open(path, "rb") as file:
        header = file.read(64)
    with tempfile.NamedTemporaryFile(prefix="loadstone-", suffix=".so") as file:
        file.write(_library_that_needs(os.fsencode(name), os.fsencode(":".join([folder, *directories])), header))
        file.flush()
        return ctypes.CDLL(file.name, mode)


def _library_that_needs(name: bytes, rpath: bytes, like: bytes) -> bytes:
    """An ELF library without code, for the same machine as the one whose header is `like`."""
    wide = like[4] == 2
    word = "Q" if wide else "I"
    header_size, segment_size, symbol_size = (64, 56, 24) if wide else (52, 32, 16)
    strings = b"\0" + name + b"\0" + rpath + b"\0"
    dynamic_at, symbols_at, strings_at = 256, 384, 416
    size = strings_at + len(strings)
    # NEEDED, RPATH, STRTAB, STRSZ, SYMTAB, SYMENT, and the end
    tags = (1, 1, 15, len(name) + 2, 5, strings_at, 10, len(strings), 6, symbols_at, 11, symbol_size, 0, 0)
    dynamic = struct.pack("=14" + word, *tags)

    def segment(kind: int, at: int, length: int, alignment: int) -> bytes:
        if wide:
            return struct.pack("=II6Q", kind, 6, at, at, at, length, length, alignment)
        return struct.pack("=8I", kind, at, at, at, length, length, 6, alignment)

    flags = like[48:52] if wide else like[36:40]
    head = like[:24] + struct.pack("=3" + word, 0, header_size, 0) + flags
    head += struct.pack("=6H", header_size, segment_size, 3, 0, 0, 0)
    # LOAD, DYNAMIC, and a GNU_STACK that asks for no executable stack
    head += segment(1, 0, size, 1 << 16) + segment(2, dynamic_at, len(dynamic), 8) + segment(0x6474E551, 0, 0, 16)
    return (head.ljust(dynamic_at, b"\0") + dynamic).ljust(strings_at, b"\0") + strings
