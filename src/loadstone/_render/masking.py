"""Taking home folders and user names out of text that is to be published."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable

_HOME = re.compile(
    r"""(?ix) (?: [a-z]: [\\/]+ (?:users|documents\ and\ settings) [\\/]+ ([^\\/\n"':*?<>|]{1,64}(?=[\\/]) | [\w.-]+)
              | (?<![\w.-]) (?:/mnt/[a-z]|/[a-z]|/var|/export)? /(?:home|users)/ ([^/\s"':;,()]+) )"""
)
# These name no one, and are common as words.
_ANYONE = {"root", "user", "admin", "test", "home", "python", "torch", "cuda", "app", "lib", "build", "runner", "dev"}


def masker(everything: str) -> Callable[[str], str]:
    """A name that shows in one home folder of `everything` is masked wherever else it stands."""
    import getpass

    home = os.path.expanduser("~")
    homes = {path for path in (home, os.path.realpath(home)) if len(path.rstrip("/\\")) > 3}
    names = {match[1] or match[2] for match in _HOME.finditer(everything)} | {os.path.basename(home)}
    with contextlib.suppress(OSError, KeyError, ImportError):
        names.add(getpass.getuser())
    own = "|".join(map(re.escape, sorted(homes, key=len, reverse=True))) or "(?!)"
    personal = [name for name in sorted(names, key=len, reverse=True) if len(name) > 1 and name.lower() not in _ANYONE]
    words = "|".join(map(re.escape, personal)) or "(?!)"

    def mask(text: str) -> str:
        text = _HOME.sub("~", re.sub(rf"(?<![\w.-])(?:{own})(?![\w.-])", "~", text))
        return re.sub(rf"(?i)(?<![^\W_])(?:{words})(?![^\W_])", "USER", text)

    return mask
