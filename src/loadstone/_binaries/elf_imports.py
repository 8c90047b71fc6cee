"""The symbols that an ELF file makes the loader look up: those that its relocations use."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loadstone._binaries.base import LARGEST_TABLE, BinaryError, LimitError
from loadstone._binaries.elf_image import Image
from loadstone._binaries.elf_symbols import DT_SYMTAB, DT_VERSYM, gnu_hash
from loadstone._binaries.elf_versions import VersionNeed, Versions

_DT_PLTRELSZ, _DT_RELA, _DT_RELASZ, _DT_REL, _DT_RELSZ, _DT_PLTREL, _DT_JMPREL = 2, 7, 8, 17, 18, 20, 23
_DT_RELACOUNT, _DT_RELCOUNT = 0x6FFFFFF9, 0x6FFFFFFA
_STB_GLOBAL, _STB_WEAK = 1, 2


class Reference(NamedTuple):
    name: bytes
    hashed: int
    need: VersionNeed | None
    deferrable: bool  # only ever called, so lazy binding puts the look-up off until then


class _Relocations(NamedTuple):
    symbols: Sequence[int]
    kinds: Sequence[int]
    for_calls: bool


class Imports:
    """`references` must all resolve, and `weak` need not.

    `static_tls` names thread-local variables reached at a fixed offset, and
    `owns_static_tls` says that one of them is the file's own."""

    def __init__(self, image: Image, versions: Versions, is_program: bool) -> None:
        self._image = image
        self._versions = versions
        self.references: list[Reference] = []
        self.weak: list[Reference] = []
        self.static_tls: list[Reference] = []
        self.owns_static_tls = False
        machine = image.identity.machine
        immediate: set[int] = set()
        called: set[int] = set()
        copied: set[int] = set()
        fixed: set[int] = set()
        for table in self._tables():
            kinds = set(table.kinds)
            if not table.for_calls:
                immediate.update(table.symbols)
            else:
                called.update(table.symbols)
                immediate.update(_using(table, kinds - {machine.jump_slot}))
            fixed.update(_using(table, kinds.intersection(machine.static_tls)))
            copied.update(_using(table, kinds & {machine.copy}) if is_program else ())
        self.owns_static_tls = 0 in fixed
        used = (immediate | called) - {0}
        if used:
            self._read_symbols(used, immediate, copied, fixed)

    def _tables(self) -> Iterator[_Relocations]:
        tags = self._image.tags
        calls, calls_size = tags.get(_DT_JMPREL, 0), tags.get(_DT_PLTRELSZ, 0)
        for tag, size_tag, count_tag in ((_DT_RELA, _DT_RELASZ, _DT_RELACOUNT), (_DT_REL, _DT_RELSZ, _DT_RELCOUNT)):
            start, size = tags.get(tag, 0), tags.get(size_tag, 0)
            if calls and start + size == calls + calls_size:  # some linkers count the calls in both tables
                size -= calls_size
            if start and size > 0:
                yield self._table(start, size, tag == _DT_RELA, tags.get(count_tag, 0), for_calls=False)
        if calls and calls_size:
            yield self._table(calls, calls_size, tags.get(_DT_PLTREL) == _DT_RELA, 0, for_calls=True)

    def _table(self, address: int, size: int, addends: bool, relative: int, for_calls: bool) -> _Relocations:
        """The first `relative` entries name no symbol, and are most of a big table: they are not read."""
        image = self._image
        stride = (3 if addends else 2) * (2 if image.wide else 1)
        count = max(size // (4 * stride) - relative, 0)
        start = image.offset(address) + (4 * stride * relative if count else 0)
        words = image.file.numbers("I", start, count * stride, "relocation table")
        if not image.wide:
            info = words[1::stride]
            return _Relocations([word >> 8 for word in info], [word & 0xFF for word in info], for_calls)
        symbol, kind = (3, 2) if image.file.order == "<" else (2, 3)
        return _Relocations(words[symbol::stride], words[kind::stride], for_calls)

    def _read_symbols(self, used: set[int], immediate: set[int], copied: set[int], fixed: set[int]) -> None:
        image, file = self._image, self._image.file
        if DT_SYMTAB not in image.tags:
            raise BinaryError("is damaged: it has relocations and no symbol table")
        start, count = image.offset(image.tags[DT_SYMTAB]), max(used) + 1
        layout = struct.Struct(file.order + ("IBB18x" if image.wide else "I8xBB2x"))
        halves = file.numbers("H", start, count * layout.size // 2, "symbol table")
        sections = halves[3::12] if image.wide else halves[7::8]
        numbers = None
        if DT_VERSYM in image.tags:
            numbers = file.numbers("H", image.offset(image.tags[DT_VERSYM]), count, "version table")
        self.owns_static_tls |= any(sections[index] for index in fixed)
        data, needed, budget = file.data, self._versions.needed, LARGEST_TABLE // 4
        for index in sorted({index for index in used if not sections[index]} | (copied & used)):
            at, info, other = layout.unpack_from(data, start + index * layout.size)
            if info >> 4 not in (_STB_GLOBAL, _STB_WEAK) or other & 3 in (1, 2):  # hidden is never looked up
                continue
            name = image.string(at)
            budget -= len(name)
            if budget < 0:
                raise LimitError(f"imports over {LARGEST_TABLE >> 22} MB of names, which is the limit")
            need = needed.get(numbers[index] & 0x7FFF) if numbers else None
            reference = Reference(name, gnu_hash(name), need, index not in immediate)
            (self.weak if info >> 4 == _STB_WEAK else self.references).append(reference)
            if index in fixed:
                self.static_tls.append(reference)


def _using(table: _Relocations, kinds: set[int]) -> list[int]:
    """The symbols of the relocations of these kinds."""
    if not kinds:
        return []
    return [symbol for symbol, kind in zip(table.symbols, table.kinds, strict=True) if kind in kinds]
