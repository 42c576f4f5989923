//! Compiled rules.

use crate::{Function, List, NamedType, Signedness, Text, TypeKind};

#[derive(Clone, Copy)]
pub enum Expr {
    Int(Number),
    Bool(bool),
    Word(Text),
    Type(TypeLiteral),
    /// The class of all types of one kind.
    Kind(TypeKind),
    /// A class of types: its description, and one condition on [`Expr::It`].
    Class(Text, List<Expr>),
    It,
    Field(Field),
    Call(Function, List<Expr>),
    /// One condition, and the description that replaces it in diagnostics.
    Worded(Text, List<Expr>),
    /// Whether an enclosing op has the mark with this index in [`marks`].
    Inside(u8),
}

/// Aligned as an `i64`, it would make each of some 14,000 expressions a third larger.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Number(pub i64);

#[derive(Clone, Copy)]
pub enum TypeLiteral {
    Integer(Signedness, u32),
    Named(NamedType),
}

/// An index into one of an op's lists of fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Operand(u8),
    Result(u8),
    Attr(u8),
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// As written in the definition.
    pub source: Text,
    pub condition: Expr,
    /// It comes from a field's declaration. The other rules may assume that all such rules hold.
    pub declared: bool,
    pub context: Context,
}

/// What a rule reads besides the op's own attributes and types.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    /// At most the target.
    Target,
    EnclosingOps,
    /// The ops that define the operands, and perhaps the enclosing ops.
    Definitions,
}

/// Everything that some rule passes to `inside`; at most 64.
pub fn marks() -> &'static [Text] {
    crate::generated::MARKS.as_slice()
}
