"""Narrowing one preprocessed file. Macros are expanded by then, and only torch's own code is left out."""

from __future__ import annotations

import bisect
import gc
import re
from collections import defaultdict

from loadstone._builder.narrowing.declarations import declared
from loadstone._builder.narrowing.lookup import Namespaces, Origin, Scope
from loadstone._builder.narrowing.reach import Reach
from loadstone._builder.narrowing.splitting import UnreadableError, masked, pieces

_MARKER = re.compile(r'\n# \d+ "((?:[^"\\\n]|\\.)*)"(.*)')
_KNOWS_TORCH = re.compile(r"\b(?:at|c10|torch|caffe2|py|pybind11)\s*::|using\s+namespace\s+(?!std|__)")
_OF_TORCH = {"at", "c10", "torch", "caffe2", "pybind11"}
# Line markers stay, and so do pragmas, but for those that belong to the next loop or function.
_REMOVED = re.compile(
    r"(?m)^(?:[^#\n].*|#pragma +(?:omp|unroll|nounroll|nv_exec_check|hd_warning|GCC (?:unroll|ivdep)|clang loop).*)"
)


class _Origins:
    """Whose each stretch of the text is. A file is a library's if the compiler entered it as a system header."""

    def __init__(self, text: str, folder: str) -> None:
        self._starts = [0]
        self._origins: list[Origin] = ["user"]
        known: dict[str, Origin] = {}
        for marker in _MARKER.finditer(text):
            if marker[1] not in known:
                known[marker[1]] = (
                    "torch" if marker[1].startswith(folder) else "library" if "3" in marker[2] else "user"
                )
            if known[marker[1]] != self._origins[-1]:
                self._starts.append(marker.end())
                self._origins.append(known[marker[1]])

    def of(self, start: int, end: int) -> Origin:
        index = bisect.bisect(self._starts, start)
        return self._origins[index - 1] if index == bisect.bisect(self._starts, end) else "user"


def _reach(text: str, folder: str) -> Reach:
    code, origins = masked(text), _Origins(text, folder.rstrip("/") + "/")
    own, directives = [], []
    given: defaultdict[tuple[Scope, Origin], list[str]] = defaultdict(list)
    for piece in pieces(code, 0, len(code)):
        whole = code[piece.start : piece.end].lstrip()
        origin = origins.of(piece.end - len(whole), piece.end)
        if re.match(r"\s*using\s+namespace\b", piece.head):
            directives.append((piece.scope, piece.head))
        elif origin != "torch":
            is_informed = origin == "library" and (_OF_TORCH.intersection(piece.scope) or _KNOWS_TORCH.search(whole))
            given[piece.scope, "user" if is_informed else origin].append(whole)
        elif (what := declared(piece.head, whole)).kind == "unknown":
            given[piece.scope, origin].append(whole)
        elif what.kind != "directive":
            own.append((piece, what))
    reach = Reach(code, Namespaces(code, directives), own)
    for (scope, origin), texts in given.items():
        reach.add(scope, "\n".join(texts), origin)
    return reach


def _blanked(text: str) -> str:
    return _REMOVED.sub("", text) if "\n#" in text or text[0] == "#" else "\n" * text.count("\n")


def narrowed(text: str, folder: str) -> str:
    """The same program, with each line in its place. `folder` is that of torch's headers."""
    try:
        cuts = _reach(text, folder).cuts()
    except UnreadableError:
        return text
    result, position = [], 0
    for start, end, stand_in in cuts:
        result += [text[position:start], stand_in, _blanked(text[start:end])]
        position = end
    return "".join([*result, text[position:]])


def narrow_file(source: str, target: str, folder: str) -> None:
    """Bytes are read as Latin-1, so that any encoding passes through unchanged."""
    gc.disable()  # a million small objects, none in a cycle
    with open(source, encoding="latin-1", newline="") as file:
        text = narrowed(file.read(), folder.encode("utf-8", "surrogateescape").decode("latin-1"))
    with open(target, "w", encoding="latin-1", newline="") as file:
        file.write(text)
