//! Types and values, and their syntax.

use std::fmt::{self, Display, Formatter};

use crate::integer::wrap_to_width;

/// The byte-wide types that only Bisheng has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LowPrecision {
    E4M3,
    E5M2,
    HiFloat8,
    E1M2x2,
    E2M1x2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int(u16),
    Half,
    BFloat,
    Float,
    Double,
    Low(LowPrecision),
    /// A pointer into this address space.
    Ptr(u8),
    /// One of a module's [`super::Aggregates`]. It has no width here.
    Aggregate {
        number: u16,
        alignment_log2: u8,
    },
    Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    /// Zero unless it is a vector.
    pub lanes: u16,
}

impl Type {
    pub const I1: Self = Self::new_int(1);
    pub const I8: Self = Self::new_int(8);
    pub const I16: Self = Self::new_int(16);
    pub const I32: Self = Self::new_int(32);
    pub const I64: Self = Self::new_int(64);

    pub const fn from_scalar(scalar: Scalar) -> Self {
        Self { scalar, lanes: 0 }
    }

    pub const fn new_int(bits: u16) -> Self {
        Self::from_scalar(Scalar::Int(bits))
    }

    pub const fn new_vector(lanes: u16, scalar: Scalar) -> Self {
        Self { scalar, lanes }
    }

    /// The same shape with another element type.
    pub const fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    /// The width of one lane.
    pub fn get_bit_width(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) => bits.into(),
            Scalar::Low(_) => 8,
            Scalar::Half | Scalar::BFloat => 16,
            Scalar::Float => 32,
            Scalar::Double | Scalar::Ptr(_) | Scalar::Aggregate { .. } | Scalar::Metadata => 64,
        }
    }

    /// A vector of `lanes` elements of this type, if that is a valid type.
    pub fn to_vector(self, lanes: i64) -> Option<Self> {
        let lanes = lanes.try_into().ok().filter(|&lanes| lanes > 0 && self.lanes == 0 && !self.is_aggregate())?;
        Some(Self { lanes, ..self })
    }

    pub fn get_alignment(self) -> u32 {
        if let Scalar::Aggregate { alignment_log2, .. } = self.scalar {
            1 << alignment_log2
        } else {
            self.get_byte_size()
        }
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.scalar, Scalar::Aggregate { .. })
    }

    /// The allocation size. It is not meaningful for an aggregate.
    pub fn get_byte_size(self) -> u32 {
        (self.get_bit_width() * u32::from(self.lanes.max(1))).div_ceil(8).next_power_of_two()
    }

    /// One integer with the bits of all lanes.
    pub fn as_integer(self) -> Self {
        Self::new_int((self.get_bit_width() as u16).saturating_mul(self.lanes.max(1)))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.scalar, Scalar::Ptr(_))
    }

    /// The type's suffix in the names of LLVM's overloaded intrinsics: `f32`, `v2f16`.
    pub fn to_mangled_name(self) -> String {
        let kind = match self.scalar {
            Scalar::BFloat => "bf",
            Scalar::Half | Scalar::Float | Scalar::Double => "f",
            _ => "i",
        };
        match self.lanes {
            0 => format!("{kind}{}", self.get_bit_width()),
            lanes => format!("v{lanes}{kind}{}", self.get_bit_width()),
        }
    }
}

/// Equivalent to `write!`, but several times faster. Most of the output is written through it.
fn write_number(formatter: &mut Formatter, prefix: &str, number: impl itoa::Integer, suffix: &str) -> fmt::Result {
    formatter.write_str(prefix)?;
    formatter.write_str(itoa::Buffer::new().format(number))?;
    if suffix.is_empty() { Ok(()) } else { formatter.write_str(suffix) }
}

impl Display for Scalar {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(match *self {
            Self::Int(1) => "i1",
            Self::Int(32) => "i32",
            Self::Int(64) => "i64",
            Self::Int(bits) => return write_number(formatter, "i", bits, ""),
            Self::Half => "half",
            Self::BFloat => "bfloat",
            Self::Float => "float",
            Self::Double => "double",
            Self::Low(LowPrecision::E4M3) => "float8e4m3",
            Self::Low(LowPrecision::E5M2) => "float8e5m2",
            Self::Low(LowPrecision::HiFloat8) => "hifloat8",
            Self::Low(LowPrecision::E1M2x2) => "float4e1m2x2",
            Self::Low(LowPrecision::E2M1x2) => "float4e2m1x2",
            Self::Ptr(0) => "ptr",
            Self::Ptr(space) => return write_number(formatter, "ptr addrspace(", space, ")"),
            Self::Aggregate { number, .. } => return write_number(formatter, "%t", number, ""),
            Self::Metadata => "metadata",
        })
    }
}

impl Display for Type {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self.lanes {
            0 => self.scalar.fmt(formatter),
            lanes => {
                write_number(formatter, "<", lanes, " x ")?;
                self.scalar.fmt(formatter)?;
                formatter.write_str(">")
            }
        }
    }
}

/// `Display` includes the type, as in an argument list; [`Value::display_untyped`] omits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub ty: Type,
    kind: ValueKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ValueKind {
    Local(u32),
    /// The bits of every lane, sign-extended.
    Constant(i64),
    Undefined,
    /// The address of one of the module's strings.
    GlobalString(u32),
}

impl Value {
    pub(super) fn new_local(ty: Type, number: u32) -> Self {
        Self { ty, kind: ValueKind::Local(number) }
    }

    pub(super) fn new_global_string(number: u32) -> Self {
        Self { ty: Type::from_scalar(Scalar::Ptr(1)), kind: ValueKind::GlobalString(number) }
    }

    /// An integer, an address or a float's bits, in every lane. Low-precision types have no constants, and an aggregate
    /// has only zero.
    pub fn new_constant(ty: Type, bits: i64) -> Self {
        Self { ty, kind: ValueKind::Constant(wrap_to_width(bits, ty.get_bit_width())) }
    }

    pub fn new_i32(value: i64) -> Self {
        Self::new_constant(Type::I32, value)
    }

    pub fn new_i64(value: i64) -> Self {
        Self::new_constant(Type::I64, value)
    }

    pub fn new_undef(ty: Type) -> Self {
        Self { ty, kind: ValueKind::Undefined }
    }

    pub fn as_constant(self) -> Option<i64> {
        match self.kind {
            ValueKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn display_untyped(self) -> impl Display {
        UntypedValue(self)
    }
}

impl Display for Value {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        self.ty.fmt(formatter)?;
        formatter.write_str(" ")?;
        UntypedValue(*self).fmt(formatter)
    }
}

struct UntypedValue(Value);

impl Display for UntypedValue {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let Value { ty, kind } = self.0;
        let bits = match kind {
            ValueKind::Local(number) => return write_number(formatter, "%v", number, ""),
            ValueKind::Undefined => return formatter.write_str("undef"),
            ValueKind::GlobalString(number) => return write_number(formatter, "@", number, ""),
            ValueKind::Constant(bits) => bits,
        };
        if ty.lanes > 0 {
            let lane = Value::new_constant(Type::from_scalar(ty.scalar), bits);
            return write!(formatter, "<{}>", CommaSeparated((0..ty.lanes).map(|_| lane)));
        }
        match ty.scalar {
            Scalar::Int(1) => (bits != 0).fmt(formatter),
            Scalar::Int(_) | Scalar::Low(_) => formatter.write_str(itoa::Buffer::new().format(bits)),
            Scalar::Half => write!(formatter, "0xH{:04X}", bits as u16),
            Scalar::BFloat => write!(formatter, "0xR{:04X}", bits as u16),
            Scalar::Float => write!(formatter, "0x{:016X}", to_double_bits(bits as u32)),
            Scalar::Double => write!(formatter, "0x{bits:016X}"),
            Scalar::Ptr(_) if bits == 0 => formatter.write_str("null"),
            Scalar::Ptr(_) => write!(formatter, "inttoptr (i64 {bits} to {ty})"),
            Scalar::Aggregate { .. } | Scalar::Metadata => formatter.write_str("zeroinitializer"),
        }
    }
}

/// LLVM writes a `float` as the `double` of the same value. A NaN keeps its payload, which a cast might not.
fn to_double_bits(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        nan if nan.is_nan() => u64::from(bits >> 31) << 63 | 0x7FF << 52 | u64::from(bits & 0x7F_FFFF) << 29,
        number => f64::from(number).to_bits(),
    }
}

pub(super) struct CommaSeparated<I>(pub I);

impl<I: Iterator<Item: Display> + Clone> Display for CommaSeparated<I> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        for (index, item) in self.0.clone().enumerate() {
            if index > 0 {
                formatter.write_str(", ")?;
            }
            item.fmt(formatter)?;
        }
        Ok(())
    }
}

/// The indices that follow an instruction's other operands.
pub fn format_trailing_indices(indices: impl IntoIterator<Item: Display>) -> String {
    indices.into_iter().map(|index| format!(", {index}")).collect()
}

/// The return type of a function with these results: `void`, the single result, or a struct.
pub(super) struct ReturnType<'a>(pub &'a [Type]);

impl Display for ReturnType<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self.0 {
            [] => formatter.write_str("void"),
            [single] => single.fmt(formatter),
            members => write!(formatter, "{{ {} }}", CommaSeparated(members.iter())),
        }
    }
}
