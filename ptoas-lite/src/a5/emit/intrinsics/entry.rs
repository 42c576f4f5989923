//! The structure of an intrinsic table entry. `docs/architecture.md` shows how to add one.

use ptobc::ir::Op;
use ptobc::schema::{FieldName, OpKind, Space};
use ptobc::target::control_words::Layout;

use super::encodings::HardwareEncoding;
use crate::a5::emit::{Emitter, Result};
use crate::llvm::{Type, Value};

/// Maps an op, or one form of it, to one call. An op uses its first entry whose `condition` is true.
pub struct IntrinsicEntry {
    pub op: OpKind,
    /// The name template, without the prefix `llvm.hivm.` unless it starts with `llvm.`. See `names.rs` for placeholders.
    pub name: &'static str,
    pub arguments: &'static [Arg],
    pub condition: Condition,
    /// Whether low-precision registers are passed and returned as byte vectors.
    pub as_bytes: bool,
    pub return_kind: ReturnKind,
    /// The substitutions for `{variant}` in `name`.
    pub variants: &'static Variants,
}

/// A list of operands, and a name component for each supported list of their types. A type is a `cube` mnemonic or `*`.
pub struct Variants(pub &'static [FieldName], pub &'static [(&'static str, &'static str)]);

/// An argument of the call. A `FieldName` selects an operand, or an integer or enum attribute.
pub enum Arg {
    /// All operands, in order.
    Operands,
    Operand(FieldName),
    /// An operand that must point into this memory space.
    Pointer(FieldName, Space),
    /// A field's bits, zero-extended or truncated to this type. An absent field adds no argument.
    Bits(FieldName, Type),
    Constant(Type, i64),
    /// The `i32` encoding of an enum or keyword attribute; see [`make_case_arg`].
    Case {
        field: FieldName,
        encode: fn(Op, FieldName) -> Option<i64>,
        default: Option<i64>,
    },
    /// An `i64` control word with this layout.
    Fields(Layout),
    /// An `i32` control word.
    Fields32(Layout),
    /// Two arguments for a load or store: its pointer, and its offset in bytes as an `i32`.
    Address,
    /// Like `Address`, but the offset is in the op's own unit.
    UnscaledAddress,
    /// An `i32` that is 1 if the op returns an updated pointer.
    PostUpdateFlag,
    Computed(fn(&mut Emitter, Op) -> Result<Value>),
}

/// The encoding of the attribute `field` as a case of `T`. If the attribute is absent: `default`, or no argument.
pub const fn make_case_arg<T: HardwareEncoding>(field: FieldName, default: Option<i64>) -> Arg {
    Arg::Case { field, encode: |op, field| op.get_case(field).map(T::encode_case), default }
}

impl Arg {
    /// The bit fields of a control word; none for any other argument.
    pub fn get_fields(&self) -> Layout {
        match *self {
            Self::Fields(layout) | Self::Fields32(layout) => layout,
            _ => &[],
        }
    }
}

pub enum Condition {
    Always,
    /// The op has this operand, result or attribute.
    HasField(FieldName),
    Predicate(fn(&Emitter, Op) -> bool),
}

pub enum ReturnKind {
    /// The op's results.
    Results,
    /// The bits of the op's one result, in this integer type.
    Widened(Type),
    /// The op's results, followed by an unused pointer of this operand's type.
    ExtraPointer(FieldName),
}

pub const fn map_op(op: OpKind, name: &'static str) -> IntrinsicEntry {
    IntrinsicEntry {
        op,
        name,
        arguments: &[Arg::Operands],
        condition: Condition::Always,
        as_bytes: false,
        return_kind: ReturnKind::Results,
        variants: &Variants(&[], &[]),
    }
}

impl IntrinsicEntry {
    pub const fn with_args(self, arguments: &'static [Arg]) -> Self {
        Self { arguments, ..self }
    }

    pub const fn with_required_field(self, field: FieldName) -> Self {
        Self { condition: Condition::HasField(field), ..self }
    }

    pub const fn with_condition(self, condition: fn(&Emitter, Op) -> bool) -> Self {
        Self { condition: Condition::Predicate(condition), ..self }
    }

    pub const fn with_variants(self, variants: &'static Variants) -> Self {
        Self { variants, ..self }
    }

    pub const fn with_byte_registers(self) -> Self {
        Self { as_bytes: true, ..self }
    }

    pub const fn with_return(self, return_kind: ReturnKind) -> Self {
        Self { return_kind, ..self }
    }
}
