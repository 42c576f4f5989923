//! The stack: its allocation, and the addresses that refer to it.
//!
//! A pointer without an address space may refer to the stack or to global memory. A stack address has a tag in bits 48
//! to 63, a stride for each SIMT thread in bits 32 to 47, and a biased offset in the low bits.

use ptobc::target::MAX_THREADS;

use crate::limits::CORE_STACK_BYTES;
use crate::machine::{CoreId, Machine, Step};
use crate::memory::{Address, MemoryId};
use crate::program::{ProgramBuilder, Result, Slot};

const ADDRESS_TAG: i64 = 0x4000;
/// Keeps an address below the stack from borrowing from the stride.
const OFFSET_BIAS: i64 = 1 << 31;
/// The minimum alignment of an allocation.
const ALIGNMENT: u64 = 32;

/// The free part of the stack of a core or of a SIMT thread.
#[derive(Clone, Copy, Default)]
pub struct Stack {
    /// Local variables extend it upward, until their function returns.
    top: u64,
    /// `memref.alloc` extends it downward.
    end: u64,
    /// Distinguishes the running call or thread from all earlier ones.
    activation_id: u64,
}

impl Stack {
    pub fn new(core: CoreId) -> Self {
        let index = if let CoreId::Vector(subblock) = core { u64::from(subblock) + 1 } else { 0 };
        Self { top: index * CORE_STACK_BYTES as u64, end: (index + 1) * CORE_STACK_BYTES as u64, activation_id: 0 }
    }

    /// The stack of a callee.
    pub fn start_activation(self, activation_id: u64) -> Self {
        Self { activation_id, ..self }
    }

    /// Frees the local variables of a callee. `self` is the stack of the callee.
    pub fn end_activation(self, caller: Self) -> Self {
        Self { end: self.end, ..caller }
    }

    /// The part `index` of `part_count` equal parts.
    pub fn get_partition(self, index: u32, part_count: u32) -> Self {
        let part_bytes = (self.end - self.top) / u64::from(part_count);
        let top = self.top + part_bytes * u64::from(index);
        Self { top, end: top + part_bytes, ..self }
    }
}

/// The last allocation of one op. Each execution of the op within one call reuses it.
#[derive(Clone, Copy)]
pub struct LocalVariable {
    /// The activation id, the address and the size in bytes.
    cache: Slot<[u64; 3]>,
    alignment: u64,
}

impl ProgramBuilder<'_> {
    pub fn create_local_variable(&mut self, alignment: Option<i64>) -> Result<LocalVariable> {
        Ok(LocalVariable {
            cache: self.allocate_slot(size_of::<[u64; 3]>())?.cast(),
            alignment: to_alignment(alignment),
        })
    }
}

fn to_alignment(requested: Option<i64>) -> u64 {
    (requested.unwrap_or(0).max(0) as u64).max(ALIGNMENT)
}

fn encode_address(offset: u64) -> i64 {
    (ADDRESS_TAG << 48) + OFFSET_BIAS + offset as i64
}

impl Machine<'_> {
    /// An id for a call or thread that starts now. Each one takes at least one step.
    pub fn create_activation_id(&self) -> u64 {
        self.step_count.wrapping_add(1)
    }

    /// The address of `byte_count` bytes that last until the running function returns.
    pub fn allocate_local_variable(&mut self, variable: LocalVariable, byte_count: u64) -> Step<i64> {
        let stack = self.core.stack;
        let [activation_id, address, capacity] = self.get(variable.cache);
        if address != 0 && activation_id == stack.activation_id && byte_count <= capacity {
            return Ok(address as i64);
        }
        let offset = stack.top.next_multiple_of(variable.alignment);
        if offset.saturating_add(byte_count) > stack.end {
            return self.fail_stack_overflow(byte_count);
        }
        self.core.stack.top = offset + byte_count;
        self.set(variable.cache, [stack.activation_id, encode_address(offset) as u64, byte_count]);
        Ok(encode_address(offset))
    }

    /// Like [`Self::allocate_local_variable`], but the address refers to other bytes in each SIMT thread.
    pub fn allocate_thread_variable(&mut self, variable: LocalVariable, byte_count: u64) -> Step<i64> {
        let Some(Ok(stride)) = byte_count.checked_next_multiple_of(variable.alignment).map(u16::try_from) else {
            return self.fail_stack_overflow(byte_count.saturating_mul(MAX_THREADS as u64));
        };
        Ok(self.allocate_local_variable(variable, u64::from(stride) * MAX_THREADS as u64)? + (i64::from(stride) << 32))
    }

    /// The address of `byte_count` bytes that outlast the running function.
    pub fn allocate_heap_buffer(&mut self, byte_count: u64, alignment: Option<i64>) -> Step<i64> {
        let stack = self.core.stack;
        let offset = stack.end.checked_sub(byte_count).map(|offset| offset - offset % to_alignment(alignment));
        let Some(offset) = offset.filter(|&offset| offset >= stack.top) else {
            return self.fail_stack_overflow(byte_count);
        };
        self.core.stack.end = offset;
        Ok(encode_address(offset))
    }

    fn fail_stack_overflow<T>(&self, byte_count: u64) -> Step<T> {
        let free_bytes = self.core.stack.end - self.core.stack.top;
        self.fail(format_args!("stack overflow: it allocates {byte_count} bytes, but {free_bytes} are free"))
    }

    /// `address` in the stack memory, if it is a stack address; else `address`.
    #[inline]
    pub fn resolve_stack_address(&self, address: Address) -> Address {
        if address.offset >> 48 != ADDRESS_TAG || address.memory != MemoryId::Global {
            return address;
        }
        let thread_offset = (address.offset >> 32 & 0xFFFF) * i64::from(self.core.simt.thread_index.unwrap_or(0));
        Address { memory: MemoryId::Stack, offset: (address.offset & 0xFFFF_FFFF) - OFFSET_BIAS + thread_offset }
    }
}
