//! Field handles: the names of operands, results, attributes, regions and successors, as integers.

use std::borrow::Cow;
use std::fmt;

use crate::Text;
use crate::generated::FIELD_NAMES;

/// A field name that is checked at compile time. The constants are in [`fields`](crate::fields).
///
/// ```
/// use pto_schema::{fields, ops};
///
/// assert_eq!(ops::ARITH_MULI.def().operand_group(fields::RHS), Some(1));
/// ```
///
/// A name that the schema lacks does not compile:
///
/// ```compile_fail,E0425
/// use pto_schema::{fields, ops};
///
/// assert_eq!(ops::ARITH_MULI.def().operand_group(fields::RSH), Some(1));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldName(pub(crate) u16);

impl FieldName {
    /// The handle for `name`, if the schema has a field with that name.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let index = FIELD_NAMES.binary_search_by(|candidate| candidate.as_bytes().cmp(name)).ok()?;
        Some(Self(index as u16))
    }

    /// The name as it appears in IR text.
    #[inline]
    pub fn as_str(self) -> &'static str {
        FIELD_NAMES[usize::from(self.0)].as_str()
    }
}

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Selects a field: a [`FieldName`], or a reference to a string or to bytes.
pub trait FieldKey: Copy {
    /// Whether this key selects the field whose definition has the handle `field` and the name `name`.
    fn selects_field(self, field: FieldName, name: Text) -> bool;

    /// The field's name, by which an undeclared attribute is looked up.
    fn name_bytes(&self) -> &[u8];
}

impl FieldKey for FieldName {
    #[inline(always)]
    fn selects_field(self, field: FieldName, _: Text) -> bool {
        self == field
    }

    #[inline]
    fn name_bytes(&self) -> &[u8] {
        self.as_str().as_bytes()
    }
}

impl<T: FieldKey> FieldKey for &T {
    #[inline(always)]
    fn selects_field(self, field: FieldName, name: Text) -> bool {
        T::selects_field(*self, field, name)
    }

    #[inline(always)]
    fn name_bytes(&self) -> &[u8] {
        T::name_bytes(self)
    }
}

/// A generic parameter gets no deref coercion, so each string and byte type needs its own implementation.
macro_rules! implement_field_key {
    ($($name:ty),*) => {$(
        impl FieldKey for &$name {
            #[inline(always)]
            fn selects_field(self, _: FieldName, name: Text) -> bool {
                name.equals_bytes(self.name_bytes())
            }

            #[inline(always)]
            fn name_bytes(&self) -> &[u8] {
                self[..].as_ref()
            }
        }
    )*};
}

implement_field_key!(str, String, Cow<'_, str>, Text, [u8], Vec<u8>, Cow<'_, [u8]>);
