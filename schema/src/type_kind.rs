//! The kinds of type that rules distinguish. The build script shares this file.

macro_rules! type_kinds {
    ($($kind:ident $name:literal $noun:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum TypeKind { $($kind,)* }

        impl TypeKind {
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$kind),)* _ => None }
            }

            /// The string that `kind(t)` returns in rules.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            /// The noun phrase for diagnostics.
            pub fn noun(self) -> &'static str {
                match self { $(Self::$kind => $noun,)* }
            }
        }
    };
}

type_kinds! {
    Integer "integer" "an integer",
    Index "index" "index",
    Float "float" "a float",
    LowPrecision "low_precision" "a PTO low-precision type",
    Handle "handle" "a handle",
    None "none" "none",
    Ptr "ptr" "a !pto.ptr",
    VReg "vreg" "a !pto.vreg",
    Mask "mask" "a !pto.mask",
    TileBuf "tile_buf" "a !pto.tile_buf",
    MultiTileBuf "multi_tile_buf" "a !pto.multi_tile_buf",
    ConvTileBuf "conv_tile_buf" "a !pto.conv_tile_buf",
    Tile "tile" "a !pto.tile",
    TensorView "tensor_view" "a !pto.tensor_view",
    PartitionTensorView "partition_tensor_view" "a !pto.partition_tensor_view",
    LocalArray "local_array" "a !pto.local_array",
    Struct "struct" "a !pto.struct",
    EventIdArray "eventid_array" "a !pto.eventid_array",
    VmiVReg "vmi_vreg" "a !pto.vmi.vreg",
    VmiMask "vmi_mask" "a !pto.vmi.mask",
    Vector "vector" "a vector",
    Tensor "tensor" "a tensor",
    MemRef "memref" "a memref",
    Tuple "tuple" "a tuple",
    Complex "complex" "a complex type",
    Function "function" "a function type",
    Opaque "opaque" "a type of another dialect",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

impl Signedness {
    pub const ALL: [Self; 3] = [Self::Signless, Self::Signed, Self::Unsigned];

    /// The string that `sign(t)` returns in rules.
    pub fn name(self) -> &'static str {
        match self {
            Self::Signless => "signless",
            Self::Signed => "signed",
            Self::Unsigned => "unsigned",
        }
    }

    /// The prefix before the width in the type's name.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Signless => "i",
            Self::Signed => "si",
            Self::Unsigned => "ui",
        }
    }

    /// Splits a name such as `ui8`.
    pub fn of_integer_type(name: &str) -> Option<(Self, u32)> {
        Self::ALL.into_iter().find_map(|sign| {
            let digits = name.strip_prefix(sign.prefix())?;
            Some((sign, digits.parse().ok().filter(|_| !digits.starts_with('+'))?))
        })
    }
}
