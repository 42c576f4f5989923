//! The on-chip memories of one block.

use ptobc::schema::Target;
use ptobc::target::Memory;

use super::MemoryId;
use crate::limits::CORE_STACK_BYTES;
use crate::machine::{CoreState, SUBBLOCK_COUNT};

/// The stacks of the cube core and of each vector core.
const STACK_BYTES: usize = CORE_STACK_BYTES * (1 + SUBBLOCK_COUNT as usize);

pub struct OnChipMemory {
    capacities: [usize; MemoryId::ON_CHIP.len()],
    /// Each memory is allocated, as zeros, on its first access.
    contents: [Vec<u8>; MemoryId::ON_CHIP.len()],
}

impl OnChipMemory {
    pub fn new(target: Option<Target>, cores: &[CoreState]) -> Self {
        let get_memory_bytes = |memory: Memory| {
            let private_ends = cores.iter().filter_map(|core| core.program.private_storage_ends.get(&memory).copied());
            private_ends.max().unwrap_or(memory.get_capacity(target)) as usize
        };
        let get_capacity = |id: MemoryId| id.to_memory().map_or(STACK_BYTES, get_memory_bytes);
        Self { capacities: MemoryId::ON_CHIP.map(get_capacity), contents: Default::default() }
    }

    /// `index` is that of [`MemoryId::get_on_chip_index`].
    #[inline]
    pub fn get_capacity(&self, index: usize) -> usize {
        self.capacities[index]
    }

    #[inline]
    pub fn get_contents(&mut self, index: usize) -> &mut [u8] {
        if self.contents[index].is_empty() {
            self.contents[index] = vec![0; self.capacities[index]];
        }
        &mut self.contents[index]
    }
}
