"""The small programs that Ninja runs between a compiler's steps."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Sequence

from loadstone._system.files import flush, names_in, place_copy, read_bytes, write_atomically

_KEPT = 32
_LARGEST = 1 << 34
# cudafe++ leaves the bodies of kernels in the host's source this way.
_UNSEEN = re.compile(rb"\n#if 0\n(?:(?!#if|#el|#endif).*\n)*#endif")
_GPU_CODE = re.compile(r'(?m)^asm\(\n((?:".*"\n?)+)\);')


def _reuse(folder: str, source: str, line: str, output: str, *inputs: str) -> None:
    """Run the line, unless it has run on the same inputs before."""
    hasher = hashlib.sha256(os.fsencode(line))
    for path in inputs:
        content = read_bytes(path, _LARGEST)
        if not path.endswith(".ptx"):
            content = _UNSEEN.sub(b"", content).replace(os.fsencode(source), b"")
        hasher.update(b"%d %b" % (len(content), content))
    kept = os.path.join(folder, hasher.hexdigest()[:32])
    with contextlib.suppress(OSError):
        os.utime(kept)
        return place_copy(kept, output)
    if status := subprocess.call(["/bin/sh", "-c", line]):
        raise SystemExit(status)
    with contextlib.suppress(OSError):
        flush(output)
        place_copy(output, kept, link=True)
        for old in sorted((os.path.join(folder, name) for name in names_in(folder)), key=os.path.getmtime)[:-_KEPT]:
            os.unlink(old)
    return None


def _set_apart(path: str) -> None:
    """Move the GPU's code from a generated C file to one that the assembler includes."""
    text = read_bytes(path, _LARGEST).decode()
    if found := _GPU_CODE.search(text):
        lines = (line[1:-1].replace("\\n", "\n").replace('\\"', '"') for line in found[1].splitlines())
        write_atomically(f"{path}.s", "".join(lines).encode())
        rest = re.sub(r"(extern const unsigned long long fatbinData)\[\d+\]", r"\1[]", text[found.end() :])
        write_atomically(path, f'{text[: found.start()]}asm(".include \\"{path}.s\\"");{rest}'.encode())


def main(arguments: Sequence[str]) -> None:
    name, *rest = arguments
    if name == "narrow":
        from loadstone._builder.narrowing.narrow import narrow_file

        narrow_file(*rest)
    elif name == "reuse":
        _reuse(*rest)
    else:
        _set_apart(*rest)
