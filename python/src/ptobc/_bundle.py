"""Bundles, which store many kernels in one file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import _native
from ._input import Arch, Kernel, Release, load_file, load_input
from ._summary import Manifest


def pack(
    kernels: Mapping[str, Kernel],
    *,
    metadata: Mapping[str, str] | None = None,
    debug_info: bool = False,
    arch: Arch | None = None,
    input_release: Release | None = None,
) -> bytes:
    """Returns a bundle of `kernels`, keyed by name. The same names, modules and `metadata` produce the same bytes."""
    encoded: dict[str, bytes] = {}
    # Before Python 3.12 a comprehension has a stack frame, to which a warning would be attributed.
    for name, kernel in kernels.items():
        encoded[name] = _native.encode((*load_input(kernel, name), arch, input_release), "v1", debug_info)
    return _native.pack(encoded, dict(metadata or {}))


def _load_content(keyword: str, value: str | bytes | os.PathLike[str]) -> bytes:
    """Returns the bytes of a key or signature that is given as text or as a path."""
    if isinstance(value, str) and value.endswith((".pub", ".minisig")):
        raise TypeError(f"a str is the text of `{keyword}`; for the file, pass pathlib.Path({value!r})")
    return load_input(value)[1]


class Bundle(Mapping[str, bytes]):
    """The bytecode of a bundle's kernels, in order of name. Each is unpacked on access."""

    def __init__(
        self,
        bundle: bytes | bytearray | memoryview | str | os.PathLike[str],
        *,
        public_key: str | bytes | os.PathLike[str] | None = None,
        signature: str | bytes | os.PathLike[str] | None = None,
    ) -> None:
        """Opens `bundle`. A bundle is never text, so a `str` here is a path.

        Args:
            public_key: Require a signature by this minisign key: its text, or its file as `pathlib.Path`.
            signature: The text or the path of the signature; by default, `bundle`'s path with `.minisig` appended.
        """
        name, content = load_file(bundle) if isinstance(bundle, str) else load_input(bundle)
        credentials = None
        if public_key is not None:
            if signature is None:
                if not isinstance(bundle, (str, os.PathLike)):
                    raise TypeError("`public_key` requires `signature` unless `bundle` is a path")
                signature = Path(f"{os.fsdecode(bundle)}.minisig")
            credentials = _load_content("public_key", public_key), _load_content("signature", signature)
        elif signature is not None:
            raise TypeError("`signature` requires `public_key`")
        self._bundle = _native.Bundle(name, content, credentials)
        self._names = dict.fromkeys(self._bundle.names())

    @property
    def metadata(self) -> dict[str, str]:
        """A copy of the bundle's key-value metadata."""
        return self._bundle.get_metadata()

    def read_manifest(self) -> Manifest:
        """Verifies the kernels, and returns the data of `ptobc list --json`: their content ids and requirements."""
        return self._bundle.read_manifest()

    def __getitem__(self, name: str) -> bytes:
        if name not in self:
            raise KeyError(name)
        return self._bundle.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
