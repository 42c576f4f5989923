//! Detects file formats that are commonly passed instead of a kernel.

use crate::Source;
use crate::source::MAGIC;

const MAGIC_PREFIXES: [(&[u8], &str); 8] = [
    (b"ML\xEFR", "MLIR's own bytecode; print it as text first"),
    (b"; ModuleID", "LLVM IR"),
    (b"BC\xC0\xDE", "LLVM bitcode"),
    (b"\x7FELF", "a program or object file"),
    (b"\x1F\x8B", "a gzip file; unpack it first"),
    (b"\x28\xB5\x2F\xFD", "a zstd file; unpack it first"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"),
];

/// Describes the format of `source`, which fails to parse at `offset`, if the format is recognized.
pub(super) fn detect_other_format(source: &Source, offset: usize) -> Option<&'static str> {
    let prefix = &source.bytes()[..source.bytes().len().min(1024)];
    if let Some((_, description)) = MAGIC_PREFIXES.iter().find(|(magic, _)| prefix.starts_with(magic)) {
        Some(description)
    } else if !prefix.is_empty() && MAGIC.starts_with(prefix) {
        Some("only the first bytes of bytecode")
    } else if source.bytes().get(offset..)?.starts_with(b"\x1B[") {
        Some("a terminal's colour codes; save the text without them")
    } else if source.name().ends_with(".py") {
        Some("Python; PTODSL returns a kernel's text with `mlir_text()`")
    } else {
        // An isolated NUL in text is better reported at its position.
        (prefix.iter().filter(|&&byte| byte == 0).count() > prefix.len() / 16 + 1).then_some("binary data")
    }
}
