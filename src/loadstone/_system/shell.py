"""Suggested commands, quoted so that names from a binary stay text when pasted."""

from __future__ import annotations

import os
import re
import shlex
import sys


def quote(word: str) -> str:
    if sys.platform == "win32":
        # No one quoting keeps these from both cmd and PowerShell, so they are not passed on.
        word = "".join("?" if char in '"%$`!“”„' or not char.isprintable() else char for char in word)
        return word if re.fullmatch(r"[\w.:\\/+-]+", word) else f'"{word}"'
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(_escaped(char) for char in word) + "'"


def _escaped(char: str) -> str:
    if char.isprintable() and char not in "\\'":
        return char
    return "".join(f"\\x{byte:02x}" for byte in os.fsencode(char))


def command(*words: str) -> str:
    return " ".join(map(quote, words))


def prepend(variable: str, value: str) -> str:
    """Put `value` first in a colon-separated variable, with no empty entry, which would mean the working directory."""
    if sys.platform == "win32":
        return f'set "{variable}={quote(value).strip(chr(34))};%{variable}%"'
    return f'export {variable}={quote(value)}"${{{variable}:+:${variable}}}"'
