//! The printer's cache. The key is an interned id, and the value is the text that the id determines.
//!
//! A `SignatureId` maps to the template of an op without regions, so a repeated op only has its value names filled in.
//! A `TypeId` maps to the text of the type. That speeds up building templates, which dominates in a small kernel: most
//! of its signatures occur once, but they share a few long types.

use std::fmt::Write;

use super::attrs::Quoted;
use super::template::Template;
use crate::ir::{Attr, AttrId, Location, Module, Op, SignatureCache, StrId, TypeId};

const TYPICAL_TYPE_BYTES: usize = 96;
const MAX_TYPE_ENTRIES: usize = 1 << 12;

/// The default value has no slots, and serves only a template builder that prints no type.
#[derive(Default)]
pub struct PrintCache {
    /// A template is dropped after the last op with its signature.
    templates: SignatureCache<Template>,
    /// Direct-mapped by the low bits of the id.
    type_texts: Vec<(TypeId, String)>,
    /// The path of the latest file location, and its text up to the line number.
    location_prefix: (Option<StrId>, String),
}

impl PrintCache {
    pub fn new(module: &Module) -> Self {
        let type_entry_count = module.get_type_count().min(MAX_TYPE_ENTRIES);
        Self {
            templates: SignatureCache::new(module),
            type_texts: vec![(TypeId::UNSET, String::new()); type_entry_count],
            location_prefix: Default::default(),
        }
    }

    /// Removes the template of `op` from the cache, or builds it. Pass it to `release_template` after printing `op`.
    #[inline]
    pub fn take_template(&mut self, op: Op, generic: bool) -> Box<Template> {
        self.templates.take_entry(op.get_signature_id()).unwrap_or_else(|| Template::from_op(op, generic, self).into())
    }

    /// Stores `template` for reuse, unless `op` has regions: its signature then does not determine the template.
    #[inline]
    pub fn release_template(&mut self, op: Op, template: Box<Template>) {
        if op.regions().is_empty() {
            self.templates.release_entry(op.get_signature_id(), template);
        }
    }

    /// Appends a space and `location` to `output`.
    pub fn print_location(&mut self, module: &Module, location: AttrId, output: &mut String) {
        let Attr::Location(Location::File { path, line, column }) = module[location] else {
            let _ = write!(output, " {}", module.show(location));
            return;
        };
        if self.location_prefix.0 != Some(path) {
            self.location_prefix = (Some(path), format!(" loc({}:", Quoted(&module[path])));
        }
        output.push_str(&self.location_prefix.1);
        output.push_str(itoa::Buffer::new().format(line));
        output.push(':');
        output.push_str(itoa::Buffer::new().format(column));
        output.push(')');
    }

    pub fn get_type_text(&mut self, module: &Module, ty: TypeId) -> &str {
        let (cached_type, text) = &mut self.type_texts[ty.index() % MAX_TYPE_ENTRIES];
        if *cached_type != ty {
            *cached_type = ty;
            text.clear();
            text.reserve(TYPICAL_TYPE_BYTES);
            let _ = write!(text, "{}", module.show(ty));
        }
        text
    }
}
