"""Prints what loadstone must know of an interpreter. Run as a script, it imports nothing that loads a library."""

from __future__ import annotations

import _imp
import os
import sys

MARK = "loadstone-facts:"


def mapped_files() -> list[str]:
    """The files whose code this process has mapped, the program first. Empty where the system does not tell."""
    if sys.platform == "win32":
        import ctypes

        kernel, handles, size = ctypes.WinDLL("kernel32"), (ctypes.c_void_p * 8192)(), ctypes.c_uint32()
        kernel.K32EnumProcessModules(ctypes.c_void_p(-1), handles, ctypes.sizeof(handles), ctypes.byref(size))
        name, found = ctypes.create_unicode_buffer(32768), []
        for handle in handles[: size.value // ctypes.sizeof(ctypes.c_void_p)]:
            if kernel.GetModuleFileNameW(ctypes.c_void_p(handle), name, len(name)):
                found.append(name.value)
        return found
    rows = [line.split(None, 5) for line in _read("/proc/self/maps").splitlines()]
    return list(
        dict.fromkeys(os.fsdecode(row[5]) for row in rows if len(row) == 6 and b"x" in row[1] and b"/" in row[5])
    )


def added_directories() -> list[str]:
    """What AddDllDirectory has added, the earliest first. Only ntdll can list them."""
    if sys.platform != "win32":
        return []
    import ctypes

    ntdll, path, unused = ctypes.WinDLL("ntdll"), ctypes.c_wchar_p(), ctypes.c_void_p()
    user_dirs_only = 0x400
    if not hasattr(ntdll, "LdrGetDllPath") or ntdll.LdrGetDllPath(
        "x.dll", user_dirs_only, ctypes.byref(path), ctypes.byref(unused)
    ):
        return []
    return [folder for folder in reversed((path.value or "").split(";")) if folder]


def _of_windows() -> dict[str, object]:
    if sys.platform != "win32":
        return {}
    had_ctypes = "_ctypes" in sys.modules
    import ctypes
    import winreg

    folder, known = ctypes.create_unicode_buffer(32768), []
    ctypes.WinDLL("kernel32").GetDllDirectoryW(len(folder), folder)
    try:
        with winreg.OpenKey(
            winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\Session Manager\KnownDLLs"
        ) as key:
            known = [str(winreg.EnumValue(key, index)[1]).lower() for index in range(winreg.QueryInfoKey(key)[1])]
    except OSError:
        known = []
    mapped = mapped_files()
    return {
        "program": mapped[0],
        "mapped": [
            path for path in mapped if had_ctypes or not os.path.basename(path).startswith(("_ctypes", "ffi", "libffi"))
        ],
        "known_dlls": known,
        "dll_directory": folder.value or None,
        "added_directories": added_directories(),
    }


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _starting_environ() -> dict[str, str]:
    """The loader reads its variables once, at the start; later changes to them do nothing."""
    pairs = [
        os.fsdecode(entry).partition("=")
        for entry in _read("/proc/self/environ" if os.name == "posix" else "").split(b"\0")
        if entry
    ]
    return {name: value for name, _, value in pairs} or dict(os.environ)


def gather() -> dict[str, object]:
    program = "/proc/self/exe"
    return {
        "executable": sys.executable,
        "program": os.path.realpath(program if os.path.exists(program) else sys.executable),
        "version": tuple(sys.version_info[:3]),
        "platform": sys.platform,
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "stdlib": os.path.dirname(os.__file__),
        "path": [entry for entry in sys.path if isinstance(entry, str)],
        "suffixes": list(_imp.extension_suffixes()),
        "dlopen_flags": sys.getdlopenflags() if hasattr(sys, "getdlopenflags") else 0,
        "environ": _starting_environ(),
        **(_of_windows() or {"mapped": mapped_files()}),
    }


def act_as_dash_c() -> None:
    """Give this script the sys.path of `python -c`."""
    if sys.path and os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = ""


if __name__ == "__main__":
    act_as_dash_c()
    print("\n" + MARK + ascii(gather()))
