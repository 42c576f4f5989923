//! Attribute declarations, enums and records.

use crate::pool::define_id;
use crate::{FieldName, List, Text, TypeLiteral};

/// An attribute of an op, or a field of a record.
#[derive(Clone, Copy)]
pub struct AttrDef {
    pub name: Text,
    pub field: FieldName,
    pub kind: AttrKind,
    /// The kind as written in the definition.
    pub kind_name: Text,
    pub optional: bool,
    pub default: Option<Literal>,
    /// What absence meant in release 0.60, where that differs.
    pub old_default: Option<Literal>,
    /// A value of release 0.60 that is now written as absence.
    pub old_dropped: Option<Literal>,
}

#[derive(Clone, Copy)]
pub enum AttrKind {
    /// A number of this type; `bool` is `i1`.
    Number(TypeLiteral),
    Unit,
    String,
    Symbol,
    Type,
    Integer,
    Float,
    Typed,
    Dense,
    Array,
    Dictionary,
    /// A dense array of signless integers of this width.
    IntArray(u32),
    Enum(EnumKind),
    Record(RecordKind),
    Any,
}

/// An attribute's value in a definition. Its declaration specifies the type; an enum's case is its number.
#[derive(Clone, Copy)]
pub enum Literal {
    Unit,
    Int(i64),
    Float(f64),
    String(Text),
}

define_id! {
    /// Identifies an enum; the constants are in [`enums`](crate::enums).
    EnumKind(u8) -> EnumDef, ENUM_DEFINITIONS, ENUM_INDEX
}

impl EnumKind {
    pub fn case_names(self) -> Vec<&'static str> {
        self.def().cases.iter().map(|case| case.name.as_str()).collect()
    }
}

pub struct EnumDef {
    pub kind: EnumKind,
    pub name: Text,
    pub spelling: EnumSpelling,
    pub cases: List<Case>,
    /// Names from release 0.60, with their current numbers.
    pub old_cases: List<Case>,
    /// If a value is any union of cases: what is printed between them.
    pub flag_separator: Option<Text>,
}

#[derive(Clone, Copy)]
pub enum EnumSpelling {
    /// `#dialect.mnemonic<case>`
    Dotted { dialect: Text, mnemonic: Text },
    /// `#dialect<mnemonic case>`
    Spaced { dialect: Text, mnemonic: Text },
    /// A plain signless integer attribute of this width.
    Integer(u32),
    /// It occurs only as an identifier inside types and records.
    Word,
}

#[derive(Clone, Copy)]
pub struct Case {
    pub name: Text,
    pub value: u32,
}

impl EnumDef {
    pub fn value_of(&self, name: &[u8]) -> Option<u32> {
        self.cases.iter().find(|case| case.name.as_bytes() == name).map(|case| case.value)
    }

    pub fn name_of(&self, value: u32) -> Option<&'static str> {
        self.cases.iter().find(|case| case.value == value).map(|case| case.name.as_str())
    }

    pub fn holds(&self, value: u32) -> bool {
        match self.flag_separator {
            Some(_) => value & !self.cases.iter().fold(0, |all, case| all | case.value) == 0,
            None => self.name_of(value).is_some(),
        }
    }
}

define_id! {
    /// Identifies an attribute made of `key = value` fields; the constants are in [`records`](crate::records).
    RecordKind(u8) -> RecordDef, RECORD_DEFINITIONS, RECORD_INDEX
}

pub struct RecordDef {
    pub kind: RecordKind,
    pub name: Text,
    /// With its dialect, without the `#`.
    pub spelling: Text,
    pub fields: List<AttrDef>,
    /// Fields are printed as `key=whole attribute` and not `key = identifier`.
    pub full: bool,
}
