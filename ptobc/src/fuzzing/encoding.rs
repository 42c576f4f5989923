//! The kinds of files that the fuzzing tools read and write.

use serde::{Deserialize, Serialize};

use crate::bundle::{self, KernelName};
use crate::bytecode::{self, Format};
use crate::ir::Module;
use crate::source::MAGIC;
use crate::text::{self, PrintOptions};
use crate::{Error, Keep, ReadOptions, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Text,
    V0,
    V1,
    Bundle,
}

crate::option_values!(FileKind { Text = "text", V0 = "v0", V1 = "v1", Bundle = "bundle" });

impl FileKind {
    pub const ALL: [Self; 4] = [Self::Text, Self::V0, Self::V1, Self::Bundle];

    /// Classifies `file` by its first bytes. Bytecode of an unknown version counts as v1.
    pub fn detect(file: &[u8]) -> Self {
        match Format::of(file) {
            Ok(Format::V0) => Self::V0,
            _ if bundle::is_bundle(file) => Self::Bundle,
            _ if file.starts_with(MAGIC) => Self::V1,
            _ => Self::Text,
        }
    }

    pub fn get_extension(self) -> &'static str {
        match self {
            Self::Text => "pto",
            Self::V0 | Self::V1 => "ptobc",
            Self::Bundle => "ptobundle",
        }
    }
}

/// A kind of file, with the options of its writer.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub kind: FileKind,
    /// Applies to text only.
    pub is_generic: bool,
    pub has_debug_info: bool,
}

impl Encoding {
    /// Every encoding of `kind`, starting with the most readable and smallest.
    pub fn list_variants(kind: FileKind) -> Vec<Self> {
        let syntaxes: &[bool] = if kind == FileKind::Text { &[false, true] } else { &[false] };
        let list_for_syntax =
            |&is_generic: &bool| [false, true].map(|has_debug_info| Self { kind, is_generic, has_debug_info });
        syntaxes.iter().flat_map(list_for_syntax).collect()
    }

    /// Serializes a verified module. A bundle contains it as its only kernel.
    pub fn encode_module(self, module: &Module) -> Result<Vec<u8>, Error> {
        match self.kind {
            FileKind::Text => {
                let options = PrintOptions { generic: self.is_generic, locations: self.has_debug_info };
                text::check_limits(module, options)?;
                Ok(text::print(module, options).into_bytes())
            }
            FileKind::V0 => bytecode::encode(module, Format::V0, self.has_debug_info),
            FileKind::V1 => bytecode::encode(module, Format::V1, self.has_debug_info),
            FileKind::Bundle => pack_kernel(bytecode::encode(module, Format::V1, self.has_debug_info)?),
        }
    }
}

/// A bundle whose only kernel is `bytecode`.
pub(super) fn pack_kernel(bytecode: Vec<u8>) -> Result<Vec<u8>, Error> {
    bundle::pack(&[(KernelName::new("kernel")?, bytecode)].into())
}

/// Reads and verifies `file`, with its value names. For a bundle, reads its first kernel.
pub(super) fn read_first_module(file: &[u8]) -> Option<Module> {
    let kernel = if bundle::is_bundle(file) {
        let bundle = bundle::Bundle::open(std::io::Cursor::new(file)).ok()?;
        let name = bundle.kernels().next()?.name;
        bundle.read(name.as_str()).ok()?
    } else {
        file.to_vec()
    };
    crate::read(&Source::new("input", kernel), &ReadOptions { keep: Keep::Names, ..ReadOptions::default() }).ok()
}
