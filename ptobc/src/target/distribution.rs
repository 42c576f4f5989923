//! Load and store distributions: how the `dist` attribute maps bytes of the vector buffer to the lanes of a register.
//!
//! ```
//! use ptobc::schema::cases::LoadDist;
//! use ptobc::target::distribution::{Distribution, LaneMapping};
//!
//! let unpack = Distribution::from(LoadDist::UnpkB16);
//! assert_eq!((unpack.mapping, unpack.unit_bytes, unpack.byte_count), (LaneMapping::Unpack(2), Some(2), 128));
//! ```

use super::{BLOCK_BYTES, REGISTER_BYTES, get_byte_size};
use crate::ir::{Op, ValueId};
use crate::schema::cases::{LoadDist, MaskLoadDist, MaskStoreDist, PairLoadDist, PairStoreDist, StoreDist};
use crate::schema::{CaseEnum, Granularity, fields, ops};

/// A mask register has one bit for each byte of a vector register.
const MASK_BYTES: i64 = REGISTER_BYTES / 8;

/// The relation between units in memory and units in the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneMapping {
    /// Memory and the register have the same order.
    Contiguous,
    /// Loads one unit into the whole register.
    Broadcast,
    /// Loads each unit into all lanes of one 32-byte block.
    ElementToBlock,
    /// Loads each unit twice.
    Upsample,
    /// Loads every second unit.
    Downsample,
    /// Zero-extends each unit to this multiple of its size.
    Unpack(i64),
    /// Separates this many interleaved channels within one register.
    SplitChannels(i64),
    /// Loads the even units into one register and the odd units into another.
    Deinterleave,
    /// Stores only the first unit, and ignores the mask.
    FirstElement,
    /// Truncates each unit, dividing its size by this factor.
    Pack(i64),
    /// Interleaves this many channels of one register.
    MergeChannels(i64),
    /// Stores the units of two registers alternately.
    Interleave,
}

/// The properties of one `dist` case. Each of the schema's six `dist` enums converts to it with `From`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distribution {
    /// The value of the instruction's distribution field. Vector loads, vector stores, mask loads and mask stores each
    /// have their own numbering.
    pub encoding: u8,
    /// How units are rearranged.
    pub mapping: LaneMapping,
    /// The size of the source units. `None` for a contiguous load, which has no unit, and for a mask, whose units are bits.
    pub unit_bytes: Option<i64>,
    /// The number of bytes accessed when all lanes are active.
    pub byte_count: i64,
    /// The granularity that a store's mask must have, if the case determines it. Otherwise the register's lanes do.
    pub mask_granularity: Option<Granularity>,
}

impl Distribution {
    const fn new(encoding: u8, mapping: LaneMapping, unit_bytes: Option<i64>, byte_count: i64) -> Self {
        Self { encoding, mapping, unit_bytes, byte_count, mask_granularity: None }
    }

    const fn for_registers(encoding: u8, mapping: LaneMapping, unit_bytes: i64) -> Self {
        use LaneMapping::*;
        let byte_count = match mapping {
            Contiguous | SplitChannels(_) | MergeChannels(_) => REGISTER_BYTES,
            Broadcast | FirstElement => unit_bytes,
            ElementToBlock => unit_bytes * (REGISTER_BYTES / BLOCK_BYTES),
            Upsample => REGISTER_BYTES / 2,
            Downsample | Deinterleave | Interleave => 2 * REGISTER_BYTES,
            Unpack(factor) | Pack(factor) => REGISTER_BYTES / factor,
        };
        Self::new(encoding, mapping, Some(unit_bytes), byte_count)
    }

    const fn with_mask(self, granularity: Granularity) -> Self {
        Self { mask_granularity: Some(granularity), ..self }
    }

    /// The distribution of a load or store. Without a `dist`, `pto.vlds` and `pto.vsts` are contiguous.
    ///
    /// `None` for any other op, for an invalid `dist`, and for a `pto.vsts` of 64-bit lanes that has no `dist`.
    pub fn from_op(op: Op) -> Option<Self> {
        fn read_dist<T: CaseEnum + Into<Distribution>>(op: Op) -> Option<Distribution> {
            op.get_case::<T>(fields::DIST).map(Into::into)
        }
        match op.kind() {
            ops::PTO_VLDS if op.attr(fields::DIST).is_none() => Some(LoadDist::Norm.into()),
            ops::PTO_VSTS if op.attr(fields::DIST).is_none() => {
                match op.module()[op.field_type(fields::VALUE)?.element()?].bits()? {
                    ..=8 => Some(StoreDist::NormB8.into()),
                    16 => Some(StoreDist::NormB16.into()),
                    32 => Some(StoreDist::NormB32.into()),
                    _ => None,
                }
            }
            ops::PTO_VLDS => read_dist::<LoadDist>(op),
            ops::PTO_VSTS => read_dist::<StoreDist>(op),
            ops::PTO_VLDSX2 => read_dist::<PairLoadDist>(op),
            ops::PTO_VSTSX2 => read_dist::<PairStoreDist>(op),
            ops::PTO_PLDS | ops::PTO_PLDI => read_dist::<MaskLoadDist>(op),
            ops::PTO_PSTS | ops::PTO_PSTI => read_dist::<MaskStoreDist>(op),
            _ => None,
        }
    }

    /// The alignment of the address in bytes: one block, or the size of a smaller access. It is also the unit of the
    /// offset of `pto.pldi` and `pto.psti`.
    pub fn get_alignment(self) -> i64 {
        self.byte_count.min(BLOCK_BYTES)
    }

    /// An upper bound on the bytes that a `pto.vsts` writes if its mask enables only the register's first `active_bytes`.
    pub fn get_stored_bytes(self, active_bytes: i64) -> i64 {
        match self.mapping {
            LaneMapping::Contiguous => active_bytes,
            // No mask has the granularity of 64-bit units, so the mask does not bound them.
            LaneMapping::Pack(factor) if self.unit_bytes != Some(8) => (active_bytes + factor - 1) / factor,
            _ => self.byte_count,
        }
    }
}

/// The size in bytes of the unit of the offset that `op`, a load or store, adds to its operand `pointer`.
///
/// Where the element types of the pointer and the register differ, it depends on the op which of them counts.
pub fn get_offset_unit(op: Op, pointer: ValueId) -> Option<i64> {
    let counted_value = match op.kind() {
        ops::PTO_VLDS | ops::PTO_VLDSX2 | ops::PTO_VLDUS => op.results().next()?,
        ops::PTO_VSTSX2 => op.operand(fields::LOW)?,
        ops::PTO_VSTUS => op.operand(fields::VALUE)?,
        ops::PTO_VSLDB | ops::PTO_VSSTB => return Some(BLOCK_BYTES),
        ops::PTO_PLDS | ops::PTO_PSTS | ops::PTO_SPRSTS => return Some(1),
        ops::PTO_PLDI | ops::PTO_PSTI => return Some(Distribution::from_op(op)?.get_alignment()),
        _ => pointer,
    };
    get_byte_size(op.module(), op.module().type_of(counted_value).element()?)
}

impl From<LoadDist> for Distribution {
    fn from(dist: LoadDist) -> Self {
        use LaneMapping::*;
        match dist {
            LoadDist::Norm => Self::new(0, Contiguous, None, REGISTER_BYTES),
            LoadDist::BrcB8 => Self::for_registers(1, Broadcast, 1),
            LoadDist::BrcB16 => Self::for_registers(2, Broadcast, 2),
            LoadDist::BrcB32 => Self::for_registers(3, Broadcast, 4),
            LoadDist::UsB8 => Self::for_registers(6, Upsample, 1),
            LoadDist::UsB16 => Self::for_registers(7, Upsample, 2),
            LoadDist::DsB8 => Self::for_registers(8, Downsample, 1),
            LoadDist::DsB16 => Self::for_registers(9, Downsample, 2),
            LoadDist::UnpkB8 => Self::for_registers(13, Unpack(2), 1),
            LoadDist::UnpkB16 => Self::for_registers(14, Unpack(2), 2),
            LoadDist::BrcBlk => Self::for_registers(15, Broadcast, BLOCK_BYTES),
            LoadDist::E2bB16 => Self::for_registers(16, ElementToBlock, 2),
            LoadDist::E2bB32 => Self::for_registers(17, ElementToBlock, 4),
            LoadDist::UnpkB32 => Self::for_registers(18, Unpack(2), 4),
            LoadDist::Unpk4 => Self::for_registers(20, Unpack(4), 1),
            LoadDist::Splt4chn => Self::for_registers(21, SplitChannels(4), 1),
            LoadDist::Splt2chnB8 => Self::for_registers(22, SplitChannels(2), 1),
            LoadDist::Splt2chnB16 => Self::for_registers(23, SplitChannels(2), 2),
        }
    }
}

impl From<PairLoadDist> for Distribution {
    fn from(dist: PairLoadDist) -> Self {
        use LaneMapping::Deinterleave;
        match dist {
            PairLoadDist::Bdintlv => Self::for_registers(10, Deinterleave, BLOCK_BYTES),
            PairLoadDist::DintlvB8 => Self::for_registers(11, Deinterleave, 1),
            PairLoadDist::DintlvB16 => Self::for_registers(12, Deinterleave, 2),
            PairLoadDist::DintlvB32 => Self::for_registers(19, Deinterleave, 4),
        }
    }
}

impl From<StoreDist> for Distribution {
    fn from(dist: StoreDist) -> Self {
        use Granularity::{B16, B32};
        use LaneMapping::*;
        match dist {
            StoreDist::NormB8 => Self::for_registers(0, Contiguous, 1),
            StoreDist::NormB16 => Self::for_registers(1, Contiguous, 2),
            StoreDist::NormB32 => Self::for_registers(2, Contiguous, 4),
            StoreDist::OnePtB8 => Self::for_registers(3, FirstElement, 1),
            StoreDist::OnePtB16 => Self::for_registers(4, FirstElement, 2),
            StoreDist::OnePtB32 => Self::for_registers(5, FirstElement, 4),
            StoreDist::PkB16 => Self::for_registers(6, Pack(2), 2).with_mask(B16),
            StoreDist::PkB32 => Self::for_registers(7, Pack(2), 4).with_mask(B32),
            StoreDist::PkB64 => Self::for_registers(10, Pack(2), 8).with_mask(B32),
            StoreDist::Pk4B32 => Self::for_registers(12, Pack(4), 4).with_mask(B32),
            StoreDist::Mrg4chnB8 => Self::for_registers(13, MergeChannels(4), 1).with_mask(B32),
            StoreDist::Mrg2chnB8 => Self::for_registers(14, MergeChannels(2), 1).with_mask(B16),
            StoreDist::Mrg2chnB16 => Self::for_registers(15, MergeChannels(2), 2).with_mask(B32),
        }
    }
}

impl From<PairStoreDist> for Distribution {
    fn from(dist: PairStoreDist) -> Self {
        match dist {
            PairStoreDist::IntlvB8 => Self::for_registers(8, LaneMapping::Interleave, 1),
            PairStoreDist::IntlvB16 => Self::for_registers(9, LaneMapping::Interleave, 2),
            PairStoreDist::IntlvB32 => Self::for_registers(11, LaneMapping::Interleave, 4),
        }
    }
}

impl From<MaskLoadDist> for Distribution {
    fn from(dist: MaskLoadDist) -> Self {
        match dist {
            MaskLoadDist::Norm => Self::new(0, LaneMapping::Contiguous, None, MASK_BYTES),
            MaskLoadDist::Us => Self::new(1, LaneMapping::Upsample, None, MASK_BYTES / 2),
            MaskLoadDist::Ds => Self::new(2, LaneMapping::Downsample, None, 2 * MASK_BYTES),
        }
    }
}

impl From<MaskStoreDist> for Distribution {
    fn from(dist: MaskStoreDist) -> Self {
        match dist {
            MaskStoreDist::Norm => Self::new(0, LaneMapping::Contiguous, None, MASK_BYTES),
            MaskStoreDist::Pk => Self::new(1, LaneMapping::Pack(2), None, MASK_BYTES / 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_encodings<T: CaseEnum + Into<Distribution>>() -> impl Iterator<Item = u8> {
        T::ALL.iter().map(|&case| Into::<Distribution>::into(case).encoding)
    }

    #[test]
    fn encodings_are_distinct() {
        let mut loads: Vec<u8> = list_encodings::<LoadDist>().chain(list_encodings::<PairLoadDist>()).collect();
        loads.sort_unstable();
        assert_eq!(loads, (0..4).chain(6..24).collect::<Vec<_>>());
        let mut stores: Vec<u8> = list_encodings::<StoreDist>().chain(list_encodings::<PairStoreDist>()).collect();
        stores.sort_unstable();
        assert_eq!(stores, (0..16).collect::<Vec<_>>());
    }

    #[test]
    fn byte_count_and_alignment_follow_the_mapping() {
        let cases: [(Distribution, i64, i64); 9] = [
            (LoadDist::Norm.into(), 256, 32),
            (LoadDist::BrcB16.into(), 2, 2),
            (LoadDist::E2bB16.into(), 16, 16),
            (LoadDist::Unpk4.into(), 64, 32),
            (LoadDist::DsB8.into(), 512, 32),
            (PairLoadDist::Bdintlv.into(), 512, 32),
            (StoreDist::OnePtB32.into(), 4, 4),
            (MaskLoadDist::Ds.into(), 64, 32),
            (MaskStoreDist::Pk.into(), 16, 16),
        ];
        for (distribution, byte_count, alignment) in cases {
            assert_eq!(distribution.byte_count, byte_count, "{distribution:?}");
            assert_eq!(distribution.get_alignment(), alignment, "{distribution:?}");
        }
    }

    #[test]
    fn mask_bounds_the_stored_bytes() {
        use StoreDist::*;
        for (dist, expected) in [(NormB16, 10), (PkB16, 5), (Pk4B32, 3), (PkB64, 128), (OnePtB8, 1), (Mrg2chnB8, 256)] {
            assert_eq!(Distribution::from(dist).get_stored_bytes(10), expected, "{dist:?}");
        }
    }

    /// The schema states the same constraint as rules of `pto.vsts`.
    #[test]
    fn mask_granularity_agrees_with_the_verifier() {
        for &dist in StoreDist::ALL {
            let distribution = Distribution::from(dist);
            for granularity in [Granularity::B8, Granularity::B16, Granularity::B32] {
                let text = format!(
                    r#"module attributes {{pto.target_arch = "a5"}} {{
                      func.func @store(%value: !pto.vreg<256xi8>, %base: !pto.ptr<i8, ub>, %offset: index, %mask: !pto.mask<{mask}>) {{
                        pto.vecscope {{
                          pto.vsts %value, %base[%offset], %mask {{dist = "{name}"}}
                            : !pto.vreg<256xi8>, !pto.ptr<i8, ub>, index, !pto.mask<{mask}>
                        }}
                        return
                      }}
                    }}"#,
                    mask = granularity.name(),
                    name = dist.name(),
                );
                let result = crate::read(&crate::Source::new("store.pto", text.into_bytes()), &Default::default());
                let is_valid = distribution.mask_granularity.is_none_or(|expected| expected == granularity);
                assert_eq!(result.is_ok(), is_valid, "{dist:?} with {granularity:?}: {:?}", result.as_ref().err());
                if let Ok(module) = result {
                    let store = module.root().find(&mut |op| op.kind() == ops::PTO_VSTS).unwrap();
                    assert_eq!(Distribution::from_op(store), Some(distribution));
                }
            }
        }
    }
}
