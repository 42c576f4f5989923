//! The totals of a profile.

use std::cmp::Reverse;
use std::fmt;

use ptobc::ir::Module;
use ptobc::target::PIPES;
use serde::Serialize;

use super::Profile;
use crate::machine::CoreId;
use crate::memory::MemoryId;

/// It displays as the text of `ptosim --summary`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The estimated cycles of the longest block.
    pub cycles: u64,
    /// The pipes that did any work.
    pub pipes: Vec<PipeLoad>,
    /// The on-chip memories that were accessed.
    pub memories: Vec<MemoryUse>,
    /// The name of each op, and how often it was executed; the most frequent first. Control flow is not counted.
    pub op_counts: Vec<(&'static str, u64)>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PipeLoad {
    /// `cube`, `vector0` or `vector1`.
    pub core: &'static str,
    pub pipe: &'static str,
    /// Summed over all blocks.
    pub busy_cycles: u64,
    /// The fraction of the blocks' cycles for which it was busy.
    pub load: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MemoryUse {
    pub core: &'static str,
    pub memory: &'static str,
    /// The end of the highest access of any block.
    pub peak_bytes: u64,
    pub capacity: u64,
}

pub(super) fn get_core_name(core: CoreId) -> &'static str {
    ["cube", "vector0", "vector1"][core.get_index()]
}

impl Profile {
    /// `module` is the one that was run.
    pub fn summarize(&self, module: &Module) -> Summary {
        let mut pipes = Vec::new();
        for (core, core_cycles) in CoreId::ALL.into_iter().zip(self.busy_cycles) {
            for (pipe, busy_cycles) in PIPES.into_iter().zip(core_cycles).filter(|&(_, cycles)| cycles > 0) {
                let load = busy_cycles as f64 / self.total_cycle_count as f64;
                pipes.push(PipeLoad { core: get_core_name(core), pipe: pipe.name(), busy_cycles, load });
            }
        }
        let mut memories = Vec::new();
        for (id, peak_bytes) in MemoryId::ON_CHIP.into_iter().zip(self.peak_bytes).filter(|&(_, peak)| peak > 0) {
            let Some(memory) = id.to_memory() else { continue };
            let core = get_core_name(if let MemoryId::Vector(subblock) = id {
                CoreId::Vector(subblock)
            } else {
                CoreId::Cube
            });
            memories.push(MemoryUse {
                core,
                memory: id.get_name(),
                peak_bytes,
                capacity: memory.get_capacity(module.target()),
            });
        }
        let mut op_counts: Vec<_> = self.op_counts.iter().map(|(kind, &count)| (kind.name(), count)).collect();
        op_counts.sort_by_key(|&(name, count)| (Reverse(count), name));
        Summary { cycles: self.max_cycle_count, pipes, memories, op_counts }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{} cycles, estimated by a simple model and not measured on a device", self.cycles)?;
        writeln!(formatter, "\n{:<26}{:>12}{:>10}", "pipe", "busy cycles", "load")?;
        for PipeLoad { core, pipe, busy_cycles, load } in &self.pipes {
            writeln!(formatter, "{core:<9}{pipe:<17}{busy_cycles:>12}{:>9.0}%", 100.0 * load)?;
        }
        writeln!(formatter, "\n{:<26}{:>12}{:>10}", "memory", "peak bytes", "capacity")?;
        for MemoryUse { core, memory, peak_bytes, capacity } in &self.memories {
            writeln!(formatter, "{core:<9}{memory:<17}{peak_bytes:>12}{capacity:>10}")?;
        }
        writeln!(formatter, "\n{:<26}{:>12}", "op", "executions")?;
        self.op_counts.iter().try_for_each(|(name, count)| writeln!(formatter, "{name:<26}{count:>12}"))
    }
}
