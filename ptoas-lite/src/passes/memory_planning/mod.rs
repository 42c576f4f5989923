//! Memory planning: assigns an address to each tile and reserved buffer.
//! `docs/placement-and-sync.md` describes the design.

mod accumulators;
mod allocate;
mod checks;
mod fixed;
mod operands;
mod overflow;
mod packing;
mod scratch;
mod scratch_size;

use ptobc::Error;
use ptobc::ir::Module;
use ptobc::schema::ops;

use crate::analysis::call_graph::FunctionOrder;
use crate::analysis::intervals::ValueRanges;
use crate::analysis::liveness::ScratchPredicate;
use crate::analysis::memory;
use crate::{Emit, Options};

/// Whether the compiler or the kernel assigns tile addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// The compiler allocates each tile that has no address.
    #[default]
    Level2,
    /// The kernel specifies every address.
    Level3,
}

ptobc::option_values!(Level { Level2 = "level2", Level3 = "level3" });

/// `accesses_scratch` selects the ops whose `tmp` operand the back end accesses.
pub fn plan_memory(module: &mut Module, options: &Options, accesses_scratch: ScratchPredicate) -> Result<(), Error> {
    if !memory::has_tiles(module) && !module.may_contain_op(ops::PTO_RESERVE_BUFFER) {
        return Ok(());
    }
    let functions = FunctionOrder::from_module(module);
    let ranges = ValueRanges::analyze(module);
    checks::check_module(module, &ranges)?;
    if options.level == Level::Level2 {
        scratch::add_scratch_tiles(module, accesses_scratch);
    }
    allocate::allocate_tiles(module, &functions, &ranges, options, accesses_scratch)?;
    // For the other outputs the expansion checks this, at run time too.
    if options.emit == Emit::PtoIr {
        accumulators::check_addresses(module, &ranges)?;
    }
    Ok(())
}
