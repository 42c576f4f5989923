//! Maps all memory spaces into one linear address space, so that the footprint of an access is a range.

use std::ops::Range;

use ptobc::ir::{Module, ValueId};
use ptobc::schema::{Space, Target};

use crate::analysis::aliases::{AliasAnalysis, Origin};
use crate::analysis::intervals::ValueRanges;
use crate::analysis::memory::{SIZE_LIMIT, get_constant_bytes};

/// The number of linear addresses of each memory space.
const SPACE_SIZE: u64 = SIZE_LIMIT << 8;
/// The offset, within a space, of the buffers that have no static address but alias no other. Each has length 1.
const DISJOINT_BASE: u64 = SPACE_SIZE / 2;

pub struct AddressMap {
    aliases: AliasAnalysis,
    /// For each root: the range that it may cover, and whether it is known to start at the start of that range.
    roots: Vec<(Range<u64>, bool)>,
}

impl AddressMap {
    pub fn analyze_module(module: &Module, ranges: &ValueRanges) -> Self {
        let aliases = AliasAnalysis::analyze_module(module, ranges);
        let compute_root_range = |index: usize| {
            let root = &aliases.roots[index];
            let static_range = match root.origin {
                _ if root.is_reassigned => None,
                Origin::Phi => return None,
                Origin::Allocation(op) => get_constant_bytes(module.op(op), ranges),
                Origin::Parameter if root.space == Space::Gm => Some(get_disjoint_range(index + 1)),
                Origin::Popped if module.target() == Some(Target::A5) => Some(get_disjoint_range(index + 1)),
                // On other targets a pop copies the entry to a local slot, which an earlier pop may have filled.
                Origin::Popped => Some(get_disjoint_range(0)),
                Origin::Parameter | Origin::Unknown => None,
            };
            let has_static_start = static_range.is_some();
            Some((to_linear_range(root.space, static_range.unwrap_or(0..SPACE_SIZE)), has_static_start))
        };
        let root_ranges: Vec<_> = (0..aliases.roots.len()).map(compute_root_range).collect();
        let class_ranges = aliases.compute_class_ranges(|index| Some(root_ranges[index].as_ref()?.0.clone()));
        // A phi may refer to any member of its alias class.
        let roots = aliases.roots.iter().zip(root_ranges).map(|(root, range)| {
            range.unwrap_or_else(|| {
                (class_ranges[root.alias_class].clone().unwrap_or(to_linear_range(root.space, 0..SPACE_SIZE)), false)
            })
        });
        Self { roots: roots.collect(), aliases }
    }

    /// `None` for a value that refers to no memory.
    pub fn get_range(&self, value: ValueId) -> Option<Range<u64>> {
        let reference = self.aliases.get_reference(value)?;
        Some(match (&self.roots[reference.root], &reference.byte_range) {
            ((root_range, true), Some(window)) if root_range.start % SPACE_SIZE < DISJOINT_BASE => {
                root_range.start + window.bytes.start..root_range.start + window.bytes.end
            }
            ((root_range, _), _) => root_range.clone(),
        })
    }
}

fn get_disjoint_range(index: usize) -> Range<u64> {
    let start = DISJOINT_BASE + index as u64;
    start..start + 1
}

fn to_linear_range(space: Space, bytes: Range<u64>) -> Range<u64> {
    let start = space as u64 * SPACE_SIZE;
    start + bytes.start..start + bytes.end
}
