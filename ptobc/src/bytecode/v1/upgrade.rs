//! Upgrades an op from an older revision to the op definition and the attribute slots that the schema has gained since.

use pto_schema::{Item, OpKind, Trait, ops};

use super::Reader;
use crate::Error;
use crate::ir::{Attr, Entry, FOREIGN_NAME, FOREIGN_PROPERTIES, SignatureBuf};
use crate::text::SEGMENTS_ATTR;

impl Reader<'_> {
    /// The verifier checks the result, as it would the op's generic form.
    pub fn upgrade_signature(&mut self, signature: &mut SignatureBuf) -> Result<(), Error> {
        let module = &self.module;
        let schema = self.schema;
        let get_attr = |name| module.get_signature_attr(signature.view(), name).map(|id| &module[id]);
        let get_stored_name = || get_attr(FOREIGN_NAME)?.as_name().filter(|_| signature.kind == ops::FOREIGN);
        let defined_kind = get_stored_name().and_then(|name| OpKind::from_name(&module[name]));
        let mut entries: Vec<Entry>;
        if let Some(kind) = defined_kind.filter(|&kind| !schema.has(Item::Op(kind)))
            && let Some(properties) = get_attr(FOREIGN_PROPERTIES).map_or(Some(&[][..]), Attr::entries)
        {
            entries = properties.to_vec();
            entries.extend(module.get_extra_attrs(signature.view()));
            signature.reset(kind);
        } else {
            let kind = signature.kind;
            let mut fields = signature.kind.def().field_names().enumerate();
            let is_undeclared = |name| module.lookup(module.get_extra_attrs(signature.view()), name).is_some();
            if !fields.any(|(field, name)| !schema.has(Item::Field(kind, field)) && is_undeclared(name)) {
                return Ok(());
            }
            entries = module.get_extra_attrs(signature.view()).to_vec();
        }
        let def = signature.kind.def();
        entries.retain(|&(name, value)| {
            if let Some(slot) = def.attr_slot(&module[name]) {
                signature.attrs[slot] = Some(value);
            } else if def.has(Trait::Segments) && &module[name] == SEGMENTS_ATTR.as_bytes() {
                let sizes = module.ints(&module[value]).unwrap_or_default();
                signature.segments = sizes.into_iter().map(|size| size.try_into().unwrap_or(u32::MAX)).collect();
            } else {
                return true;
            }
            false
        });
        module.sort_entries(&mut entries);
        signature.extra =
            if entries.is_empty() { None } else { Some(self.module.checked_attr(Attr::Dictionary(entries.into()))?) };
        Ok(())
    }
}
