"""C++ symbols as people write them."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cache, lru_cache

_LONGEST = 4096  # demanglers recurse, and back-references can make their output grow without bound
_MOST_BACK_REFERENCES = 200
_STRING = re.compile(r"std::(__cxx11::)?basic_string<char, ?std::char_traits<char>, ?std::allocator<char> ?>( (?=>))?")


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """The symbol itself where it is no C++ name, or cannot be read."""
    if not symbol.startswith(("_Z", "__Z", "?")) or len(symbol) > _LONGEST or not symbol.isascii():
        return symbol
    if len(re.findall(r"S[0-9A-Z]*_", symbol)) > _MOST_BACK_REFERENCES or _may_explode(symbol):
        return symbol
    try:
        text = _demangler()(symbol[1:] if symbol.startswith("__Z") else symbol)
    except ValueError:
        return symbol
    return _STRING.sub(lambda match: f"std::{match[1] or ''}string", text) if text else symbol


def _may_explode(symbol: str) -> bool:
    """Each template that takes two earlier types can double the text, so a few dozen of them fill any memory."""
    doublings = [args for args in re.findall(r"I([^IE]*)E", symbol) if len(re.findall(r"[ST][0-9A-Z]*_", args)) > 1]
    return len(doublings) > 16


@cache
def _demangler() -> Callable[[str], str | None]:
    try:
        import pycxxfilt
    except ImportError:
        return _system_demangler()
    function: Callable[[str], str | None] = pycxxfilt.demangle
    return function


def _system_demangler() -> Callable[[str], str | None]:
    if sys.platform == "win32":
        return lambda symbol: None
    return _demangle_with_tool


def _demangle_with_tool(symbol: str) -> str | None:
    # In a child: to load libstdc++ here could change what a later load in this process binds to.
    from loadstone._system.child import run

    for command in (["c++filt", symbol], [sys.executable, "-I", "-S", "-c", _CXA_DEMANGLE, symbol]):
        try:
            finished = run(command, 10)
        except OSError:
            continue
        if finished.status == 0:
            return finished.output.strip()
    return None


_CXA_DEMANGLE = """
import ctypes, sys
function = ctypes.CDLL("libc++.1.dylib" if sys.platform == "darwin" else "libstdc++.so.6")["__cxa_demangle"]
function.restype = ctypes.c_char_p
print(function(sys.argv[1].encode(), None, None, None).decode())
"""


def without_string_abi(text: str) -> str:
    """A demangled name as both of libstdc++'s string ABIs have it."""
    return text.replace("__cxx11::", "").replace("[abi:cxx11]", "").replace(" ", "")


def uses_new_string_abi(symbol: str) -> bool:
    return "__cxx11" in symbol or "B5cxx11" in symbol


@lru_cache(maxsize=4096)
def qualified_name(symbol: str) -> str:
    """The entity's name with its namespaces, and without parameters, template arguments or return type."""
    text = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::", "", demangle(symbol))
    text = re.sub(r"operator ?(\(\)|[^\w\s(]+)", lambda match: "operator" + match[1].encode().hex(), text)
    depth, kept = 0, []
    for char in text:
        if char == "(" and not depth:
            break
        depth += (char == "<") - (char == ">")
        if not depth and char != ">":
            kept.append(char)
    words = "".join(kept).split()
    return words[-1].lstrip("*&") if words else symbol
