//! Reads and writes of the current op.
//!
//! An op accesses exactly the bytes that the chip would, since the checks see each access. With checks on, an access
//! outside its memory or buffer is an error. Without, such bytes read as zero and ignore writes.

use std::ops::Range;

use super::{AccessKind, Address, MemoryId, Region, split_global_address};
use crate::limits::{BYTES_PER_STEP, MAX_ACCESS_BYTES};
use crate::machine::{Machine, Step};

impl Machine<'_> {
    #[inline]
    pub fn read_bytes(&mut self, address: Address, bytes: &mut [u8]) -> Step {
        let region = Region::new_contiguous(address, bytes.len());
        match self.begin_contiguous_access(AccessKind::Read, region)? {
            Some(memory) => bytes.copy_from_slice(memory),
            None => self.read_strided(region, bytes, 0)?,
        }
        Ok(())
    }

    #[inline]
    pub fn write_bytes(&mut self, address: Address, bytes: &[u8]) -> Step {
        let region = Region::new_contiguous(address, bytes.len());
        match self.begin_contiguous_access(AccessKind::Write, region)? {
            Some(memory) => memory.copy_from_slice(bytes),
            None => self.write_strided(region, bytes, 0)?,
        }
        Ok(())
    }

    /// The fast path of registers and scalars. If `region`, a single burst, is within an on-chip memory and not empty,
    /// runs the checks and returns its bytes.
    #[inline(always)]
    fn begin_contiguous_access(&mut self, kind: AccessKind, region: Region) -> Step<Option<&mut [u8]>> {
        let Some(index) = region.start.memory.get_on_chip_index() else { return Ok(None) };
        let Ok(start) = usize::try_from(region.start.offset) else { return Ok(None) };
        let end = start + region.burst_bytes;
        if end == start || end > self.on_chip_memory.get_capacity(index) {
            return Ok(None);
        }
        self.count_steps((region.burst_bytes / BYTES_PER_STEP) as u64)?;
        if self.observes_accesses() {
            self.observe_access(kind, region, true)?;
        }
        Ok(Some(&mut self.on_chip_memory.get_contents(index)[start..end]))
    }

    /// A register load has no mask, so it may extend past the end of its on-chip memory, where the data is uninitialized.
    #[inline]
    pub fn read_register_bytes(&mut self, address: Address, bytes: &mut [u8]) -> Step {
        if let Some(index) = address.memory.get_on_chip_index()
            && let Ok(offset) = usize::try_from(address.offset)
            && let remaining_count = self.on_chip_memory.get_capacity(index).saturating_sub(offset)
            && (1..bytes.len()).contains(&remaining_count)
        {
            let (within, beyond) = bytes.split_at_mut(remaining_count);
            self.read_beyond_memory(index, beyond);
            return self.read_bytes(address, within);
        }
        self.read_bytes(address, bytes)
    }

    /// Reads an element of at most 8 bytes, zero-extended.
    pub fn read_element(&mut self, address: Address, byte_size: usize) -> Step<u64> {
        let mut bytes = [0; 8];
        self.read_bytes(address, &mut bytes[..byte_size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn write_element(&mut self, address: Address, byte_size: usize, bits: u64) -> Step {
        self.write_bytes(address, &bits.to_le_bytes()[..byte_size])
    }

    /// The concatenated bursts of `region`.
    pub fn read_region(&mut self, region: Region) -> Step<Vec<u8>> {
        let mut bytes = self.allocate_bytes(region.get_byte_count())?;
        self.read_strided(region, &mut bytes, region.burst_bytes)?;
        Ok(bytes)
    }

    /// `bytes` has the concatenated bursts of `region`.
    pub fn write_region(&mut self, region: Region, bytes: &[u8]) -> Step {
        self.write_strided(region, bytes, region.burst_bytes)
    }

    /// Zeroed temporary storage whose size comes from the kernel.
    pub fn allocate_bytes(&self, byte_count: usize) -> Step<Vec<u8>> {
        self.check_access_size(byte_count)?;
        Ok(vec![0; byte_count])
    }

    /// Reads burst `i` of `region` to the offset `i * stride` of `bytes`.
    #[inline]
    pub fn read_strided(&mut self, region: Region, bytes: &mut [u8], stride: usize) -> Step {
        let region = if stride == region.burst_bytes { region.merge_bursts() } else { region };
        let Some(is_in_bounds) = self.begin_access(AccessKind::Read, region)? else { return Ok(()) };
        if !is_in_bounds {
            for index in 0..region.burst_count {
                bytes[index * stride..][..region.burst_bytes].fill(0);
            }
        }
        let mut copy = |memory: &[u8], first_offset| {
            for (source, index) in clip_bursts(region, first_offset, memory.len(), stride) {
                copy_burst(&mut bytes[index..][..source.len()], &memory[source]);
            }
        };
        match region.start.memory.get_on_chip_index() {
            Some(index) => copy(self.on_chip_memory.get_contents(index), region.start.offset),
            None => {
                let (index, first_offset) = split_global_address(region.start.offset);
                if let Some(buffer) = self.environment.global_memory.buffers.get(index) {
                    buffer.read_contents(|memory| copy(memory, first_offset));
                }
            }
        }
        Ok(())
    }

    /// Writes burst `i` of `region` from the offset `i * stride` of `bytes`. A `stride` of 0 repeats one burst.
    #[inline]
    pub fn write_strided(&mut self, region: Region, bytes: &[u8], stride: usize) -> Step {
        let region = if stride == region.burst_bytes { region.merge_bursts() } else { region };
        self.modify_bursts(AccessKind::Write, region, stride, |destination, index| {
            copy_burst(destination, &bytes[index..][..destination.len()]);
        })
    }

    /// Calls `update` on each burst of `region`, with the burst's offset in their concatenation. No other block
    /// accesses the buffer meanwhile. Without checks, a burst may be clipped at any byte.
    pub fn update_atomically(&mut self, region: Region, update: &mut dyn FnMut(&mut [u8], usize)) -> Step {
        self.modify_bursts(AccessKind::Atomic, region, region.burst_bytes, update)
    }

    #[inline]
    fn modify_bursts(
        &mut self,
        kind: AccessKind,
        region: Region,
        stride: usize,
        mut modify_burst: impl FnMut(&mut [u8], usize),
    ) -> Step {
        if self.begin_access(kind, region)?.is_none() {
            return Ok(());
        }
        let mut modify = |memory: &mut [u8], first_offset| {
            for (destination, index) in clip_bursts(region, first_offset, memory.len(), stride) {
                modify_burst(&mut memory[destination], index);
            }
        };
        match region.start.memory.get_on_chip_index() {
            Some(index) => modify(self.on_chip_memory.get_contents(index), region.start.offset),
            None => {
                let (index, first_offset) = split_global_address(region.start.offset);
                if let Some(buffer) = self.environment.global_memory.buffers.get(index)
                    && let written =
                        clip_bursts(region, first_offset, buffer.byte_count, stride).map(|(bytes, _)| bytes)
                    && !buffer.write_contents(written, |memory| modify(memory, first_offset))
                {
                    return self.fail(format_args!("it writes to `{}`, which is read-only", buffer.name));
                }
            }
        }
        Ok(())
    }

    /// With checks on, fails unless `address` is a multiple of `alignment` bytes. Each buffer starts aligned.
    #[inline]
    pub fn check_alignment(&self, address: Address, alignment: i64) -> Step {
        if self.has_checks() && address.offset % alignment != 0 {
            let (name, offset, _) = self.describe_address(address);
            return self
                .fail(format_args!("misaligned access: byte {offset} of {name} is not a multiple of {alignment}"));
        }
        Ok(())
    }

    #[inline]
    fn check_access_size(&self, byte_count: usize) -> Step {
        if byte_count > MAX_ACCESS_BYTES {
            return self.fail(format_args!("it accesses {byte_count} bytes; the limit is {MAX_ACCESS_BYTES}"));
        }
        Ok(())
    }

    /// Runs the checks. Returns whether `region` is in bounds, or `None` if it is empty.
    #[inline]
    fn begin_access(&mut self, kind: AccessKind, region: Region) -> Step<Option<bool>> {
        let byte_count = region.get_byte_count();
        if byte_count == 0 {
            return Ok(None);
        }
        self.check_access_size(byte_count)?;
        self.count_steps((byte_count / BYTES_PER_STEP).max(region.burst_count / 8) as u64)?;
        let (offset, capacity) = self.locate_address(region.start);
        let span = Region { start: Address { offset, ..region.start }, ..region }.get_span();
        let is_in_bounds = span.start >= 0 && span.end <= capacity as i64;
        if self.observes_accesses() {
            if !is_in_bounds && self.has_checks() {
                return self.fail_out_of_bounds(kind, region.start, span);
            }
            self.observe_access(kind, region, is_in_bounds)?;
        }
        Ok(Some(is_in_bounds))
    }

    #[cold]
    fn fail_out_of_bounds<T>(&self, kind: AccessKind, start: Address, span: Range<i64>) -> Step<T> {
        let verb = if kind == AccessKind::Read { "reads" } else { "writes" };
        let (name, _, capacity) = self.describe_address(start);
        self.fail(format_args!("out of bounds: it {verb} bytes {span:?} of {name}, which has {capacity} bytes"))
    }

    /// The offset of `address` in its on-chip memory or buffer, and the size of that.
    #[inline]
    fn locate_address(&self, address: Address) -> (i64, usize) {
        if let Some(index) = address.memory.get_on_chip_index() {
            return (address.offset, self.on_chip_memory.get_capacity(index));
        }
        let (index, offset) = split_global_address(address.offset);
        self.environment
            .global_memory
            .buffers
            .get(index)
            .map_or((address.offset, 0), |buffer| (offset, buffer.byte_count))
    }

    /// For diagnostics: the name of the on-chip memory or buffer of `address`, the offset in it, and its size.
    pub fn describe_address(&self, address: Address) -> (String, i64, usize) {
        let buffers = &self.environment.global_memory.buffers;
        let name = match (address.memory, buffers.get(split_global_address(address.offset).0)) {
            (MemoryId::Global, Some(buffer)) => format!("`{}`", buffer.name),
            (MemoryId::Global, None) => "unmapped global memory".into(),
            (memory, _) => format!("`{}` memory", memory.get_name()),
        };
        let (offset, capacity) = self.locate_address(address);
        (name, offset, capacity)
    }
}

/// The line of an operand fractal and that of an accumulator fractal are so short that a call of `memcpy` would dominate.
#[inline(always)]
fn copy_burst(destination: &mut [u8], source: &[u8]) {
    match source.len() {
        32 => destination[..32].copy_from_slice(&source[..32]),
        64 => destination[..64].copy_from_slice(&source[..64]),
        _ => destination.copy_from_slice(source),
    }
}

/// For each burst of `region`, which starts at `first_offset`: its part within `0..capacity`, and the index of that
/// part in a copy whose bursts are `stride` bytes apart.
#[inline]
fn clip_bursts(
    region: Region,
    first_offset: i64,
    capacity: usize,
    stride: usize,
) -> impl Iterator<Item = (Range<usize>, usize)> {
    (0..region.burst_count).filter_map(move |burst_index| {
        let offset = first_offset.wrapping_add(region.stride.wrapping_mul(burst_index as i64));
        let start = offset.max(0);
        let end = offset.saturating_add(region.burst_bytes as i64).min(capacity as i64);
        (start < end).then(|| (start as usize..end as usize, burst_index * stride + (start - offset) as usize))
    })
}
