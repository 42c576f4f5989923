//! Integer arithmetic on constants, shared by the PTO builder, range analysis and the LLVM writer.
//!
//! A constant is an `i64`, sign-extended from its width. Wider integers are never folded.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
    Div(Sign),
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    CeilDiv(Sign),
    /// Signed; unsigned division already rounds down.
    FloorDiv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt(Sign),
    Le(Sign),
    Gt(Sign),
    Ge(Sign),
}

/// The result of constant folding: a constant, or one of the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folded {
    Constant(i64),
    Lhs,
    Rhs,
}

/// The low `bit_width` bits of `value`, sign-extended.
pub fn wrap_to_width(value: i64, bit_width: u32) -> i64 {
    let unused_bit_count = 64 - bit_width.clamp(1, 64);
    value << unused_bit_count >> unused_bit_count
}

/// The mathematical value of a constant of `bit_width` bits, interpreted with `sign`.
pub fn extend_to_i128(value: i64, bit_width: u32, sign: Sign) -> i128 {
    match sign {
        Sign::Signed => value.into(),
        Sign::Unsigned => (value as u64 & u64::MAX >> (64 - bit_width.clamp(1, 64))).into(),
    }
}

/// Extends or truncates a constant. `None` if either width exceeds 64 bits.
pub fn resize_constant(value: i64, source_width: u32, result_width: u32, sign: Sign) -> Option<i64> {
    (source_width.max(result_width) <= 64)
        .then(|| wrap_to_width(extend_to_i128(value, source_width, sign) as i64, result_width))
}

impl IntOp {
    /// Whether the result is undefined for some divisor, so that the op must not be executed speculatively.
    pub fn is_division(self) -> bool {
        matches!(self, Self::Div(_) | Self::Rem(_) | Self::CeilDiv(_) | Self::FloorDiv)
    }

    /// `lhs` and `rhs` are `None` for operands that are not constants.
    pub fn try_fold(self, lhs: Option<i64>, rhs: Option<i64>, bit_width: u32) -> Option<Folded> {
        use IntOp::*;
        if bit_width > 64 {
            return None;
        }
        match (self, lhs, rhs) {
            (_, Some(lhs), Some(rhs)) => self.evaluate_constants(lhs, rhs, bit_width).map(Folded::Constant),
            (Add | Sub | Or | Xor | Shl | Shr(_), _, Some(0)) | (And, _, Some(-1)) => Some(Folded::Lhs),
            (Mul | Div(_) | CeilDiv(_) | FloorDiv, _, Some(1)) => Some(Folded::Lhs),
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (And, Some(-1), _) => Some(Folded::Rhs),
            (Mul | And, _, Some(0)) | (Mul | And, Some(0), _) | (Rem(_), _, Some(1)) => Some(Folded::Constant(0)),
            (Or, _, Some(-1)) | (Or, Some(-1), _) => Some(Folded::Constant(-1)),
            _ => None,
        }
    }

    /// `None` where the result is undefined.
    fn evaluate_constants(self, lhs: i64, rhs: i64, bit_width: u32) -> Option<i64> {
        use IntOp::*;
        let sign = match self {
            Shr(sign) | Div(sign) | Rem(sign) | Min(sign) | Max(sign) | CeilDiv(sign) => sign,
            _ => Sign::Signed,
        };
        let get_shift_amount =
            || u32::try_from(extend_to_i128(rhs, bit_width, Sign::Unsigned)).ok().filter(|&amount| amount < bit_width);
        let lhs = extend_to_i128(lhs, bit_width, sign);
        let rhs = extend_to_i128(rhs, bit_width, sign);
        let exact = match self {
            Add => lhs + rhs,
            Sub => lhs - rhs,
            Mul => lhs * rhs,
            And => lhs & rhs,
            Or => lhs | rhs,
            Xor => lhs ^ rhs,
            Shl => lhs << get_shift_amount()?,
            Shr(_) => lhs >> get_shift_amount()?,
            Div(_) => lhs.checked_div(rhs)?,
            Rem(_) => lhs.checked_rem(rhs)?,
            Min(_) => lhs.min(rhs),
            Max(_) => lhs.max(rhs),
            CeilDiv(_) => -divide_floor(-lhs, rhs)?,
            FloorDiv => divide_floor(lhs, rhs)?,
        };
        Some(wrap_to_width(exact as i64, bit_width))
    }
}

/// Rounds toward negative infinity. `None` if `divisor` is 0.
fn divide_floor(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let is_rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
    Some(quotient - i128::from(is_rounded_up))
}

impl Comparison {
    pub fn evaluate_constants(self, lhs: i64, rhs: i64, bit_width: u32) -> bool {
        let compare_operands = |sign| extend_to_i128(lhs, bit_width, sign).cmp(&extend_to_i128(rhs, bit_width, sign));
        match self {
            Self::Eq => lhs == rhs,
            Self::Ne => lhs != rhs,
            Self::Lt(sign) => compare_operands(sign).is_lt(),
            Self::Le(sign) => compare_operands(sign).is_le(),
            Self::Gt(sign) => compare_operands(sign).is_gt(),
            Self::Ge(sign) => compare_operands(sign).is_ge(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sign::*;
    use super::*;

    #[test]
    fn arithmetic_wraps_and_rounds_as_the_ops_do() {
        assert_eq!(IntOp::Add.evaluate_constants(127, 1, 8), Some(-128));
        assert_eq!(IntOp::Div(Unsigned).evaluate_constants(-2, 2, 8), Some(127));
        assert_eq!(IntOp::Div(Signed).evaluate_constants(-7, 2, 32), Some(-3));
        assert_eq!(IntOp::FloorDiv.evaluate_constants(-7, 2, 32), Some(-4));
        assert_eq!(IntOp::CeilDiv(Signed).evaluate_constants(-7, -2, 32), Some(4));
        assert_eq!(IntOp::Shr(Unsigned).evaluate_constants(-1, 60, 64), Some(15));
        assert_eq!(IntOp::Mul.evaluate_constants(i64::MIN, i64::MIN, 64), Some(0));
    }

    #[test]
    fn undefined_results_are_not_folded() {
        assert_eq!(IntOp::Rem(Signed).evaluate_constants(1, 0, 32), None);
        assert_eq!(IntOp::Shl.evaluate_constants(1, 32, 32), None);
    }

    #[test]
    fn signedness_determines_order_and_extension() {
        assert!(Comparison::Lt(Signed).evaluate_constants(-1, 0, 16));
        assert!(Comparison::Gt(Unsigned).evaluate_constants(-1, 0, 16));
        assert_eq!(resize_constant(-1, 1, 8, Unsigned), Some(1));
        assert_eq!(resize_constant(-1, 32, 64, Unsigned), Some(0xFFFF_FFFF));
    }
}
