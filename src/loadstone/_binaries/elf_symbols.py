"""Looking up an ELF file's exports through its own hash table, by the rules of glibc's check_match."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import cached_property

from loadstone._binaries.base import BinaryError
from loadstone._binaries.elf_image import Image
from loadstone._binaries.elf_versions import Versions

DT_SYMTAB, DT_VERSYM = 6, 0x6FFFFFF0
_DT_HASH, _DT_GNU_HASH = 4, 0x6FFFFEF5
_SHN_ABS, _STT_TLS = 0xFFF1, 6
_BOUND_TYPES = frozenset({0, 1, 2, 5, 6, 10})  # no type, object, function, common, thread-local, indirect
_EXPORTED_BINDINGS = frozenset({1, 2, 10})  # global, weak, unique
_HIDDEN = 0x8000
_LONGEST_CHAIN = 1 << 12

_DIGITS = b"0123456789abcdef"
_HIGH = bytes(_DIGITS[byte >> 4] for byte in range(256))
_LOW = bytes(_DIGITS[byte & 15] for byte in range(256))
_SEEDS = [5381]
while len(_SEEDS) < 600:
    _SEEDS.append(_SEEDS[-1] * 33 & 0xFFFFFFFF)


def gnu_hash(name: bytes) -> int:
    """The hash is the name read as a number in base 33, so int() can do the loop, half a byte at a time."""
    if 0 < len(name) < len(_SEEDS):
        return (_SEEDS[len(name)] + int(name.translate(_HIGH), 33) * 16 + int(name.translate(_LOW), 33)) & 0xFFFFFFFF
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def sysv_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


class _GnuTable:
    def __init__(self, image: Image) -> None:
        file = self._file = image.file
        start = image.offset(image.tags[_DT_GNU_HASH])
        buckets, self._first, words, self._shift = file.unpack("4I", start, "hash table")
        if not words or words & (words - 1):
            raise BinaryError("is damaged: its hash table has an impossible size")
        self._bits = image.identity.bits
        self._bloom = file.numbers("Q" if image.wide else "I", start + 16, words, "hash table")
        start += 16 + words * self._bits // 8
        self._buckets = file.numbers("I", start, buckets, "hash table")
        self._chains = start + 4 * buckets - 4 * self._first
        self._word = struct.Struct(file.order + "I").unpack_from

    def candidates(self, name: bytes, hashed: int) -> list[int]:
        bits = self._bits
        word = self._bloom[hashed // bits % len(self._bloom)]
        if not (word >> hashed % bits) & (word >> (hashed >> self._shift) % bits) & 1 or not self._buckets:
            return []
        first = self._buckets[hashed % len(self._buckets)]
        if not first or first < self._first:
            return []
        found, data, read, chains = [], self._file.data, self._word, self._chains
        for index in range(first, first + _LONGEST_CHAIN):
            (entry,) = read(data, chains + 4 * index)
            if entry ^ hashed < 2:
                found.append(index)
            if entry & 1:
                return found
        raise BinaryError("is damaged: a chain in its hash table has no end")


class _SysvTable:
    def __init__(self, image: Image) -> None:
        start = image.offset(image.tags[_DT_HASH])
        code, size = ("Q", 8) if image.wide and image.identity.machine.name == "s390" else ("I", 4)
        buckets, chains = image.file.numbers(code, start, 2, "hash table")
        self._buckets = image.file.numbers(code, start + 2 * size, buckets, "hash table")
        self._chains = image.file.numbers(code, start + (2 + buckets) * size, chains, "hash table")

    def candidates(self, name: bytes, hashed: int) -> list[int]:
        found: list[int] = []
        index = self._buckets[sysv_hash(name) % len(self._buckets)] if self._buckets else 0
        while index:
            if index >= len(self._chains) or len(found) > min(len(self._chains), _LONGEST_CHAIN):
                raise BinaryError("is damaged: a chain in its hash table has no end")
            found.append(index)
            index = self._chains[index]
        return found


class Exports:
    def __init__(self, image: Image, versions: Versions) -> None:
        self._image = image
        self._versions = versions
        self._symbols = image.offset(image.tags[DT_SYMTAB]) if DT_SYMTAB in image.tags else -1
        self._version_indexes = image.offset(image.tags[DT_VERSYM]) if DT_VERSYM in image.tags else -1
        self._symbol = struct.Struct(image.file.order + ("IBBHQ8x" if image.wide else "II4xBBH"))
        self._half = struct.Struct(image.file.order + "H").unpack_from

    @cached_property
    def _table(self) -> _GnuTable | _SysvTable | None:
        if self._symbols < 0:
            return None
        if _DT_GNU_HASH in self._image.tags:
            return _GnuTable(self._image)
        return _SysvTable(self._image) if _DT_HASH in self._image.tags else None

    def has(self, name: bytes, hashed: int, version: str | None) -> bool:
        """Whether a reference to `name`, of that version or of none, binds to this file."""
        table = self._table
        if table is None:
            return False
        try:
            candidates = table.candidates(name, hashed)
            return bool(candidates) and self._matches(candidates, name, version)
        except (struct.error, OverflowError):
            raise BinaryError("is damaged: its hash table points outside the file") from None

    def _matches(self, candidates: list[int], name: bytes, version: str | None) -> bool:
        image, defaults = self._image, 0
        data, ended = image.file.data, name + b"\0"
        for index in candidates:
            row = self._symbol.unpack_from(data, self._symbols + index * self._symbol.size)
            if image.wide:
                at, info, other, section, value = row
            else:
                at, value, info, other, section = row
            at += image.strings
            if not section or data[at : at + len(ended)] != ended or other & 3 in (1, 2):  # internal, hidden
                continue
            if info >> 4 not in _EXPORTED_BINDINGS or info & 15 not in _BOUND_TYPES:
                continue
            if not value and section != _SHN_ABS and info & 15 != _STT_TLS:
                continue
            if self._version_indexes < 0:
                return True
            (number,) = self._half(data, self._version_indexes + 2 * index)
            if version is not None:
                own = self._version_of(number & ~_HIDDEN)
                if own == version or (own is None and not number & _HIDDEN):
                    return True
            elif number & ~_HIDDEN < 3:  # unversioned, or the oldest version
                return True
            elif not number & _HIDDEN:
                defaults += 1
        return defaults == 1

    def _version_of(self, number: int) -> str | None:
        need = self._versions.needed.get(number)  # a program's copy of a library's variable
        return need.version if need else self._versions.defined.get(number)

    def containing(self, text: bytes) -> Iterator[bytes]:
        """Exported names that contain `text`, found by a search of the string table."""
        image = self._image
        if image.strings < 0 or not text:
            return
        end = min(image.strings + image.tags.get(10, 0), image.file.size)  # DT_STRSZ
        at = image.file.data.find(text, image.strings, end)
        while at >= 0:
            start = max(image.file.data.rfind(b"\0", image.strings, at) + 1, image.strings)
            whole = image.file.string(start)
            # The linker stores a name that ends a longer one only once.
            for name in dict.fromkeys((whole, whole[at - start :])):
                if self.has(name, gnu_hash(name), None):
                    yield name
            at = image.file.data.find(text, start + len(whole) + 1, end)
