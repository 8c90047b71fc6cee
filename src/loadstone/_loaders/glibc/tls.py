"""The reserve of static thread-local storage that glibc keeps for libraries loaded later (elf/dl-tls.c)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loadstone._loaders.glibc.search import elf_of
from loadstone._loaders.glibc.system import System, tunable
from loadstone._loaders.trace import Module

DEFAULT_OPTIONAL = 512
_PER_NAMESPACE = 288
_BLOCK_ALIGNMENT = 64


def _round_up(value: int, alignment: int) -> int:
    return -(-value // max(alignment, 1)) * max(alignment, 1)


class StaticTls(NamedTuple):
    used: int = 0
    size: int = 0
    alignment: int = _BLOCK_ALIGNMENT
    owners: frozenset[Module] = frozenset()

    @classmethod
    def at_start(cls, modules: Sequence[Module], system: System, environ: Mapping[str, str]) -> StaticTls:
        """All that a program starts with gets its block; the reserve comes on top."""
        state = cls()
        for module in modules:
            state = state.taking(module)
        blocks = [elf_of(module).thread_storage for module in modules]
        alignment = max(_BLOCK_ALIGNMENT, *(block.alignment if block else 0 for block in blocks))
        namespaces, optional = 4, DEFAULT_OPTIONAL
        if system.version >= (2, 32):
            namespaces = min(max(tunable(environ, "glibc.rtld.nns", namespaces), 1), 16)
            optional = tunable(environ, "glibc.rtld.optional_static_tls", optional)
        size = _round_up(state.used + namespaces * _PER_NAMESPACE + optional, alignment)
        return state._replace(size=size, alignment=alignment)

    def taking(self, module: Module) -> StaticTls:
        block = elf_of(module).thread_storage
        if block is None or module in self.owners:
            return self
        used = _round_up(self.used + block.memory_size, block.alignment)
        return self._replace(used=used, owners=self.owners | {module})

    def has_room_for(self, module: Module) -> bool:
        block = elf_of(module).thread_storage
        return block is None or (block.alignment <= self.alignment and self.taking(module).used <= self.size)
