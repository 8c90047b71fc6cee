"""Bytes in any encoding, to pieces of text of a bounded size."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from loadstone._report.errors import wrong_call

LIMIT = 256 << 20
PIECE = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY = (
    b"\x7fELF",
    b"PK\x03\x04",
    b"\x1f\x8b",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"%PDF-",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"!<arch>",
)
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
# Each code page, and letters that are common in its language and rare in another's misread as it.
_CODE_PAGES = (
    ("gbk", "的无法不找到文件错误指定模块打开未在"),
    ("cp932", "のをがはにでまセルイファエラー"),
    ("cp949", "을를수없습니다파일오류"),
    ("cp1251", "оеаинтсрвл"),
    ("cp866", "оеаинтсрвл"),
)


def too_large() -> Exception:
    return wrong_call(f"the log is over {LIMIT >> 20} MB, which is the limit; give its last part")


def _wide_encoding(head: bytes) -> str | None:
    if marked := next((name for mark, name in _MARKS if head.startswith(mark)), None):
        return marked
    even, odd = head[0:4096:2].count(0), head[1:4096:2].count(0)
    half = min(len(head), 4096) / 2
    return "utf-16-le" if odd > 0.6 * half > 6 * even else "utf-16-be" if even > 0.6 * half > 6 * odd else None


def _narrow(data: bytes) -> str:
    """A log can mix UTF-8 with a console's code page. The tools' own words are ASCII in all of them."""
    text = data.decode("utf-8", "replace")
    if text.count("\ufffd") * 3 <= len(text) - len(text.encode("ascii", "ignore")):
        return text
    sample = b" ".join(
        match[0] for match, _ in zip(re.finditer(rb"[\x80-\xff][\x40-\xff]{0,200}", data), range(200), strict=False)
    )

    def fit(page: tuple[str, str]) -> float:
        decoded = sample.decode(page[0], "replace")
        return (sum(map(decoded.count, page[1])) - 2 * decoded.count("\ufffd")) / len(decoded.replace(" ", ""))

    best = max(_CODE_PAGES, key=fit)
    return data.decode(best[0] if fit(best) > 0.2 and re.search(rb"[\x80-\xff]{3}", sample) else "cp1252", "replace")


def decoded(stream: BinaryIO) -> Iterator[str]:
    data, total = stream.read(PIECE), 0
    wide, head = _wide_encoding(data), data[:8192]
    is_noise = len(head) - len(head.translate(None, _CONTROLS)) > 0.02 * len(head) or head.count(0) > 0.6 * len(head)
    if data.startswith(_BINARY) or (wide is None and is_noise):
        raise wrong_call("this is a binary file, not a log; to judge a library or program, use `loadstone why`")
    decoder = codecs.getincrementaldecoder(wide)("replace") if wide else None
    while data:
        total += len(data)
        if total > LIMIT:
            raise too_large()
        yield decoder.decode(data) if decoder else _narrow(data)
        data = stream.read(PIECE)


def in_pieces(text: str) -> Iterable[str]:
    if len(text) > LIMIT:
        raise too_large()
    return (text[start : start + PIECE] for start in range(0, len(text), PIECE))
