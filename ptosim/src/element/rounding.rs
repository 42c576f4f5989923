//! Rounding modes.

use ptobc::schema::cases::{ArithRounding, FloatRounding, RoundMode, Tf32Mode, VectorRounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Floor,
    Ceil,
    Truncate,
    /// An inexact result has its lowest bit set.
    Odd,
    /// The mode of `hif8` that is partly stochastic. The manuals do not define it, so no kernel resolves with it.
    Hybrid,
}

impl Rounding {
    /// The mode of a `tcvt`, whose `NONE` truncates from a float to an integer.
    pub fn from_round_mode(mode: RoundMode, is_float_to_integer: bool) -> Self {
        if mode == RoundMode::None && is_float_to_integer { Self::Truncate } else { mode.into() }
    }

    /// Whether a finite value beyond the range of a float format becomes infinite, and not the largest finite value.
    pub(super) fn overflows_to_infinity(self, is_negative: bool) -> bool {
        match self {
            Self::NearestEven | Self::NearestAway | Self::Hybrid => true,
            Self::Floor => is_negative,
            Self::Ceil => !is_negative,
            Self::Truncate | Self::Odd => false,
        }
    }
}

/// `NONE` is `NearestEven`; see [`Rounding::from_round_mode`].
impl From<RoundMode> for Rounding {
    fn from(mode: RoundMode) -> Self {
        match mode {
            RoundMode::None | RoundMode::Rint | RoundMode::CastRint => Self::NearestEven,
            RoundMode::Round => Self::NearestAway,
            RoundMode::Floor => Self::Floor,
            RoundMode::Ceil => Self::Ceil,
            RoundMode::Trunc => Self::Truncate,
            RoundMode::Odd => Self::Odd,
        }
    }
}

macro_rules! impl_from_letter_modes {
    ($($source:ident),*) => {$(
        impl From<$source> for Rounding {
            fn from(mode: $source) -> Self {
                match mode {
                    $source::R => Self::NearestEven,
                    $source::A => Self::NearestAway,
                    $source::F => Self::Floor,
                    $source::C => Self::Ceil,
                    $source::Z => Self::Truncate,
                    $source::O => Self::Odd,
                    $source::H => Self::Hybrid,
                }
            }
        }
    )*};
}
impl_from_letter_modes!(VectorRounding, FloatRounding);

impl From<ArithRounding> for Rounding {
    fn from(mode: ArithRounding) -> Self {
        match mode {
            ArithRounding::ToNearestEven => Self::NearestEven,
            ArithRounding::ToNearestAway => Self::NearestAway,
            ArithRounding::Downward => Self::Floor,
            ArithRounding::Upward => Self::Ceil,
            ArithRounding::TowardZero => Self::Truncate,
        }
    }
}

impl From<Tf32Mode> for Rounding {
    fn from(mode: Tf32Mode) -> Self {
        match mode {
            Tf32Mode::RoundEven => Self::NearestEven,
            Tf32Mode::RoundAway => Self::NearestAway,
        }
    }
}
