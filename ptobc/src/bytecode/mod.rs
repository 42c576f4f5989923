//! The binary formats: our own v1, and upstream's v0. `docs/format.md` specifies v1, and `docs/v0.md` describes v0.

pub(crate) mod cursor;
pub(crate) mod sink;
pub(crate) mod v0;
pub(crate) mod v1;

use std::fmt;

use pto_schema::{HISTORY, fields, ops};

pub(crate) use self::cursor::AnnotationListener;
#[doc(hidden)]
pub use self::cursor::ByteAnnotation;
use self::cursor::{Cursor, make_corruption_error_at};
#[doc(hidden)]
pub use self::v1::update_checksum;
pub use self::v1::{Addition, Feature, HeaderSummary, Needs};
use crate::ir::{Arch, Attr, Module};
use crate::source::MAGIC;
use crate::{Error, ErrorKind, ReadOptions, Release, limits, readback};

/// A bytecode format. The discriminant is the version field of the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// The format that upstream's `ptoas` reads. It cannot represent every module.
    V0 = 0,
    #[default]
    V1 = 1,
}

crate::option_values!(Format { V1 = "v1", V0 = "v0" });

impl Format {
    /// Every format, in order of version.
    pub const ALL: [Self; 2] = [Self::V0, Self::V1];

    pub fn of(file: &[u8]) -> Result<Self, Error> {
        Self::read_prefix(&mut Cursor::new(file, None))
    }

    /// Reads the magic and the version.
    fn read_prefix(cursor: &mut Cursor) -> Result<Self, Error> {
        let magic = cursor.read_bytes(MAGIC.len().min(cursor.get_remaining_len()), "the magic")?;
        if magic != MAGIC {
            return Err(make_corruption_error_at(
                0,
                format!(
                    "expected bytecode, which starts with `{}`, found `{}`",
                    MAGIC.escape_ascii(),
                    magic.escape_ascii()
                ),
            ));
        }
        cursor.annotate_bytes(|| "magic");
        let version = cursor.read_u16("a version")?;
        cursor.annotate_bytes(|| format!("format v{version}"));
        Self::ALL.into_iter().find(|&format| format as u16 == version).ok_or_else(|| {
            let supported = Self::ALL.map(Self::name).join(" and ");
            let message = format!("unsupported format: file has v{version}, this reader supports {supported}");
            Error::new(ErrorKind::Unsupported, MAGIC.len(), message)
        })
    }

    pub(crate) fn encode_prefix(self) -> Vec<u8> {
        [MAGIC, &(self as u16).to_le_bytes()].concat()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Encodes a verified module, with its locations and value names if `debug_info` is set. It is an error if the file
/// would exceed a [limit](crate::limits) of the reader.
pub fn encode(module: &Module, format: Format, debug_info: bool) -> Result<Vec<u8>, Error> {
    match format {
        Format::V0 => v0::write_module(module, debug_info),
        Format::V1 => {
            let file = encode_v1_unchecked(module, debug_info)?;
            if module.is_near_limits() {
                readback::check_bytecode_limits(&file).map_err(|error| readback::describe_unreadable(&error))?;
            }
            Ok(file)
        }
    }
}

/// Like [`encode`] for v1, without the limits on a module. Tests of the reader use it.
#[doc(hidden)]
pub fn encode_v1_unchecked(module: &Module, debug_info: bool) -> Result<Vec<u8>, Error> {
    v1::write_module(module, debug_info, HISTORY)
}

/// Decodes a module without verifying it; [`read`](crate::read) does both. Left tiles take the layout of `arch`, or
/// else of the file's own target.
pub fn decode(file: &[u8], arch: Option<Arch>) -> Result<Module, Error> {
    decode_with_listener(file, &ReadOptions { arch, ..ReadOptions::default() }, None)
}

/// Decodes `file` up to the first error, and passes `listener` an annotation for each byte range.
#[doc(hidden)]
pub fn decode_annotated(
    file: &[u8],
    arch: Option<Arch>,
    listener: &mut dyn FnMut(ByteAnnotation),
) -> Result<Module, Error> {
    // The annotations do not depend on the release.
    let options = ReadOptions { arch, release: Some(Release::V0_80), ..ReadOptions::default() };
    decode_with_listener(file, &options, Some(&mut |annotation| listener(annotation)))
}

fn decode_with_listener<'a>(
    file: &'a [u8],
    options: &ReadOptions,
    listener: Option<AnnotationListener<'a>>,
) -> Result<Module, Error> {
    limits::check_input_size(file.len() as u64)?;
    match Format::of(file)? {
        Format::V0 => v0::read_module(file, options, listener),
        Format::V1 => v1::read_module(file, v1::DecodeOptions { listener, ..v1::DecodeOptions::new(options.arch) }),
    }
}

/// Like [`decode`] for a v1 file, but skips the body of every function that is not called `name`. Those functions
/// become private declarations.
pub fn decode_function(file: &[u8], arch: Option<Arch>, name: &[u8]) -> Result<Module, Error> {
    limits::check_input_size(file.len() as u64)?;
    require_v1(file, "decoding a single function")?;
    let mut module =
        v1::read_module(file, v1::DecodeOptions { function_filter: Some(name), ..v1::DecodeOptions::new(arch) })?;
    let mut is_found = false;
    let mut public_declarations = Vec::new();
    module.root().walk(&mut |op| {
        if op.kind() == ops::FUNC_FUNC {
            is_found |= op.string(fields::SYM_NAME) == Some(name);
            let is_public = op.string(fields::SYM_VISIBILITY).is_none_or(|visibility| visibility == b"public");
            if is_public && op.entry_block(0).is_none() {
                public_declarations.push(op.id());
            }
        }
    });
    if !is_found {
        let message = format!("the file has no function @{}", String::from_utf8_lossy(name));
        return Err(Error::new(ErrorKind::Invalid, None, message));
    }
    let private = module.intern_str("private");
    let private = module.intern_attr(Attr::String(private));
    for function in public_declarations {
        module.set_attr(function, fields::SYM_VISIBILITY, Some(private));
    }
    Ok(module)
}

/// Rejects a `file` of another format than v1. `operation` names what requires v1.
fn require_v1(file: &[u8], operation: &str) -> Result<(), Error> {
    match Format::of(file)? {
        Format::V1 => Ok(()),
        format => {
            Err(Error::new(ErrorKind::Unsupported, None, format!("{operation} requires format v1, file has {format}")))
        }
    }
}

/// The name and length of each section of `file`, in order.
#[doc(hidden)]
pub fn read_sections(file: &[u8]) -> Result<Vec<(&'static str, usize)>, Error> {
    match Format::of(file)? {
        Format::V0 => v0::read_sections(file),
        Format::V1 => v1::read_sections(file, HISTORY),
    }
}

/// The requirements of a v1 file, read from its header alone.
pub fn needs(file: &[u8]) -> Result<Needs, Error> {
    require_v1(file, "reading the needs from the header")?;
    Ok(v1::read_header(file, HISTORY)?.0.needs)
}

/// Identifies a module by its content: the BLAKE3 hash of its v1 file without debug info.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContentId(pub [u8; 32]);

impl ContentId {
    pub fn of(module: &Module) -> Result<Self, Error> {
        Ok(Self::from_canonical_bytes(&encode(module, Format::V1, false)?))
    }

    pub(crate) fn from_canonical_bytes(file: &[u8]) -> Self {
        Self(blake3::hash(file).into())
    }
}

impl fmt::Display for ContentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}
