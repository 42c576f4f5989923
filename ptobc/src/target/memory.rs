//! Capacity and alignment of the on-chip memories.

use pto_schema::{BlockLayout, Space, Target};

use super::MX_FRACTAL_BYTES;
use crate::ir::{Module, Type};

/// The bytes of the A5 vector buffer that are available to a kernel with SIMT launches. The threads reserve 8 KiB,
/// and at least 32 KiB of data cache.
pub const SIMT_VECTOR_CAPACITY: u64 = 216 << 10;

/// A physical buffer. The `scaling` space covers three: the fixpipe buffer, and one for each operand's MX scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The buffer of an address space; for `scaling`, the fixpipe buffer.
    Space(Space),
    /// The MX scales of the left matmul operand.
    LeftScales,
    /// The MX scales of the right matmul operand.
    RightScales,
}

impl Memory {
    /// The on-chip buffer that a tile, pointer or memref of type `ty` refers to.
    pub fn from_type(module: &Module, ty: &Type) -> Option<Self> {
        match ty {
            &Type::MultiTileBuf { slot, .. } => Self::from_type(module, &module[slot]),
            Type::TileBuf(tile) if tile.space == Space::Scaling && tile.fractal == MX_FRACTAL_BYTES => {
                Some(if tile.block_layout == BlockLayout::RowMajor { Self::LeftScales } else { Self::RightScales })
            }
            _ => module.space_of(ty).filter(|space| !matches!(space, Space::Gm | Space::Zero)).map(Self::Space),
        }
    }

    /// The buffer's name in diagnostics.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Space(space) => space.name(),
            Self::LeftScales => "left MX scaling",
            Self::RightScales => "right MX scaling",
        }
    }

    /// The capacity in bytes, as in pto-isa's `buffer_limits.hpp`; 0 for global memory and for a buffer that `target`
    /// lacks. No target counts as A2/A3.
    pub fn get_capacity(self, target: Option<Target>) -> u64 {
        let (a5_kibibytes, a3_kibibytes) = match self {
            Self::Space(Space::Vec) => (256, 192),
            Self::Space(Space::Mat) => (512, 512),
            Self::Space(Space::Left | Space::Right) => (64, 64),
            Self::Space(Space::Acc) => (256, 128),
            Self::Space(Space::Bias) => (4, 1),
            Self::Space(Space::Scaling) => (4, 2),
            Self::LeftScales | Self::RightScales => (4, 0),
            Self::Space(Space::Gm | Space::Zero) => (0, 0),
        };
        (if target == Some(Target::A5) { a5_kibibytes } else { a3_kibibytes }) << 10
    }

    /// The alignment of an allocation, in bytes. It is [`Space::alignment`], which the verifier requires, except that
    /// the bias table and the fixpipe buffer are addressed in larger units.
    pub fn get_alignment(self) -> u64 {
        match self {
            Self::Space(Space::Bias) => 64,
            Self::Space(Space::Scaling) => 128,
            Self::Space(space) => space.alignment().into(),
            Self::LeftScales | Self::RightScales => Space::Scaling.alignment().into(),
        }
    }

    /// The diagnostic for `byte_count` bytes at `address`, if they are outside the buffer or lack `alignment`.
    #[inline]
    pub fn diagnose_range(
        self,
        target: Option<Target>,
        address: i128,
        byte_count: u64,
        alignment: u64,
    ) -> Option<String> {
        let capacity = self.get_capacity(target);
        let end = address + i128::from(byte_count);
        if address < 0 || end > capacity.into() {
            let name = self.get_name();
            return Some(format!(
                "bytes {address} to {end} are outside the `{name}` memory, which has {capacity} bytes"
            ));
        }
        (!(address as u64).is_multiple_of(alignment)).then(|| {
            format!("address {address} is not a multiple of {alignment}, the alignment of `{}`", self.get_name())
        })
    }
}

/// The bytes from one slot of a multi-tile buffer in `space` to the next, for tiles of `tile_bytes`.
#[inline]
pub fn get_slot_stride(space: Space, tile_bytes: u64) -> u64 {
    tile_bytes.checked_next_multiple_of(space.alignment().into()).unwrap_or(u64::MAX)
}
