//! The interning tables, which map each distinct type, attribute, string and signature to one id.

use std::borrow::Cow;

use pto_schema::{
    AnyCase, AttrDef, AttrKind, CaseSet, EnumKind, EnumSpelling, FieldKey, Literal, OpKind, Signedness, Space, fields,
    types,
};

use super::extent::Extent;
use super::signature_table::SignatureTable;
use super::{
    Attr, AttrId, Entry, FloatBits, Module, Signature, SignatureBuf, SignatureId, StrId, Type, TypeId, float_from_f64,
};
use crate::interner::{Interner, ListInterner};

#[derive(Clone, Default)]
pub(super) struct InternTables {
    pub types: Interner<Type>,
    pub attrs: Interner<Attr>,
    pub strings: ListInterner<u8>,
    pub signatures: SignatureTable,
    pub type_extents: Vec<Extent>,
    pub attr_extents: Vec<Extent>,
    pub used_kinds: Vec<bool>,
}

impl InternTables {
    pub fn new() -> Self {
        let types: Interner<_> =
            [Type::Named(types::INDEX)].into_iter().chain([1, 8, 16, 32, 64].map(Type::signless)).collect();
        let mut type_extents = Vec::with_capacity(64);
        type_extents.resize(types.len(), Extent::LEAF);
        Self { types, type_extents, used_kinds: vec![false; OpKind::LIMIT], ..Self::default() }
    }

    /// A kernel has up to about a hundred signatures, and a large module about one per 64 ops. The estimate is tight because
    /// unused capacity has a cost in a hash table, unlike in an arena.
    pub fn reserve_for_ops(&mut self, count: usize) {
        let signature_count = (count / 64).clamp(count.min(112), 3 << 10);
        self.signatures.reserve(signature_count);
        let new_type_count = (signature_count / 2).saturating_sub(self.types.len());
        self.types.reserve(new_type_count);
        self.type_extents.reserve(new_type_count);
        self.attrs.reserve(signature_count / 2);
        self.attr_extents.reserve(signature_count / 2);
    }
}

impl Module {
    /// The number of interned types: the length of a side table indexed by [`TypeId`].
    pub fn get_type_count(&self) -> usize {
        self.tables.types.len()
    }

    /// The number of interned attributes: the length of a side table indexed by [`AttrId`].
    pub fn get_attr_count(&self) -> usize {
        self.tables.attrs.len()
    }

    /// The number of interned strings: the length of a side table indexed by [`StrId`].
    pub fn get_string_count(&self) -> usize {
        self.tables.strings.len()
    }

    /// The number of interned signatures: the length of a side table indexed by [`SignatureId`].
    pub fn get_signature_count(&self) -> usize {
        self.tables.signatures.len()
    }

    pub(crate) fn iter_signature_ids(&self) -> impl Iterator<Item = SignatureId> + use<> {
        (0..self.get_signature_count()).map(SignatureId::from_index)
    }

    /// Interns `ty`, which must be well formed; [`checked_type`](Self::checked_type) validates it first. In a module
    /// with a target, a left tile takes that target's block layout.
    pub fn intern_type(&mut self, mut ty: Type) -> TypeId {
        if let (Type::TileBuf(tile), Some(target)) = (&mut ty, self.target())
            && tile.space == Space::Left
        {
            tile.block_layout = crate::target::get_left_layout(target);
        }
        let index = self.tables.types.intern_entry(ty);
        if index == self.tables.type_extents.len() {
            self.tables.type_extents.push(self.compute_type_extent(&self.tables.types[index]));
        }
        TypeId::from_index(index)
    }

    /// Interns `attr`, which must be well formed and canonical; [`checked_attr`](Self::checked_attr) validates it
    /// first.
    pub fn intern_attr(&mut self, attr: Attr) -> AttrId {
        let index = self.tables.attrs.intern_entry(attr);
        if index == self.tables.attr_extents.len() {
            self.tables.attr_extents.push(self.compute_attr_extent(&self.tables.attrs[index]));
        }
        AttrId::from_index(index)
    }

    pub fn intern_str(&mut self, text: impl AsRef<[u8]>) -> StrId {
        StrId::from_index(self.tables.strings.intern_list(text.as_ref()))
    }

    /// Sets each absent attribute of `signature` that has a default, then interns it.
    ///
    /// Its ids must belong to this module, and `attrs` must have one slot per declared attribute, as after
    /// [`SignatureBuf::new`]. The op's rules are not checked until [`verify`](crate::verify).
    pub fn intern_signature(&mut self, signature: &mut SignatureBuf) -> SignatureId {
        debug_assert_eq!(signature.attrs.len(), signature.kind.def().attributes.len());
        for (slot, declared) in signature.attrs.iter_mut().zip(signature.kind.def().attributes) {
            if let (None, Some(default)) = (&slot, declared.default) {
                *slot = Some(self.intern_literal(declared, default));
            }
        }
        self.add_signature(signature.view())
    }

    /// Interns `signature`, whose default attributes must already be set.
    pub(super) fn add_signature(&mut self, signature: Signature) -> SignatureId {
        self.tables.used_kinds[usize::from(signature.kind.id())] = true;
        self.tables.signatures.intern_signature(signature)
    }

    /// The interned signature `id`.
    #[inline(always)]
    pub fn get_signature(&self, id: SignatureId) -> Signature<'_> {
        self.tables.signatures.get(id)
    }

    /// The string `id` decoded as lossy UTF-8, for messages.
    pub fn text(&self, id: StrId) -> Cow<'_, str> {
        // Validation alone is several times faster than the lossy conversion.
        str::from_utf8(&self[id]).map_or_else(|_| String::from_utf8_lossy(&self[id]), Cow::Borrowed)
    }

    /// An integer attribute: `value` truncated to the width of `ty`, an integer type of up to 64 bits or `index`.
    pub fn int(&mut self, ty: TypeId, value: i64) -> AttrId {
        self.intern_attr(Attr::Int { ty, value: self.truncate_to_type(ty, value) })
    }

    pub(crate) fn truncate_to_type(&self, ty: TypeId, value: i64) -> i64 {
        match self[ty].integer_format() {
            Some((_, 0)) => 0,
            Some((sign, width @ 1..64)) if sign == Signedness::Unsigned || ty == TypeId::I1 => value & !(-1 << width),
            Some((_, width @ 1..64)) => value << (64 - width) >> (64 - width),
            _ => value,
        }
    }

    pub fn int_array(&mut self, element: TypeId, values: impl IntoIterator<Item = i64>) -> AttrId {
        let values = values.into_iter().map(|value| self.int(element, value)).collect();
        self.intern_attr(Attr::DenseArray { element, values })
    }

    /// The stored elements of an array or dense attribute, if all are integers.
    pub fn ints(&self, attr: &Attr) -> Option<Vec<i64>> {
        attr.elements()?.iter().map(|&element| self[element].as_int()).collect()
    }

    pub fn enum_case(&mut self, kind: EnumKind, value: u32) -> AttrId {
        match kind.def().spelling {
            EnumSpelling::Integer(width) => {
                let ty = self.intern_type(Type::signless(width));
                self.int(ty, value.into())
            }
            _ => self.intern_attr(Attr::Enum { kind, value }),
        }
    }

    /// The attribute that stores `case`: an enum attribute, an integer, or a keyword's canonical string.
    pub fn intern_case(&mut self, case: impl Into<AnyCase>) -> AttrId {
        let case = case.into();
        match case.set() {
            CaseSet::Enum(kind) => self.enum_case(kind, case.value()),
            CaseSet::Keyword(_) => {
                let name = self.intern_str(case.name());
                self.intern_attr(Attr::String(name))
            }
        }
    }

    /// # Panics
    /// If the enum has no case of that name.
    pub fn named_case(&mut self, kind: EnumKind, name: &str) -> AttrId {
        self.enum_case(kind, kind.def().value_of(name.as_bytes()).expect("the enum has this case"))
    }

    /// Interns a dictionary of `entries`, whose names must be distinct. `None` if there are no entries.
    pub fn dictionary(&mut self, mut entries: Vec<Entry>) -> Option<AttrId> {
        self.sort_entries(&mut entries);
        if entries.is_empty() { None } else { Some(self.intern_attr(Attr::Dictionary(entries.into()))) }
    }

    pub(crate) fn sort_entries(&self, entries: &mut [Entry]) {
        entries.sort_unstable_by(|a, b| self[a.0].cmp(&self[b.0]));
    }

    /// The value of `name` in `entries`, which must be sorted by name.
    pub fn lookup(&self, entries: &[Entry], name: impl AsRef<[u8]>) -> Option<AttrId> {
        entries.binary_search_by(|entry| self[entry.0].cmp(name.as_ref())).ok().map(|index| entries[index].1)
    }

    /// Interns `literal`, a value that the op definition specifies for the attribute `declared`.
    pub(crate) fn intern_literal(&mut self, declared: &AttrDef, literal: Literal) -> AttrId {
        let ty = if let AttrKind::Number(ty) = declared.kind { self.intern_type(ty.into()) } else { TypeId::I64 };
        let attr = match (literal, declared.kind) {
            (Literal::Int(value), AttrKind::Enum(kind)) => return self.enum_case(kind, value as u32),
            (Literal::Int(value), _) => return self.int(ty, value),
            (Literal::Float(value), _) => {
                Attr::float(ty, self[ty].float_format().map_or(0, |format| float_from_f64(format, value)))
            }
            (Literal::String(text), _) => Attr::String(self.intern_str(text.as_bytes())),
            (Literal::Unit, _) => Attr::Unit,
        };
        self.intern_attr(attr)
    }

    /// Whether `attr` has the value `literal`, such as a default from the schema. `attr` must be of the kind that its
    /// declaration specifies: only the value is compared, not the type.
    pub fn equals_literal(&self, attr: AttrId, literal: Literal) -> bool {
        match (&self[attr], literal) {
            (Attr::Unit, Literal::Unit) => true,
            (Attr::String(text), Literal::String(expected)) => &self[*text] == expected.as_bytes(),
            (&Attr::Float { ty, bits: FloatBits(bits) }, Literal::Float(expected)) => {
                self[ty].float_format().is_some_and(|format| float_from_f64(format, expected) == bits)
            }
            (attr, Literal::Int(expected)) => attr.as_int() == Some(expected),
            _ => false,
        }
    }

    /// The attributes of `signature` that the schema does not declare, sorted by name.
    pub fn get_extra_attrs(&self, signature: Signature) -> &[Entry] {
        signature.extra.and_then(|extra| self[extra].entries()).unwrap_or_default()
    }

    /// The attribute `name` of `signature`, declared or not.
    #[inline(always)]
    pub fn get_signature_attr(&self, signature: Signature, name: impl FieldKey) -> Option<AttrId> {
        match signature.kind.def().attr_slot(name) {
            Some(slot) => signature.attrs[slot],
            None => self.find_undeclared_attr(signature.extra?, name.name_bytes()),
        }
    }

    /// The inputs and results of a function.
    pub(crate) fn get_function_type(&self, signature: Signature) -> Option<(&[TypeId], &[TypeId])> {
        let Attr::Type(ty) = self[self.get_signature_attr(signature, fields::FUNCTION_TYPE)?] else { return None };
        self[ty].as_function()
    }

    #[inline(never)]
    fn find_undeclared_attr(&self, extra: AttrId, name: &[u8]) -> Option<AttrId> {
        self.lookup(self[extra].entries()?, name)
    }

    /// Sets the attribute `name` of `signature`, declared or not, or removes it if `value` is `None`.
    /// [`intern_signature`](Self::intern_signature) restores the default of a removed attribute.
    pub fn set_signature_attr(&mut self, signature: &mut SignatureBuf, name: impl FieldKey, value: Option<AttrId>) {
        if let Some(slot) = signature.kind.def().attr_slot(name) {
            signature.attrs[slot] = value;
        } else {
            self.set_undeclared_attr(signature, name.name_bytes(), value);
        }
    }

    fn set_undeclared_attr(&mut self, signature: &mut SignatureBuf, name: &[u8], value: Option<AttrId>) {
        let name = self.intern_str(name);
        let others = self.get_extra_attrs(signature.view()).iter().copied().filter(|entry| entry.0 != name);
        signature.extra = self.dictionary(others.chain(value.map(|value| (name, value))).collect());
    }
}
