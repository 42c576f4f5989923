//! Indices into a module's arenas. An id is valid only in the module that created it.

use std::num::NonZeroU32;

macro_rules! define_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u32);

        impl $name {
            #[inline]
            pub(crate) fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            /// For side tables: ids count up from 0.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

define_ids! {
    OpId;
    /// An op's result or a block's argument.
    ValueId;
    BlockId;
    TypeId;
    /// Any bytes; MLIR's strings need not be UTF-8.
    StrId;
    SignatureId;
}

/// Stores the index plus one, so that `Option<AttrId>` has the size of `AttrId`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttrId(NonZeroU32);

impl AttrId {
    #[inline]
    pub(crate) fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// For side tables: ids count up from 0.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The types that every module interns first, in this order.
impl TypeId {
    pub const INDEX: Self = Self(0);
    pub const I1: Self = Self(1);
    pub const I8: Self = Self(2);
    pub const I16: Self = Self(3);
    pub const I32: Self = Self(4);
    pub const I64: Self = Self(5);
}

impl TypeId {
    /// The type of a forward reference whose type the reader has not seen yet.
    pub(crate) const UNSET: Self = Self(u32::MAX);
}
