//! Lists and strings as ranges of shared pools. The tables thus contain no pointers, so the loader has nothing
//! to relocate and a process touches only the pages that it reads.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use crate::generated::TEXT;

pub trait Pooled: Sized + 'static {
    fn pool() -> &'static [Self];
}

/// A start and a length in four bytes. The tables are mostly these, and each program contains them all.
#[derive(Clone, Copy)]
struct Span(u32);

impl Span {
    const LEN_BITS: u32 = 12;

    const fn new(start: u32, len: u32) -> Self {
        assert!(
            len >> Self::LEN_BITS == 0 && start.leading_zeros() >= Self::LEN_BITS,
            "`start` or `len` exceeds the range of `Span`"
        );
        Self(start << Self::LEN_BITS | len)
    }

    #[inline(always)]
    fn len(self) -> usize {
        (self.0 % (1 << Self::LEN_BITS)) as usize
    }

    #[inline(always)]
    fn range(self) -> Range<usize> {
        let start = (self.0 >> Self::LEN_BITS) as usize;
        start..start + self.len()
    }
}

/// A `&'static [T]`.
pub struct List<T> {
    span: Span,
    element_type: PhantomData<fn() -> T>,
}

impl<T: Pooled> List<T> {
    pub(crate) const fn new(start: u32, len: u32) -> Self {
        Self { span: Span::new(start, len), element_type: PhantomData }
    }

    /// Unlike the method of the slice, it does not check the range against the pool.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.span.len()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.span.len() == 0
    }

    #[inline(always)]
    pub fn as_slice(self) -> &'static [T] {
        &T::pool()[self.span.range()]
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<T> {}

impl<T: Pooled> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Pooled> IntoIterator for List<T> {
    type Item = &'static T;
    type IntoIter = std::slice::Iter<'static, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.as_slice().iter()
    }
}

/// A `&'static str`.
#[derive(Clone, Copy)]
pub struct Text(Span);

impl Text {
    pub(crate) const fn new(start: u32, len: u32) -> Self {
        Self(Span::new(start, len))
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        &TEXT[self.0.range()]
    }

    #[inline]
    pub fn as_bytes(self) -> &'static [u8] {
        &TEXT.as_bytes()[self.0.range()]
    }

    /// Compares lengths first: most names differ in length, and that comparison does not access the pool.
    #[inline(always)]
    pub(crate) fn equals_bytes(self, other: &[u8]) -> bool {
        self.0.len() == other.len() && self.as_bytes() == other
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq<&str> for Text {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.equals_bytes(other.as_bytes())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Declares the stable id of a kind of definition. `$definitions` is sorted by name, and `$index` maps ids to its indices.
macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident($int:ty) -> $def:ident, $definitions:ident, $index:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) $int);

        impl $name {
            /// One more than the largest id.
            pub const LIMIT: usize = crate::generated::$index.len();

            /// The number that encodes it in bytecode.
            #[inline]
            pub const fn id(self) -> $int {
                self.0
            }

            pub fn from_id(id: u64) -> Option<Self> {
                let index = crate::generated::$index.get(usize::try_from(id).ok()?)?;
                Some(crate::generated::$definitions.get(usize::from(*index))?.kind)
            }

            pub fn from_name(name: &[u8]) -> Option<Self> {
                let index = Self::all().binary_search_by(|definition| definition.name.as_bytes().cmp(name)).ok()?;
                Some(Self::all()[index].kind)
            }

            /// All definitions, sorted by name.
            pub fn all() -> &'static [$def] {
                &crate::generated::$definitions
            }

            #[inline]
            pub fn def(self) -> &'static $def {
                &crate::generated::$definitions[usize::from(crate::generated::$index[usize::from(self.0)])]
            }

            pub fn name(self) -> &'static str {
                self.def().name.as_str()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
pub(crate) use define_id;
