//! Shadow memory: for each byte, the last instruction that accessed it.

use std::ops::Range;

use foldhash::HashMap;

pub const BLOCK_BYTES: usize = ptobc::target::BLOCK_BYTES as usize;
const BLOCKS_PER_PAGE: usize = 256;

/// Marks a block whose bytes have different stamps.
const SPLIT_FLAG: u64 = 1;
const TAIL_FLAG: u64 = 2;
const INSTRUCTION_SHIFT: u32 = 2;
const TIME_SHIFT: u32 = 24;

/// The number of instructions that a stamp can distinguish.
pub const MAX_INSTRUCTION_COUNT: usize = 1 << (TIME_SHIFT - INSTRUCTION_SHIFT);
pub const MAX_TIME: u64 = u64::MAX >> TIME_SHIFT;

/// A time and an instruction index, ordered by time. The default precedes every access.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

impl Stamp {
    #[inline]
    pub fn new(time: u64, instruction_index: usize) -> Self {
        Self(time << TIME_SHIFT | (instruction_index as u64) << INSTRUCTION_SHIFT)
    }

    #[inline]
    pub fn get_time(self) -> u64 {
        self.0 >> TIME_SHIFT
    }

    #[inline]
    pub fn get_instruction_index(self) -> usize {
        (self.0 >> INSTRUCTION_SHIFT) as usize % MAX_INSTRUCTION_COUNT
    }

    /// Whether the bytes are beyond the first block of a register load.
    pub fn is_tail(self) -> bool {
        self.0 & TAIL_FLAG != 0
    }

    #[inline]
    fn is_split(self) -> bool {
        self.0 & SPLIT_FLAG != 0
    }
}

/// Has a stamp for each block, and one for each byte of the blocks that were last accessed in part.
#[derive(Default)]
pub struct StampMap {
    /// A split block has the latest stamp of its bytes.
    pages: Vec<Option<Box<[Stamp; BLOCKS_PER_PAGE]>>>,
    /// By block. An entry is valid while its block is split.
    split_blocks: HashMap<usize, [Stamp; BLOCK_BYTES]>,
}

impl StampMap {
    /// `stamp` must be the latest so far. With `marks_tail`, the blocks after the first become a tail.
    #[inline]
    pub fn set_stamp(&mut self, bytes: Range<usize>, stamp: Stamp, marks_tail: bool) {
        let later_stamp = if marks_tail { Stamp(stamp.0 | TAIL_FLAG) } else { stamp };
        match find_aligned_blocks(&bytes) {
            Some((page_index, blocks)) => {
                let stamps = &mut self.get_page_mut(page_index)[blocks];
                stamps.fill(later_stamp);
                stamps[0] = stamp;
            }
            None => self.set_unaligned_stamp(bytes, stamp, later_stamp),
        }
    }

    /// `later_stamp` is for the blocks after the first.
    #[inline(never)]
    fn set_unaligned_stamp(&mut self, bytes: Range<usize>, stamp: Stamp, later_stamp: Stamp) {
        let whole_blocks = bytes.start.div_ceil(BLOCK_BYTES)..bytes.end / BLOCK_BYTES;
        if whole_blocks.start > whole_blocks.end {
            return self.set_partial_block(bytes, stamp);
        }
        if !bytes.start.is_multiple_of(BLOCK_BYTES) {
            self.set_partial_block(bytes.start..whole_blocks.start * BLOCK_BYTES, stamp);
        }
        for (page_index, blocks) in split_into_pages(whole_blocks.clone()) {
            let starts_access = (page_index * BLOCKS_PER_PAGE + blocks.start) * BLOCK_BYTES == bytes.start;
            let stamps = &mut self.get_page_mut(page_index)[blocks];
            stamps.fill(later_stamp);
            if starts_access {
                stamps[0] = stamp;
            }
        }
        if !bytes.end.is_multiple_of(BLOCK_BYTES) {
            self.set_partial_block(whole_blocks.end * BLOCK_BYTES..bytes.end, later_stamp);
        }
    }

    fn set_partial_block(&mut self, bytes: Range<usize>, stamp: Stamp) {
        let block = bytes.start / BLOCK_BYTES;
        let block_stamp = &mut self.get_page_mut(block / BLOCKS_PER_PAGE)[block % BLOCKS_PER_PAGE];
        let previous = std::mem::replace(block_stamp, Stamp(stamp.0 | SPLIT_FLAG));
        let byte_stamps = self.split_blocks.entry(block).or_default();
        if !previous.is_split() {
            byte_stamps.fill(previous);
        }
        byte_stamps[bytes.start % BLOCK_BYTES..][..bytes.len()].fill(stamp);
    }

    #[inline]
    fn get_page_mut(&mut self, index: usize) -> &mut [Stamp; BLOCKS_PER_PAGE] {
        if self.pages.len() <= index {
            self.pages.resize(index + 1, None);
        }
        self.pages[index].get_or_insert_with(allocate_page)
    }

    /// Calls `visit` with each maximal range within `bytes` that one instruction accessed after `time`. Its stamp is a
    /// tail only if all of the range is.
    #[inline]
    pub fn visit_later_runs(&self, bytes: Range<usize>, time: u64, mut visit: impl FnMut(Range<usize>, Stamp)) {
        let limit = Stamp(time << TIME_SHIFT | !(u64::MAX << TIME_SHIFT));
        if let Some((page_index, blocks)) = find_aligned_blocks(&bytes) {
            let Some(Some(page)) = self.pages.get(page_index) else { return };
            let stamps = &page[blocks];
            let first = stamps[0];
            // One earlier instruction usually accessed all of the bytes.
            if !first.is_split() && stamps.iter().all(|stamp| stamp.0 == first.0 || stamp.0 == first.0 | TAIL_FLAG) {
                if first > limit {
                    visit(bytes, first);
                }
                return;
            }
        }
        self.scan_blocks(bytes, limit, &mut visit);
    }

    #[inline(never)]
    fn scan_blocks(&self, bytes: Range<usize>, limit: Stamp, visit: &mut dyn FnMut(Range<usize>, Stamp)) {
        let mut run = 0..0;
        let mut run_stamp = Stamp::default();
        let mut extend_run = |part: Range<usize>, stamp: Stamp| {
            if part.start == run.end && stamp.0 | TAIL_FLAG == run_stamp.0 | TAIL_FLAG {
                run.end = part.end;
                run_stamp.0 &= stamp.0;
                return;
            }
            if !run.is_empty() {
                visit(run.clone(), run_stamp);
            }
            run = part;
            run_stamp = stamp;
        };
        for (page_index, blocks) in split_into_pages(bytes.start / BLOCK_BYTES..bytes.end.div_ceil(BLOCK_BYTES)) {
            let Some(Some(page)) = self.pages.get(page_index) else { continue };
            for (index, &stamp) in blocks.clone().zip(&page[blocks]).filter(|&(_, &stamp)| stamp > limit) {
                let block = page_index * BLOCKS_PER_PAGE + index;
                let part = bytes.start.max(block * BLOCK_BYTES)..bytes.end.min((block + 1) * BLOCK_BYTES);
                if !stamp.is_split() {
                    extend_run(part, stamp);
                    continue;
                }
                let byte_stamps = &self.split_blocks[&block];
                for byte in part.filter(|byte| byte_stamps[byte % BLOCK_BYTES] > limit) {
                    extend_run(byte..byte + 1, byte_stamps[byte % BLOCK_BYTES]);
                }
            }
        }
        if !run.is_empty() {
            visit(run, run_stamp);
        }
    }
}

#[cold]
#[inline(never)]
fn allocate_page() -> Box<[Stamp; BLOCKS_PER_PAGE]> {
    Box::new([Stamp::default(); BLOCKS_PER_PAGE])
}

/// If `bytes` are whole blocks of one page: the index of the page, and the blocks within it.
#[inline]
fn find_aligned_blocks(bytes: &Range<usize>) -> Option<(usize, Range<usize>)> {
    let first_block = bytes.start / BLOCK_BYTES;
    let start = first_block % BLOCKS_PER_PAGE;
    let end = start + (bytes.end - bytes.start) / BLOCK_BYTES;
    let is_aligned = (bytes.start | bytes.end).is_multiple_of(BLOCK_BYTES);
    (is_aligned && end <= BLOCKS_PER_PAGE).then_some((first_block / BLOCKS_PER_PAGE, start..end))
}

#[inline]
fn split_into_pages(blocks: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    crate::memory::split_into_chunks::<BLOCKS_PER_PAGE>(blocks)
}
