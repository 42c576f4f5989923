//! Launch queries, assertions and traps.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use crate::machine::{CoreId, Machine, SUBBLOCK_COUNT};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_GET_BLOCK_IDX], |context| context.emit_query(|machine| machine.block_index.into())),
    (&[PTO_GET_BLOCK_NUM], |context| context.emit_query(|machine| machine.environment.options.block_count.into())),
    (&[PTO_GET_SUBBLOCK_IDX], |context| context.emit_query(|machine| machine.core.id.get_subblock().into())),
    (&[PTO_GET_SUBBLOCK_NUM], |context| context.emit_query(|machine| get_subblock_count(machine).into())),
    // There is no cache, so an address is its own uncached alias.
    (&[PTO_GET_L2_CACHE_OFFSET], |context| context.get_result_slots().map(drop)),
    (&[PTO_ASSERT, CF_ASSERT], compile_assert),
    (&[PTO_TRAP], |context| context.emit(|machine| machine.fail("the kernel trapped"))),
];

impl OpContext<'_, '_> {
    /// Sets the op's only result, an integer, to the value of `query`.
    pub fn emit_query(&mut self, query: fn(&Machine) -> u64) -> Result {
        let result = self.get_result(0);
        let result = self.get_value_scalar(result)?;
        self.emit(move |machine| {
            machine.set_bits(result, query(machine));
            Ok(())
        })
    }
}

/// The number of cores of the running core's kind in its block. A kernel for vector core 0 alone has one.
pub fn get_subblock_count(machine: &Machine) -> u8 {
    if machine.core.id == CoreId::Cube || machine.core_ids == [CoreId::Vector(0)] { 1 } else { SUBBLOCK_COUNT }
}

fn compile_assert(context: &mut OpContext) -> Result {
    let condition = context.get_all_operands()[0];
    let condition = context.get_value_scalar(condition)?;
    context.mark_read(&[fields::MESSAGE, fields::MSG]);
    let message = match context.op.string(fields::MESSAGE).or(context.op.string(fields::MSG)) {
        Some(text) => format!("assertion failed: {}", String::from_utf8_lossy(text).escape_debug()),
        None => "assertion failed".into(),
    };
    context.emit(move |machine| if machine.get_bool(condition) { Ok(()) } else { machine.fail(&message) })
}
