//! Strided moves of units of `unit_bytes` bytes. Each function moves as many units as its slices have.
//!
//! A group of up to 8 bytes is moved as one integer, so that the loops vectorize.

use super::lane::{map_lanes, zip_lanes};

/// Evaluates `$body` with the integer types of a unit and of a group of `$factor` units, or else `$general`.
macro_rules! match_group {
    ($unit_bytes:expr, $factor:expr, |$unit:ident, $group:ident| $body:expr, $general:expr) => {
        match_group!(
            ($unit_bytes, $factor), $unit, $group, $body, $general,
            (1, 2) => u8, u16; (2, 2) => u16, u32; (4, 2) => u32, u64; (1, 4) => u8, u32
        )
    };
    ($key:expr, $unit:ident, $group:ident, $body:expr, $general:expr, $($pattern:pat => $unit_type:ty, $group_type:ty);*) => {
        match $key {
            $($pattern => {
                type $unit = $unit_type;
                type $group = $group_type;
                $body
            })*
            _ => $general,
        }
    };
}

/// Sets unit `i` of `result` to unit `factor * i + part` of `source`. `part` is below `factor`.
pub fn extract_units(source: &[u8], unit_bytes: usize, factor: usize, part: usize, result: &mut [u8]) {
    let offset = part * unit_bytes;
    match_group!(
        unit_bytes,
        factor,
        |Unit, Group| map_lanes::<Group, Unit>(source, result, move |group| (group >> (8 * offset)) as Unit),
        for (unit, group) in result.chunks_exact_mut(unit_bytes).zip(source.chunks_exact(factor * unit_bytes)) {
            unit.copy_from_slice(&group[offset..][..unit_bytes]);
        }
    );
}

/// Sets unit `factor * i + part` of `result` to unit `i` of `source`, and the other units to zero.
pub fn spread_units(source: &[u8], unit_bytes: usize, factor: usize, part: usize, result: &mut [u8]) {
    let offset = part * unit_bytes;
    match_group!(
        unit_bytes,
        factor,
        |Unit, Group| map_lanes::<Unit, Group>(source, result, move |unit| Group::from(unit) << (8 * offset)),
        for (group, unit) in result.chunks_exact_mut(factor * unit_bytes).zip(source.chunks_exact(unit_bytes)) {
            group.fill(0);
            group[offset..][..unit_bytes].copy_from_slice(unit);
        }
    );
}

/// Sets units `2 * i` and `2 * i + 1` of `result` to unit `i` of `even` and of `odd`.
pub fn interleave_units(even: &[u8], odd: &[u8], unit_bytes: usize, result: &mut [u8]) {
    match_group!(
        unit_bytes,
        2,
        |Unit, Pair| zip_lanes::<Unit, Pair>(even, odd, result, |even, odd| {
            Pair::from(even) | Pair::from(odd) << Unit::BITS
        }),
        {
            let units = even.chunks_exact(unit_bytes).zip(odd.chunks_exact(unit_bytes));
            for (pair, (even, odd)) in result.chunks_exact_mut(2 * unit_bytes).zip(units) {
                pair[..unit_bytes].copy_from_slice(even);
                pair[unit_bytes..].copy_from_slice(odd);
            }
        }
    );
}
