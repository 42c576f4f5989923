//! The interface of the Rust enums in [`cases`](crate::cases), and their type-erased form.

use std::fmt;

use crate::generated::KEYWORD_CASES;
use crate::{Case, EnumKind};

/// The schema table that a case belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CaseSet {
    /// An `[enum]`, stored as an enum attribute or as an integer.
    Enum(EnumKind),
    /// A `[keyword]` set, stored as a string attribute.
    Keyword(KeywordKind),
}

/// Identifies a `[keyword]` set. The id is not stable across builds, and is never serialized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeywordKind(pub(crate) u8);

impl CaseSet {
    /// All accepted names. An alias follows the canonical name that has the same value.
    fn get_cases(self) -> &'static [Case] {
        match self {
            Self::Enum(kind) => kind.def().cases.as_slice(),
            Self::Keyword(kind) => KEYWORD_CASES[usize::from(kind.0)].as_slice(),
        }
    }

    fn find_value(self, name: &[u8]) -> Option<u32> {
        self.get_cases().iter().find(|case| case.name.equals_bytes(name)).map(|case| case.value)
    }
}

/// A case of any enum in [`cases`](crate::cases). Create one with `into()`, or with `erase()` in a constant.
///
/// ```
/// use pto_schema::cases::{LoadDist, Pipe};
/// use pto_schema::{AnyCase, FieldName, fields};
///
/// const ATTRIBUTES: &[(FieldName, AnyCase)] = &[(fields::DIST, LoadDist::BrcB32.erase())];
/// assert_eq!(ATTRIBUTES[0].1.name(), "BRC_B32");
/// assert_eq!(ATTRIBUTES[0].1.downcast(), Some(LoadDist::BrcB32));
/// assert_eq!(ATTRIBUTES[0].1.downcast::<Pipe>(), None);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AnyCase {
    pub(crate) set: CaseSet,
    pub(crate) value: u32,
}

impl AnyCase {
    pub const fn set(self) -> CaseSet {
        self.set
    }

    /// The number of an enum case, or the index of a keyword in its set.
    pub const fn value(self) -> u32 {
        self.value
    }

    /// The canonical name, as it appears in IR text.
    pub fn name(self) -> &'static str {
        let case = self.set.get_cases().iter().find(|case| case.value == self.value);
        case.expect("an `AnyCase` is created from a variant of its set").name.as_str()
    }

    /// The typed case, if it belongs to `T`.
    pub fn downcast<T: CaseEnum>(self) -> Option<T> {
        if self.set == T::SET { T::from_value(self.value) } else { None }
    }
}

impl fmt::Debug for AnyCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Implemented by every enum in [`cases`](crate::cases).
pub trait CaseEnum: Copy + Eq + Into<AnyCase> + 'static {
    const SET: CaseSet;
    /// Every variant, in declaration order.
    const ALL: &'static [Self];

    /// The canonical name, as it appears in IR text.
    fn name(self) -> &'static str {
        self.into().name()
    }

    /// The case with this canonical name or alias.
    fn from_name(name: &[u8]) -> Option<Self> {
        Self::from_value(Self::SET.find_value(name)?)
    }

    /// The case whose discriminant is `value`.
    fn from_value(value: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|&case| case.into().value == value)
    }
}

/// Defines the Rust enum `$name` for the cases of `$set`.
macro_rules! define_case_enum {
    ($doc:literal, $name:ident, $set:expr, $($variant:ident = $value:literal,)*) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant = $value,)* }

        impl $name {
            /// The same as `into()`, but usable in constants.
            #[inline]
            pub const fn erase(self) -> AnyCase {
                AnyCase { set: Self::SET, value: self as u32 }
            }
        }

        impl CaseEnum for $name {
            const SET: CaseSet = $set;
            const ALL: &'static [Self] = &[$(Self::$variant,)*];
        }

        impl From<$name> for AnyCase {
            #[inline]
            fn from(case: $name) -> Self {
                case.erase()
            }
        }
    };
}
pub(crate) use define_case_enum;

/// Lets callers use an enum that the crate root exports without importing [`CaseEnum`].
macro_rules! define_inherent_methods {
    ($name:ident, $kind:expr) => {
        impl $name {
            pub const KIND: EnumKind = $kind;

            pub fn name(self) -> &'static str {
                CaseEnum::name(self)
            }

            #[inline]
            pub fn from_value(value: u32) -> Option<Self> {
                CaseEnum::from_value(value)
            }

            pub fn from_name(name: &[u8]) -> Option<Self> {
                CaseEnum::from_name(name)
            }
        }
    };
}
pub(crate) use define_inherent_methods;
