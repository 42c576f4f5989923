//! The hardware encodings of enum and keyword attributes. `ptobc::target::distribution` has those of `dist`.

use ptobc::schema::CaseEnum;
use ptobc::schema::cases::*;

pub trait HardwareEncoding: CaseEnum {
    /// The value of the intrinsic's `i32` argument.
    fn encode_case(self) -> i64;
}

/// Implements [`HardwareEncoding`] as an exhaustive `match`, so that a new case in the schema fails the build.
macro_rules! define_encodings {
    ($($cases:ident { $($case:ident: $encoding:literal),* })*) => {$(
        impl HardwareEncoding for $cases {
            fn encode_case(self) -> i64 {
                match self { $(Self::$case => $encoding),* }
            }
        }
    )*};
}

define_encodings! {
    FloatRounding { R: 0, A: 1, F: 2, C: 3, Z: 4, O: 5, H: 6 }
    VectorRounding { R: 0, A: 1, F: 2, C: 3, Z: 4, O: 5, H: 6 }
    Saturation { Nosat: 0, Sat: 1 }
    VectorSaturation { Nosat: 0, Sat: 1 }
    VectorPart { Even: 0, Odd: 1, P0: 0, P1: 1, P2: 2, P3: 3 }
    RegisterHalf { Lower: 0, Higher: 1 }
    IndexOrder { Asc: 0, Desc: 1 }
    UpdateMode { NoPostUpdate: 0, PostUpdate: 1 }
    PredicatePattern {
        All: 0, Vl1: 1, Vl2: 2, Vl3: 3, Vl4: 4, Vl8: 5, Vl16: 6, Vl32: 7, Vl64: 8, Vl128: 9, M3: 10, M4: 11, H: 12, Q: 13,
        Allf: 15
    }
}
