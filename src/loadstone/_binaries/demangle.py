"""C++ symbols as people write them."""

from __future__ import annotations

import math
import re
import sys
from collections import Counter
from functools import lru_cache

try:
    import pycxxfilt
except ImportError:
    pycxxfilt = None  # type: ignore[assignment]

_LONGEST = 4096  # demanglers recurse
_MOST_GROWTH = 1 << 16
_STRING = re.compile(r"std::(__cxx11::)?basic_string<char, ?std::char_traits<char>, ?std::allocator<char> ?>( (?=>))?")


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """The symbol itself where it is no C++ name, or cannot be read."""
    if len(symbol) > _LONGEST or not re.fullmatch(r"(_?_Z|\?)[!-~]+", symbol):
        return symbol
    name = symbol.removeprefix("_") if symbol.startswith("__Z") else symbol
    try:
        text = pycxxfilt.demangle(name) if pycxxfilt and _growth(name) <= _MOST_GROWTH else _by_the_system(name)
    except ValueError:
        return symbol
    return _STRING.sub(lambda match: f"std::{match[1] or ''}string", text) if text else symbol


def _growth(symbol: str) -> int:
    """A bound on how far back-references multiply the text. A name of 200 bytes can stand for gigabytes."""
    references = re.findall(r"S[0-9A-Z]{0,3}_|T\d*_", symbol) if symbol.startswith("_") else ()
    return math.prod(count + 1 for count in Counter(references).values())


def _by_the_system(symbol: str) -> str | None:
    if sys.platform == "win32":
        return None
    from loadstone._binaries.system_demangler import demangle_in_child

    return demangle_in_child(symbol)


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
