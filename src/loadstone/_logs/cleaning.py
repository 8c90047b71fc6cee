"""Taking off what terminals, CI systems, installers and pasting put on a log."""

from __future__ import annotations

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|[()]B)|(?:\^\[|←|␛|\\u001b|\\x1b)\[[\d;]{0,20}[mK]"
)
_PREFIX = re.compile(
    r"""\n(?:[ \t]{0,80}(?:
        \[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]{0,10}(?:Z|[+-]\d\d:?\d\d)?\]?(?![.,\d:])   # CI's time stamps
      | \[?\d\d:\d\d:\d\d[.,\d]{0,10}\]?(?=\ )
      | \[(?:rank\ ?\d+|default\d+|\d+,\d+)\](?:<std\w+>)?: | \d{1,4}:(?=\ ) | \([\w ]{1,40}\ pid=\d+[^)\n]{0,40}\)   # ranks
      | \#\d+\ \d+\.\d+ | \d+> | cargo:warning= | warning:\ [\w-]+@[\w.+-]+: | [\w.-]{1,40}-\d+\ +\|   # Docker, MSBuild, Cargo
      | > | [│┃] | E(?=\ \ \ ) | \#\#\[\w+\]   # quoting
    )\ ?){1,6}""",
    re.VERBOSE,
)
_SAME = (("\r\n", "\n"), ("\r", "\n"), ("\0", ""), ("\ufeff", ""), ("\u200b", ""), ("\u2028", "\n"), ("\xa0", " "), ("\u3000", " "),
         ("‘", "'"), ("’", "'"), ("“", '"'), ("”", '"'), ("„", '"'), ("«", '"'), ("»", '"'), ("：", ":"))  # fmt: skip
_ENTITIES = (("&#39;", "'"), ("&#x27;", "'"), ("&quot;", '"'), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"))
_USUAL_WIDTHS = (40, 50, 60, 64, 70, 72, 76, 78, 79, 80, 100, 119, 120, 132, 160, 200)


def _unescaped(text: str) -> str:
    """Text from inside a JSON, Python or Rust string. In C:\\new the backslash is no escape, so that is left alone."""
    has_plain_paths = re.search(r"\b[A-Za-z]:\\(?![\\nrt])", text) is not None
    if has_plain_paths or not re.search(r'\\[n"]|\\\\|\\u20', text):
        return text
    text = text.replace("\\\\", "\0")
    for old, new in (
        ("\\r\\n", "\n"),
        ("\\n", "\n"),
        ("\\r", "\n"),
        ("\\t", " "),
        ('\\"', '"'),
        ("\\'", "'"),
        ("\\/", "/"),
    ):
        text = text.replace(old, new)
    text = re.sub(
        r"\\u([0-9a-cA-C][0-9a-fA-F]{3}|ff[0-9a-f]{2})", lambda match: chr(int(match[1], 16)), text, count=20_000
    )
    return text.replace("\0", "\\")


def _unwrapped(text: str) -> str:
    """A terminal breaks each long line at one width, even inside a word."""
    lines = text.split("\n")
    lengths = list(map(len, lines))
    width = max(lengths)
    full = lengths[:-1].count(width)
    if (
        not 40 <= width <= 400
        or not full
        or (width not in _USUAL_WIDTHS and len({line for line in lines if len(line) == width}) < 2)
    ):
        return text
    return "".join(line if length == width else line + "\n" for line, length in zip(lines, lengths, strict=True))


def _replaced(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for old, new in pairs:
        text = text.replace(old, new) if old in text else text
    return text


def cleaned(text: str) -> str:
    text = _ESCAPE.sub("", text) if any(mark in text for mark in ("\x1b", "^[", "←", "␛", "1b[")) else text
    text = _unwrapped(_replaced(text, _SAME))
    text = _replaced(_unescaped(text), _SAME) if "\\" in text else text
    text = _replaced(text, _ENTITIES) if "&" in text else text
    text = re.sub(r"\n\n\n+", "\n\n", text)
    bare = _PREFIX.sub("\n", "\n" + text)[1:]
    return _unwrapped(bare) if len(bare) < len(text) else text
