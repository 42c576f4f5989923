//! Attributes: a tag and the components, or an index in the attribute table.

use pto_schema::cases::KernelKind;
use pto_schema::{AttrKind, EnumKind, EnumSpelling, FieldName, Item, RecordKind, VmiLayoutKind, enums, fields};

use super::numbers::ScalarEncoding;
use super::{ENCODED_ARCHES, Reader, Writer, tables};
use crate::Error;
use crate::bytecode::cursor::{format_excerpt, make_corruption_error_at};
use crate::bytecode::sink::Sink;
use crate::ir::{Arch, Attr, AttrId, Entry, Fused, Location, Module, Strided, TypeId, VmiLayout};
use crate::text::parse::parse_attr;

pub mod tag {
    pub const ABSENT: usize = 0;
    pub const UNIT: usize = 1;
    pub const NUMBER: usize = 2;
    pub const STRING: usize = 3;
    pub const TYPED_STRING: usize = 4;
    pub const TYPE: usize = 5;
    pub const SYMBOL: usize = 6;
    pub const ARRAY: usize = 7;
    pub const DICTIONARY: usize = 8;
    pub const ONE_ENTRY: usize = 9;
    pub const DENSE_ARRAY: usize = 10;
    pub const DENSE: usize = 11;
    pub const ENUM: usize = 12;
    pub const RECORD: usize = 13;
    pub const VMI_LAYOUT: usize = 14;
    pub const STRIDED: usize = 15;
    pub const TEXT: usize = 16;
    pub const TYPED_TEXT: usize = 17;
    pub const UNKNOWN_LOCATION: usize = 18;
    pub const FILE_LOCATION: usize = 19;
    pub const NAME_LOCATION: usize = 20;
    pub const CALL_SITE: usize = 21;
    pub const FUSED_LOCATION: usize = 22;
    /// A code from `LIMIT` on is `LIMIT` plus a table index.
    pub const LIMIT: usize = 32;
}

#[derive(Clone, Copy)]
enum CommonValue {
    Unit,
    Arch(Arch),
    KernelKind(KernelKind),
}

/// Dictionary entries that are encoded in one byte. Part of the format, so it never changes.
const COMMON_ENTRIES: [(FieldName, CommonValue); 10] = [
    (fields::PTO_TARGET_ARCH, CommonValue::Arch(ENCODED_ARCHES[0])),
    (fields::PTO_TARGET_ARCH, CommonValue::Arch(ENCODED_ARCHES[1])),
    (fields::PTO_TARGET_ARCH, CommonValue::Arch(ENCODED_ARCHES[2])),
    (fields::PTO_TARGET_ARCH, CommonValue::Arch(ENCODED_ARCHES[3])),
    (fields::PTO_KERNEL_KIND, CommonValue::KernelKind(KernelKind::Cube)),
    (fields::PTO_KERNEL_KIND, CommonValue::KernelKind(KernelKind::Vector)),
    (fields::PTO_KERNEL, CommonValue::Unit),
    (fields::PTO_ENTRY, CommonValue::Unit),
    (fields::PTO_AICORE, CommonValue::Unit),
    (fields::PTO_SIMT_ENTRY, CommonValue::Unit),
];

/// The code of any other entry, whose name and value follow. The codes of `COMMON_ENTRIES` start after it.
const INLINE_ENTRY: usize = 0;

impl CommonValue {
    fn matches_attr(self, module: &Module, attr: AttrId) -> bool {
        match (self, &module[attr]) {
            (Self::Unit, Attr::Unit) => true,
            (Self::Arch(arch), Attr::String(text)) => arch.name().as_bytes() == &module[*text],
            (Self::KernelKind(common), &Attr::Enum { kind: enums::KERNEL_KIND, value }) => common as u32 == value,
            _ => false,
        }
    }

    fn intern_attr(self, module: &mut Module) -> AttrId {
        let attr = match self {
            Self::Unit => Attr::Unit,
            Self::Arch(arch) => Attr::String(module.intern_str(arch.name())),
            Self::KernelKind(case) => return module.intern_case(case),
        };
        module.intern_attr(attr)
    }
}

pub fn get_attr_tag(attr: &Attr) -> usize {
    match attr {
        Attr::Unit => tag::UNIT,
        Attr::Int { .. } | Attr::WideInt { .. } | Attr::Float { .. } => tag::NUMBER,
        Attr::String(_) => tag::STRING,
        Attr::TypedString(..) => tag::TYPED_STRING,
        Attr::Type(_) => tag::TYPE,
        Attr::Symbol(_) => tag::SYMBOL,
        Attr::Array(_) => tag::ARRAY,
        Attr::Dictionary(entries) if entries.len() == 1 => tag::ONE_ENTRY,
        Attr::Dictionary(_) => tag::DICTIONARY,
        Attr::DenseArray { .. } => tag::DENSE_ARRAY,
        Attr::Dense { .. } => tag::DENSE,
        Attr::Enum { .. } => tag::ENUM,
        Attr::Record { .. } => tag::RECORD,
        Attr::VmiLayout(_) => tag::VMI_LAYOUT,
        Attr::Strided(_) => tag::STRIDED,
        Attr::Opaque(_, None) => tag::TEXT,
        Attr::Opaque(_, Some(_)) => tag::TYPED_TEXT,
        Attr::Location(Location::Unknown) => tag::UNKNOWN_LOCATION,
        Attr::Location(Location::File { .. }) => tag::FILE_LOCATION,
        Attr::Location(Location::Name { .. }) => tag::NAME_LOCATION,
        Attr::Location(Location::CallSite { .. }) => tag::CALL_SITE,
        Attr::Location(Location::Fused(_)) => tag::FUSED_LOCATION,
    }
}

#[cold]
fn describe_attr_kind(kind: AttrKind) -> String {
    match kind {
        AttrKind::Number(_) => "a number".into(),
        AttrKind::Unit => "a unit attribute".into(),
        AttrKind::String => "a string".into(),
        AttrKind::Symbol => "a symbol".into(),
        AttrKind::Type => "a type".into(),
        AttrKind::Integer => "an integer".into(),
        AttrKind::Float => "a float".into(),
        AttrKind::Typed => "a typed attribute".into(),
        AttrKind::Dense => "a dense attribute".into(),
        AttrKind::Array => "an array".into(),
        AttrKind::Dictionary => "a dictionary".into(),
        AttrKind::IntArray(width) => format!("an `array<i{width}>`"),
        AttrKind::Enum(kind) => format!("a case of `{}`", kind.name()),
        AttrKind::Record(kind) => format!("the record `{}`", kind.name()),
        AttrKind::Any => "any attribute".into(),
    }
}

impl Writer<'_> {
    pub fn write_optional_attr(&mut self, attr: Option<AttrId>) {
        match attr {
            Some(attr) => self.write_attr(attr),
            None => self.out.write_count(tag::ABSENT),
        }
    }

    pub fn write_attr(&mut self, id: AttrId) {
        match self.tables.attrs.lookup_index(id.index()) {
            Some(index) => self.out.write_count(tag::LIMIT + index),
            None => {
                self.write_inline_attr(id);
                self.tables.attrs.define_entry(id.index());
            }
        }
    }

    /// Writes `attr`, omitting what its declared `kind` implies.
    pub fn write_declared_attr(&mut self, attr: AttrId, kind: AttrKind) {
        match (kind, &self.module[attr]) {
            (AttrKind::Unit, _) => {}
            (AttrKind::Number(_), _) => self.write_typed_value(attr),
            (AttrKind::Enum(kind), value) => self.write_enum_case(kind, value.as_int().unwrap_or(0) as u32),
            (AttrKind::String, &Attr::String(text)) => self.write_string(text),
            (AttrKind::Type, &Attr::Type(ty)) => self.write_type(ty),
            _ => self.write_attr(attr),
        }
    }

    pub fn write_enum_case(&mut self, kind: EnumKind, value: u32) {
        self.needs.add_case(kind, value, self.schema.history);
        self.out.write_unsigned(value.into());
    }

    fn write_inline_attr(&mut self, id: AttrId) {
        let attr = &self.module[id];
        let tag = get_attr_tag(attr);
        self.require_schema_item(Item::AttributeTag(tag));
        self.out.write_count(tag);
        if let Some(ty) = attr.ty() {
            self.write_type(ty);
        }
        match *attr {
            Attr::Unit | Attr::Location(Location::Unknown) => {}
            Attr::Int { .. } | Attr::WideInt { .. } | Attr::Float { .. } => self.write_typed_value(id),
            Attr::String(text) | Attr::TypedString(text, _) => self.write_string(text),
            Attr::Opaque(text, _) => self.out.write_counted_bytes(&self.module[text]),
            Attr::Type(ty) => self.write_type(ty),
            Attr::Symbol(ref path) => self.write_list(path, Self::write_string),
            Attr::Array(ref elements) => self.write_list(elements, Self::write_attr),
            Attr::Dictionary(ref entries) if entries.len() == 1 => self.write_dictionary_entry(entries[0]),
            Attr::Dictionary(ref entries) => self.write_list(entries, Self::write_dictionary_entry),
            Attr::DenseArray { element, ref values } => {
                self.write_type(element);
                self.write_list(values, Self::write_typed_value);
            }
            Attr::Dense { ref values, .. } => self.write_list(values, Self::write_typed_value),
            Attr::Enum { kind, value } => {
                self.out.write_unsigned(kind.id().into());
                self.write_enum_case(kind, value);
            }
            Attr::Record { kind, ref fields } => self.write_record(kind, fields),
            Attr::VmiLayout(ref layout) => {
                let VmiLayout { kind, factor, slots, lane_stride } = **layout;
                self.write_enum_case(VmiLayoutKind::KIND, kind as u32);
                self.write_numbers(&[factor, slots, lane_stride]);
            }
            Attr::Strided(ref strided) => {
                let Strided { ref strides, offset } = **strided;
                self.write_list(strides, Self::write_number);
                self.write_number(offset);
            }
            Attr::Location(Location::File { path, line, column }) => {
                self.write_string(path);
                self.out.write_unsigned(line.into());
                self.out.write_unsigned(column.into());
            }
            Attr::Location(Location::Name { name, inner }) => {
                self.write_string(name);
                self.write_optional_attr(inner);
            }
            Attr::Location(Location::CallSite { callee, caller }) => {
                self.write_attr(callee);
                self.write_attr(caller);
            }
            Attr::Location(Location::Fused(ref fused)) => {
                let Fused { metadata, ref parts } = **fused;
                self.write_optional_attr(metadata);
                self.write_list(parts, Self::write_attr);
            }
        }
    }

    fn write_dictionary_entry(&mut self, (name, value): Entry) {
        let module = self.module;
        let matches_entry = |&(common_name, common_value): &(FieldName, CommonValue)| {
            common_name.as_str().as_bytes() == &module[name] && common_value.matches_attr(module, value)
        };
        match COMMON_ENTRIES.iter().position(matches_entry) {
            Some(index) => self.out.write_count(INLINE_ENTRY + 1 + index),
            None => {
                self.out.write_count(INLINE_ENTRY);
                self.write_string(name);
                self.write_attr(value);
            }
        }
    }

    fn write_record(&mut self, kind: RecordKind, fields: &[Option<AttrId>]) {
        self.require_schema_item(Item::Record(kind));
        self.out.write_unsigned(kind.id().into());
        for (index, (&field, def)) in fields.iter().zip(kind.def().fields).enumerate() {
            let item = Item::RecordField(kind, index);
            if field.is_some() {
                self.require_schema_item(item);
            }
            if self.schema.has(item) && def.optional {
                self.out.push(field.is_some().into());
            }
            if let Some(field) = field {
                self.write_declared_attr(field, def.kind);
            }
        }
    }
}

impl Reader<'_> {
    pub fn read_attr(&mut self) -> Result<AttrId, Error> {
        let offset = self.cursor.get_offset();
        self.read_optional_attr()?
            .ok_or_else(|| make_corruption_error_at(offset, "expected an attribute, found the absent code 0"))
    }

    pub fn read_optional_attr(&mut self) -> Result<Option<AttrId>, Error> {
        let offset = self.cursor.get_offset();
        match self.cursor.read_index(usize::MAX, "an attribute")? {
            tag::ABSENT => Ok(None),
            code @ tag::LIMIT.. => {
                tables::get_table_entry(&self.tables.attrs, code - tag::LIMIT, offset, "attribute").map(Some)
            }
            tag => {
                let attr = self.read_nested(offset, |reader| reader.read_inline_attr(tag, offset))?;
                self.tables.attrs.push(attr);
                Ok(Some(attr))
            }
        }
    }

    pub fn read_declared_attr(&mut self, kind: AttrKind) -> Result<AttrId, Error> {
        let offset = self.cursor.get_offset();
        let attr = match kind {
            AttrKind::Unit => Attr::Unit,
            AttrKind::String => Attr::String(self.read_string()?),
            AttrKind::Type => Attr::Type(self.read_type()?),
            AttrKind::Number(ty) => {
                let ty = self.module.intern_type(ty.into());
                return self.read_typed_value(ty);
            }
            AttrKind::Enum(kind) => return self.read_enum_case(kind).map(|value| self.module.enum_case(kind, value)),
            _ => {
                let attr = self.read_attr()?;
                if !self.module.is_of_kind(attr, kind) {
                    let expected = describe_attr_kind(kind);
                    let actual = format_excerpt(self.module.show(attr));
                    return Err(make_corruption_error_at(
                        offset,
                        format!("attribute kind mismatch: schema declares {expected}, file has {actual}"),
                    ));
                }
                return Ok(attr);
            }
        };
        self.module.checked_attr(attr).map_err(|error| error.or_at(offset))
    }

    fn read_inline_attr(&mut self, tag: usize, offset: usize) -> Result<AttrId, Error> {
        self.record_use(Item::AttributeTag(tag));
        let attr = match tag {
            tag::UNIT => Attr::Unit,
            tag::NUMBER => {
                let ty = self.read_type()?;
                let Some(encoding) = ScalarEncoding::from_type(&self.module[ty]) else {
                    let actual = format_excerpt(self.module.show(ty));
                    return Err(make_corruption_error_at(
                        offset,
                        format!("expected an integer or float type, found {actual}"),
                    ));
                };
                self.read_scalar(ty, encoding)?
            }
            tag::STRING => Attr::String(self.read_string()?),
            tag::TYPED_STRING => {
                let ty = self.read_type()?;
                Attr::TypedString(self.read_string()?, ty)
            }
            tag::TYPE => Attr::Type(self.read_type()?),
            tag::SYMBOL => Attr::Symbol(self.read_list(Self::read_string)?),
            tag::ARRAY => Attr::Array(self.read_list(Self::read_attr)?),
            tag::DICTIONARY => Attr::Dictionary(self.read_list(Self::read_dictionary_entry)?),
            tag::ONE_ENTRY => Attr::Dictionary([self.read_dictionary_entry()?].into()),
            tag::DENSE_ARRAY => {
                let element = self.read_type()?;
                Attr::DenseArray { element, values: self.read_list(|reader| reader.read_typed_value(element))? }
            }
            tag::DENSE => {
                let ty = self.read_type()?;
                let element = self.module[ty].element().unwrap_or(ty);
                Attr::Dense { ty, values: self.read_list(|reader| reader.read_typed_value(element))? }
            }
            tag::ENUM => {
                let has_attr_syntax = |kind: &EnumKind| !matches!(kind.def().spelling, EnumSpelling::Word);
                let kind = self.read_schema_id(
                    |id| EnumKind::from_id(id).filter(has_attr_syntax),
                    "an enum with attribute syntax",
                )?;
                Attr::Enum { kind, value: self.read_enum_case(kind)? }
            }
            tag::RECORD => self.read_record()?,
            tag::VMI_LAYOUT => Attr::VmiLayout(Box::new(VmiLayout {
                kind: self.read_enum_case_as(VmiLayoutKind::KIND, VmiLayoutKind::from_value)?,
                factor: self.read_number()?,
                slots: self.read_number()?,
                lane_stride: self.read_number()?,
            })),
            tag::STRIDED => Attr::Strided(Box::new(Strided {
                strides: self.read_list(Self::read_number)?,
                offset: self.read_number()?,
            })),
            tag::TEXT => return self.read_and_parse_text(parse_attr),
            tag::TYPED_TEXT => {
                let ty = self.read_type()?;
                self.read_typed_opaque_attr(ty)?
            }
            tag::UNKNOWN_LOCATION => Attr::Location(Location::Unknown),
            tag::FILE_LOCATION => Attr::Location(Location::File {
                path: self.read_string()?,
                line: self.cursor.read_unsigned_32("a line")?,
                column: self.cursor.read_unsigned_32("a column")?,
            }),
            tag::NAME_LOCATION => {
                Attr::Location(Location::Name { name: self.read_string()?, inner: self.read_optional_attr()? })
            }
            tag::CALL_SITE => {
                Attr::Location(Location::CallSite { callee: self.read_attr()?, caller: self.read_attr()? })
            }
            tag::FUSED_LOCATION => {
                Attr::Location(Location::new_fused(self.read_optional_attr()?, self.read_list(Self::read_attr)?))
            }
            _ => {
                return Err(make_corruption_error_at(
                    offset,
                    format!("expected an attribute tag of at most {}, found {tag}", tag::FUSED_LOCATION),
                ));
            }
        };
        self.module.checked_attr(attr)
    }

    fn read_typed_opaque_attr(&mut self, ty: TypeId) -> Result<Attr, Error> {
        let offset = self.cursor.get_offset();
        let untyped = self.read_and_parse_text(parse_attr)?;
        match self.module[untyped] {
            Attr::Opaque(text, None) => Ok(Attr::Opaque(text, Some(ty))),
            _ => Err(make_corruption_error_at(
                offset,
                format!(
                    "expected an untyped attribute of another dialect, found {}",
                    format_excerpt(self.module.show(untyped))
                ),
            )),
        }
    }

    fn read_dictionary_entry(&mut self) -> Result<Entry, Error> {
        match self.cursor.read_index(COMMON_ENTRIES.len() + 1, "a dictionary entry code")? {
            INLINE_ENTRY => Ok((self.read_string()?, self.read_attr()?)),
            code => {
                let (name, value) = COMMON_ENTRIES[code - INLINE_ENTRY - 1];
                Ok((self.module.intern_str(name.as_str()), value.intern_attr(&mut self.module)))
            }
        }
    }

    fn read_record(&mut self) -> Result<Attr, Error> {
        let kind = self.read_schema_id(RecordKind::from_id, "a record")?;
        self.record_use(Item::Record(kind));
        let values = kind.def().fields.into_iter().enumerate().map(|(index, def)| {
            let is_present = self.schema.has(Item::RecordField(kind, index))
                && (!def.optional || self.cursor.read_index(2, "a field presence flag")? == 1);
            if !is_present {
                return Ok(None);
            }
            self.record_use(Item::RecordField(kind, index));
            self.read_declared_attr(def.kind).map(Some)
        });
        Ok(Attr::Record { kind, fields: values.collect::<Result<_, Error>>()? })
    }
}
