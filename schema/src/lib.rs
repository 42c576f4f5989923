//! The PTO dialect as static tables, compiled from `data/` by the build script.
//! `docs/schema.md` describes the data files.

mod attribute;
mod case;
mod expression;
mod field;
mod function;
mod lock;
mod named_type;
mod op;
mod pool;
mod revision;
mod space;
mod syntax;
mod traits;
mod type_kind;
pub mod v0;

pub use attribute::{AttrDef, AttrKind, Case, EnumDef, EnumKind, EnumSpelling, Literal, RecordDef, RecordKind};
pub use case::{AnyCase, CaseEnum, CaseSet, KeywordKind};
pub use expression::{Context, Expr, Field, Number, Rule, TypeLiteral, marks};
pub use field::{FieldKey, FieldName};
pub use function::Function;
pub use generated::cases::{BlockLayout, BoxLayout, Granularity, MemBar, Pipe, Space, VmiLayoutKind};
pub use generated::{
    HISTORY, INTERPRETED_CONDITIONS, UNDECLARED_ATTRIBUTES, cases, enums, fields, ops, records, types,
};
pub use named_type::{FloatFormat, NamedType, NamedTypeDef, Specials};
pub use op::{Arity, Group, InPlace, OldSpelling, OpDef, OpKind, Slot, Target};
pub use pool::{List, Text};
pub use revision::{ChangedDefault, History, Item, Revision};
pub use syntax::{Anchor, Branch, Spelling, Step, Style};
pub use traits::Trait;
pub use type_kind::{Signedness, TypeKind};

mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}
