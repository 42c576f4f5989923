//! Copies within global memory by the SDMA engine. A copy is complete when its op returns.

use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, fields};

use crate::limits::MAX_ACCESS_BYTES;
use crate::memory::Region;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    // A session only configures the engine, so it has no state here.
    (&[PTO_SESSION_INIT], |context| context.get_pointer(fields::TEMPLATE_GM).map(drop)),
    (&[PTO_SDMA_GM_GM], compile_copy),
];

fn compile_copy(context: &mut OpContext) -> Result {
    let pointers = context.get_endpoints()?;
    let byte_count = context.get_scalar(fields::NBYTES)?;
    let record = context.get_pointer(fields::CQ_RECORD)?;
    context.mark_read(&[fields::SESSION, fields::BLOCK_BYTES, fields::CHANNEL_IDX, fields::SOFT_PUT]);
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        let [source, destination] = pointers.map(|pointer| machine.get_address(pointer));
        let byte_count = machine.get_int(byte_count);
        if byte_count < 0 {
            return machine.fail(format_args!("`nbytes` is {byte_count}, which is negative"));
        }
        for offset in (0..byte_count).step_by(MAX_ACCESS_BYTES) {
            let chunk_bytes = MAX_ACCESS_BYTES.min((byte_count - offset) as usize);
            let bytes = machine.read_region(Region::new_contiguous(source.add_bytes(offset), chunk_bytes))?;
            machine.write_bytes(destination.add_bytes(offset), &bytes)?;
        }
        // A null record means that there is nothing to wait for.
        machine.set_int(record.address, 0);
        Ok(())
    })
}
