//! What both the verifier and the compiler know of a memory.

use crate::Space;

impl Space {
    /// A multiple of every [`alignment`](Self::alignment).
    pub const MOST_ALIGNMENT: u32 = 512;

    /// A tile's address is a multiple of this many bytes.
    pub fn alignment(self) -> u32 {
        if matches!(self, Self::Left | Self::Right | Self::Acc) { Self::MOST_ALIGNMENT } else { 32 }
    }
}
