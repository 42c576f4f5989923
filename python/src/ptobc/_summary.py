"""The return types of `inspect` and `Bundle.read_manifest`: the data of `ptobc inspect --json`."""

from __future__ import annotations

from typing import Literal, TypedDict


class Section(TypedDict):
    name: str
    bytes: int


class Function(TypedDict):
    name: str
    signature: str
    ops: int


class Summary(TypedDict):
    format: Literal["text", "v1", "v0"]
    bytes: int
    target: str | None
    revision: int
    features: list[str]
    content_id: str
    sections: list[Section]
    functions: list[Function]
    ops: dict[str, int]


class Addition(TypedDict):
    revision: int
    name: str


class ManifestKernel(TypedDict):
    name: str
    content_id: str | None
    bytes: int
    stored_bytes: int
    target: str | None
    revision: int
    features: list[str]
    additions: list[Addition]
    debug_info: bool
    supported: bool
    functions: list[str]


class Manifest(TypedDict):
    format: Literal["bundle"]
    bytes: int
    targets: list[str]
    revision: int
    features: list[str]
    metadata: dict[str, str]
    kernels: list[ManifestKernel]
    ops: dict[str, int]
