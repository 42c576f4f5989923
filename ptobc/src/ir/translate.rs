//! Maps the ids of strings, types, attributes and signatures from one module to another.

use std::borrow::BorrowMut;

use smallvec::SmallVec;

use super::{
    Attr, AttrId, ConvTileBuf, Location, Module, Shaped, Signature, SignatureId, StrId, TileBuf, Type, TypeId,
};

/// The destination module. Each method receives an entry whose nested ids are already translated.
pub(crate) trait TranslationTarget {
    fn translate_string(&mut self, text: &[u8]) -> Option<StrId>;
    fn translate_type(&mut self, ty: Type) -> Option<TypeId>;
    fn translate_attr(&mut self, attr: Attr) -> Option<AttrId>;
    fn translate_signature(&mut self, signature: Signature) -> Option<SignatureId>;
}

/// Lookup only: an entry that the module lacks translates to `None`.
impl TranslationTarget for &Module {
    fn translate_string(&mut self, text: &[u8]) -> Option<StrId> {
        self.tables.strings.find_index(text).map(StrId::from_index)
    }

    fn translate_type(&mut self, ty: Type) -> Option<TypeId> {
        self.tables.types.find_index(&ty).map(TypeId::from_index)
    }

    fn translate_attr(&mut self, attr: Attr) -> Option<AttrId> {
        self.tables.attrs.find_index(&attr).map(AttrId::from_index)
    }

    fn translate_signature(&mut self, signature: Signature) -> Option<SignatureId> {
        self.tables.signatures.find_index(signature).map(SignatureId::from_index)
    }
}

/// Interns an entry that the module lacks.
impl TranslationTarget for &mut Module {
    fn translate_string(&mut self, text: &[u8]) -> Option<StrId> {
        Some(self.intern_str(text))
    }

    fn translate_type(&mut self, ty: Type) -> Option<TypeId> {
        Some(self.intern_type(ty))
    }

    fn translate_attr(&mut self, attr: Attr) -> Option<AttrId> {
        Some(self.intern_attr(attr))
    }

    fn translate_signature(&mut self, signature: Signature) -> Option<SignatureId> {
        Some(self.add_signature(signature))
    }
}

/// Maps each id of `source` to the id of the equal entry in `destination`, with memoization.
pub(crate) struct Translator<'m, Destination, Memo = TranslationMemo> {
    source: &'m Module,
    pub destination: Destination,
    memo: Memo,
}

/// The results of a [`Translator`], by source id. Each table is extended at its first miss.
#[derive(Default)]
pub(crate) struct TranslationMemo {
    strings: Vec<Option<Option<StrId>>>,
    types: Vec<Option<Option<TypeId>>>,
    attrs: Vec<Option<Option<AttrId>>>,
    signatures: Vec<Option<Option<SignatureId>>>,
}

impl TranslationMemo {
    /// Until [`Self::clear`], every call must pass the same two modules, which may have grown.
    #[inline]
    pub fn with_translator<T>(
        &mut self,
        source: &Module,
        destination: &mut Module,
        translate: impl FnOnce(&mut Translator<&mut Module, &mut Self>) -> T,
    ) -> T {
        translate(&mut Translator { source, destination, memo: self })
    }

    pub fn clear(&mut self) {
        self.strings.clear();
        self.types.clear();
        self.attrs.clear();
        self.signatures.clear();
    }
}

/// Defines the memoized translation for one table. `$rewrite` returns the entry with its nested ids translated.
macro_rules! define_translation {
    ($name:ident($id:ident) in $table:ident of $get_count:ident by $rewrite:ident) => {
        #[inline]
        pub fn $name(&mut self, id: $id) -> Option<$id> {
            if let Some(&Some(translated)) = self.memo.borrow_mut().$table.get(id.index()) {
                return translated;
            }
            let translated = self.$rewrite(id).and_then(|entry| self.destination.$name(entry));
            let table = &mut self.memo.borrow_mut().$table;
            if id.index() >= table.len() {
                table.resize(self.source.$get_count(), None);
            }
            *table[id.index()].insert(translated)
        }
    };
}

impl Translator<'_, &mut Module> {
    #[inline]
    pub fn import_signature(&mut self, id: SignatureId) -> SignatureId {
        self.translate_signature(id).expect("a mutable destination interns every missing entry")
    }
}

impl<'m, Destination> Translator<'m, Destination> {
    pub fn new(source: &'m Module, destination: Destination) -> Self {
        Self { source, destination, memo: TranslationMemo::default() }
    }
}

impl<'m, Destination: TranslationTarget, Memo: BorrowMut<TranslationMemo>> Translator<'m, Destination, Memo> {
    define_translation!(translate_string(StrId) in strings of get_string_count by rewrite_string);
    define_translation!(translate_type(TypeId) in types of get_type_count by rewrite_type);
    define_translation!(translate_attr(AttrId) in attrs of get_attr_count by rewrite_attr);

    #[inline]
    pub fn translate_signature(&mut self, id: SignatureId) -> Option<SignatureId> {
        if let Some(&Some(translated)) = self.memo.borrow_mut().signatures.get(id.index()) {
            return translated;
        }
        let translated = self.copy_signature(id);
        let table = &mut self.memo.borrow_mut().signatures;
        table.resize(self.source.get_signature_count(), None);
        *table[id.index()].insert(translated)
    }

    /// [`Self::translate_signature`] without memoization of the signature itself.
    pub fn copy_signature(&mut self, id: SignatureId) -> Option<SignatureId> {
        let signature = self.source.get_signature(id);
        let mut attrs = SmallVec::<[_; 16]>::new();
        let mut types = SmallVec::<[_; 16]>::new();
        for &attr in signature.attrs {
            attrs.push(self.translate_optional_attr(attr)?);
        }
        for &ty in signature.operand_types {
            types.push(self.translate_type(ty)?);
        }
        for &ty in signature.result_types {
            types.push(self.translate_type(ty)?);
        }
        let extra = self.translate_optional_attr(signature.extra)?;
        let (operand_types, result_types) = types.split_at(signature.operand_types.len());
        self.destination.translate_signature(Signature {
            attrs: &attrs,
            extra,
            operand_types,
            result_types,
            ..signature
        })
    }

    fn translate_types(&mut self, types: &[TypeId]) -> Option<Box<[TypeId]>> {
        types.iter().map(|&ty| self.translate_type(ty)).collect()
    }

    fn translate_attrs(&mut self, attrs: &[AttrId]) -> Option<Box<[AttrId]>> {
        attrs.iter().map(|&attr| self.translate_attr(attr)).collect()
    }

    #[inline]
    fn translate_optional_attr(&mut self, attr: Option<AttrId>) -> Option<Option<AttrId>> {
        attr.map_or(Some(None), |attr| self.translate_attr(attr).map(Some))
    }

    fn rewrite_string(&self, id: StrId) -> Option<&'m [u8]> {
        Some(&self.source[id])
    }

    fn rewrite_type(&mut self, id: TypeId) -> Option<Type> {
        let ty = &self.source[id];
        Some(match *ty {
            Type::Integer { .. } | Type::Named(_) | Type::Mask(_) | Type::EventIdArray(_) => ty.clone(),
            Type::Ptr { element, space } => Type::Ptr { element: self.translate_type(element)?, space },
            Type::VReg { lanes, element } => Type::VReg { lanes, element: self.translate_type(element)? },
            Type::TileBuf(tile) => Type::TileBuf(TileBuf { element: self.translate_type(tile.element)?, ..tile }),
            Type::MultiTileBuf { slot, count } => Type::MultiTileBuf { slot: self.translate_type(slot)?, count },
            Type::ConvTileBuf(ref tile) => Type::ConvTileBuf(Box::new(ConvTileBuf {
                element: self.translate_type(tile.element)?,
                buffer_size: self.translate_attr(tile.buffer_size)?,
                layout: self.translate_attr(tile.layout)?,
                ..(**tile).clone()
            })),
            Type::Shaped(ref shaped) => Type::Shaped(Shaped {
                element: self.translate_type(shaped.element)?,
                layout: self.translate_optional_attr(shaped.layout)?,
                space: self.translate_optional_attr(shaped.space)?,
                ..shaped.clone()
            }),
            Type::VmiVReg { lanes, element, layout } => Type::VmiVReg {
                lanes,
                element: self.translate_type(element)?,
                layout: self.translate_optional_attr(layout)?,
            },
            Type::VmiMask { lanes, granularity, layout } => {
                Type::VmiMask { lanes, granularity, layout: self.translate_optional_attr(layout)? }
            }
            Type::Struct(ref members) => Type::Struct(self.translate_types(members)?),
            Type::Tuple(ref members) => Type::Tuple(self.translate_types(members)?),
            Type::Complex(element) => Type::Complex(self.translate_type(element)?),
            Type::Function { ref inputs, ref results } => {
                Type::Function { inputs: self.translate_types(inputs)?, results: self.translate_types(results)? }
            }
            Type::Opaque(text) => Type::Opaque(self.translate_string(text)?),
        })
    }

    fn rewrite_attr(&mut self, id: AttrId) -> Option<Attr> {
        let attr = &self.source[id];
        Some(match *attr {
            Attr::Unit | Attr::Enum { .. } | Attr::VmiLayout(_) | Attr::Strided(_) => attr.clone(),
            Attr::Int { ty, value } => Attr::Int { ty: self.translate_type(ty)?, value },
            Attr::WideInt { ty, ref value } => Attr::WideInt { ty: self.translate_type(ty)?, value: value.clone() },
            Attr::Float { ty, bits } => Attr::Float { ty: self.translate_type(ty)?, bits },
            Attr::String(text) => Attr::String(self.translate_string(text)?),
            Attr::TypedString(text, ty) => Attr::TypedString(self.translate_string(text)?, self.translate_type(ty)?),
            Attr::Type(ty) => Attr::Type(self.translate_type(ty)?),
            Attr::Symbol(ref path) => {
                Attr::Symbol(path.iter().map(|&name| self.translate_string(name)).collect::<Option<_>>()?)
            }
            Attr::Array(ref values) => Attr::Array(self.translate_attrs(values)?),
            Attr::Dictionary(ref entries) => Attr::Dictionary(
                entries
                    .iter()
                    .map(|&(name, value)| self.translate_string(name).zip(self.translate_attr(value)))
                    .collect::<Option<_>>()?,
            ),
            Attr::DenseArray { element, ref values } => {
                Attr::DenseArray { element: self.translate_type(element)?, values: self.translate_attrs(values)? }
            }
            Attr::Dense { ty, ref values } => {
                Attr::Dense { ty: self.translate_type(ty)?, values: self.translate_attrs(values)? }
            }
            Attr::Record { kind, ref fields } => Attr::Record {
                kind,
                fields: fields.iter().map(|&field| self.translate_optional_attr(field)).collect::<Option<_>>()?,
            },
            Attr::Location(ref location) => Attr::Location(self.rewrite_location(location)?),
            Attr::Opaque(text, None) => Attr::Opaque(self.translate_string(text)?, None),
            Attr::Opaque(text, Some(ty)) => Attr::Opaque(self.translate_string(text)?, Some(self.translate_type(ty)?)),
        })
    }

    fn rewrite_location(&mut self, location: &Location) -> Option<Location> {
        Some(match *location {
            Location::Unknown => Location::Unknown,
            Location::File { path, line, column } => {
                Location::File { path: self.translate_string(path)?, line, column }
            }
            Location::Name { name, inner } => {
                Location::Name { name: self.translate_string(name)?, inner: self.translate_optional_attr(inner)? }
            }
            Location::CallSite { callee, caller } => {
                Location::CallSite { callee: self.translate_attr(callee)?, caller: self.translate_attr(caller)? }
            }
            Location::Fused(ref fused) => {
                Location::new_fused(self.translate_optional_attr(fused.metadata)?, self.translate_attrs(&fused.parts)?)
            }
        })
    }
}
