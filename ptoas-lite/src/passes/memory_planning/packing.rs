//! Assigns addresses in one memory to buffers with static sizes and live ranges.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

/// Allocation by size builds an interference graph, and is skipped if that would have more edges than this.
const MAX_INTERFERENCE_EDGES: usize = 1 << 22;

pub struct Buffer {
    /// A multiple of the memory's alignment, as are the ends of all free ranges.
    pub size: u64,
    pub live_range: Range<u64>,
}

/// An address within `free_ranges` for each buffer, such that buffers with overlapping live ranges are disjoint. The last
/// free range is unbounded, so the result exceeds `capacity` if no strategy fits.
pub fn assign_addresses(buffers: &[Buffer], free_ranges: &[Range<u64>], capacity: u64) -> Vec<u64> {
    debug_assert!(free_ranges.last().is_some_and(|range| range.end == u64::MAX));
    let mut order: Vec<usize> = (0..buffers.len()).collect();
    order.sort_by_key(|&index| (buffers[index].live_range.start, Reverse(buffers[index].size)));
    // Reusing memory adds dependencies between pipes, so the first attempt reuses none.
    let disjoint_addresses = allocate_linear_scan(buffers, &order, free_ranges, false);
    if get_end_address(buffers, &disjoint_addresses) <= capacity {
        return disjoint_addresses;
    }
    let scan_addresses = allocate_linear_scan(buffers, &order, free_ranges, true);
    let scan_end = get_end_address(buffers, &scan_addresses);
    if scan_end > capacity
        && sum_sizes(buffers, &find_peak_live_buffers(buffers)) <= capacity
        && let Some(addresses) = allocate_largest_first(buffers, &order, free_ranges)
        && get_end_address(buffers, &addresses) < scan_end
    {
        return addresses;
    }
    scan_addresses
}

/// The end address of the highest buffer.
pub fn get_end_address(buffers: &[Buffer], addresses: &[u64]) -> u64 {
    buffers.iter().zip(addresses).map(|(buffer, address)| address + buffer.size).max().unwrap_or(0)
}

pub fn sum_sizes(buffers: &[Buffer], indices: &[usize]) -> u64 {
    indices.iter().map(|&index| buffers[index].size).sum()
}

/// The indices of the buffers that are live at the first position of peak memory usage.
pub fn find_peak_live_buffers(buffers: &[Buffer]) -> Vec<usize> {
    let mut size_changes = Vec::with_capacity(2 * buffers.len());
    for buffer in buffers {
        size_changes.push((buffer.live_range.start, buffer.size as i64));
        size_changes.push((buffer.live_range.end, -(buffer.size as i64)));
    }
    size_changes.sort_unstable();
    let live_sizes = size_changes.iter().scan(0, |live_size, &(position, change)| {
        *live_size += change;
        Some((*live_size, Reverse(position)))
    });
    let (_, Reverse(peak_position)) = live_sizes.max().unwrap_or_default();
    (0..buffers.len()).filter(|&index| buffers[index].live_range.contains(&peak_position)).collect()
}

/// Linear scan with best fit. `order` sorts the buffers by the start of their live ranges. A buffer's memory is released
/// at the end of its live range only if `reuses_memory`.
fn allocate_linear_scan(
    buffers: &[Buffer],
    order: &[usize],
    free_ranges: &[Range<u64>],
    reuses_memory: bool,
) -> Vec<u64> {
    let mut addresses = vec![0; buffers.len()];
    let mut free_list = FreeList::default();
    for range in free_ranges {
        free_list.release_range(range.clone());
    }
    // A min-heap of the end position and the index of each live buffer.
    let mut active: BinaryHeap<Reverse<(u64, usize)>> = BinaryHeap::new();
    for &index in order {
        let buffer = &buffers[index];
        while let Some(&Reverse((end_position, expired))) = active.peek()
            && end_position <= buffer.live_range.start
        {
            active.pop();
            free_list.release_range(addresses[expired]..addresses[expired] + buffers[expired].size);
        }
        addresses[index] = free_list.allocate_best_fit(buffer.size);
        if reuses_memory {
            active.push(Reverse((buffer.live_range.end, index)));
        }
    }
    addresses
}

/// First fit by decreasing size: each buffer gets the lowest address that is free throughout its live range.
fn allocate_largest_first(buffers: &[Buffer], order: &[usize], free_ranges: &[Range<u64>]) -> Option<Vec<u64>> {
    let neighbors = build_interference_graph(buffers, order, free_ranges.len())?;
    let mut size_order = order.to_vec();
    size_order.sort_by_key(|&index| Reverse(buffers[index].size));
    let mut addresses = vec![None; buffers.len()];
    for index in size_order {
        let get_bounds = |&other: &usize| addresses[other].map(|start| (start, start + buffers[other].size));
        let fixed_bounds = free_ranges.windows(2).map(|pair| (pair[0].end, pair[1].start));
        let mut occupied: Vec<(u64, u64)> =
            neighbors[index].iter().filter_map(get_bounds).chain(fixed_bounds).collect();
        occupied.sort_unstable();
        let mut address = free_ranges.first()?.start;
        for (start, end) in occupied {
            if start < address + buffers[index].size {
                address = address.max(end);
            }
        }
        addresses[index] = Some(address);
    }
    addresses.into_iter().collect()
}

/// For each buffer, the buffers whose live ranges overlap its own. `None` above [`MAX_INTERFERENCE_EDGES`], toward which
/// each buffer also counts one edge for each free range.
fn build_interference_graph(buffers: &[Buffer], order: &[usize], free_range_count: usize) -> Option<Vec<Vec<usize>>> {
    let mut neighbors = vec![Vec::new(); buffers.len()];
    let mut active: Vec<usize> = Vec::new();
    let mut remaining_edges = MAX_INTERFERENCE_EDGES;
    for &index in order {
        active.retain(|&other| buffers[other].live_range.end > buffers[index].live_range.start);
        remaining_edges = remaining_edges.checked_sub(active.len() + free_range_count)?;
        for &other in &active {
            neighbors[other].push(index);
        }
        neighbors[index].extend(&active);
        active.push(index);
    }
    Some(neighbors)
}

#[derive(Default)]
struct FreeList {
    /// The end address of each free range, by its start address.
    ends: BTreeMap<u64, u64>,
    /// The size and start address of each free range.
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeList {
    /// Adds a free range, and coalesces it with adjacent ones.
    fn release_range(&mut self, Range { mut start, mut end }: Range<u64>) {
        if let Some((&previous_start, &previous_end)) = self.ends.range(..start).next_back()
            && previous_end == start
        {
            self.remove_range(previous_start);
            start = previous_start;
        }
        end = self.remove_range(end).unwrap_or(end);
        self.ends.insert(start, end);
        self.by_size.insert((end - start, start));
    }

    /// Removes the free range that begins at `start`, and returns its end.
    fn remove_range(&mut self, start: u64) -> Option<u64> {
        let end = self.ends.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        Some(end)
    }

    fn allocate_best_fit(&mut self, size: u64) -> u64 {
        let start = self.by_size.range((size, 0)..).next().map_or(0, |&(_, start)| start);
        if let Some(end) = self.remove_range(start).filter(|&end| end > start + size) {
            self.release_range(start + size..end);
        }
        start
    }
}
