"""The C++ runtime's demangler, in a child process with limits on its memory and time.

To load libstdc++ into this process could also change what a later load binds to.
"""

from __future__ import annotations

import atexit
import contextlib
import subprocess
import sys
import threading

_SERVER = """
import ctypes, resource, signal, sys
function = ctypes.CDLL("libc++.1.dylib" if sys.platform == "darwin" else "libstdc++.so.6")["__cxa_demangle"]
function.restype = ctypes.c_char_p
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28))
for line in sys.stdin.buffer:
    signal.alarm(1)
    text = function(line.strip(), None, None, None) or b""
    signal.alarm(0)
    sys.stdout.buffer.write((text if len(text) < 50000 else b"") + b"\\n")
    sys.stdout.flush()
"""
_MOST_STARTS = 4  # a child ends at each name that is too much for it
_lock = threading.Lock()
_children: list[subprocess.Popen[bytes]] = []


def demangle_in_child(symbol: str) -> str | None:
    with _lock, contextlib.suppress(OSError):
        if not _children or _children[-1].poll() is not None:
            if len(_children) == _MOST_STARTS:
                return None
            command, pipe = [sys.executable, "-I", "-S", "-c", _SERVER], subprocess.PIPE
            _children.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL))
            atexit.register(_children[-1].communicate)
        child = _children[-1]
        assert child.stdin is not None and child.stdout is not None
        child.stdin.write(symbol.encode() + b"\n")
        child.stdin.flush()
        if answer := child.stdout.readline():
            return answer.decode("ascii", "replace").strip()
        child.wait()
    return None
