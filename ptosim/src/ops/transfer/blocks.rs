//! Transfers within the chip, whose lengths and gaps are in blocks.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::BLOCK_BYTES;
use ptobc::target::control_words::{Layout, l1, ub};

use super::loops::LoopNest;
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MTE_UB_UB, PTO_COPY_UBUF_TO_UBUF], |context| compile_block_copy(context, ub::LOCAL_BURSTS)),
    (&[PTO_MTE_UB_L1, PTO_COPY_UBUF_TO_CBUF, PTO_MTE_L1_UB, PTO_COPY_CBUF_TO_UBUF], |context| {
        compile_block_copy(context, l1::UB_BURSTS)
    }),
];

/// `burst_count` bursts of `length` units, which are `gap` units apart.
pub fn make_gapped_region(start: Address, burst_count: usize, length: usize, gap: usize, unit_bytes: usize) -> Region {
    Region { start, burst_bytes: length * unit_bytes, burst_count, stride: ((length + gap) * unit_bytes) as i64 }
}

fn compile_block_copy(context: &mut OpContext, layout: Layout) -> Result {
    let pointers = context.get_endpoints()?;
    let field_names = [fields::N_BURST, fields::LEN_BURST, fields::SRC_STRIDE, fields::DST_STRIDE];
    let operand_names = match context.op.kind() {
        PTO_MTE_L1_UB => [fields::N_BURST, fields::LEN_BURST, fields::NBURST_SRC_STRIDE, fields::NBURST_DST_STRIDE],
        _ => field_names,
    };
    let bursts = context.get_renamed_control_fields(&[layout], field_names, operand_names)?;
    let loops = LoopNest::from_clauses(context)?;
    context.mark_read(&[fields::SID]);
    context.emit(move |machine| {
        let [burst_count, length, gaps @ ..] = machine.get_control_fields(&bursts);
        let endpoints = pointers.map(|pointer| machine.get_address(pointer));
        loops.run_iterations(machine, endpoints, &|machine, endpoints| {
            let make_region = |side: usize| {
                make_gapped_region(endpoints[side], burst_count, length, gaps[side], BLOCK_BYTES as usize)
            };
            copy_blocks(machine, [0, 1].map(make_region))
        })
    })
}

fn copy_blocks(machine: &mut Machine, [source, destination]: [Region; 2]) -> Step {
    machine.check_burst_alignment(source)?;
    machine.check_burst_alignment(destination)?;
    let bytes = machine.read_region(source)?;
    machine.write_region(destination, &bytes)
}
