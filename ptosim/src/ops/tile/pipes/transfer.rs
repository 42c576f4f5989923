//! The ops that claim, push, pop and free the entries of a pipe.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Pipe, fields};
use ptobc::target::{Core, is_view};

use super::channel::{Credit, PipeName, Port};
use super::entries::Share;
use crate::machine::{CoreId, Machine, SUBBLOCK_COUNT, Step};
use crate::ops::tile::ViewDescriptor;
use crate::ops::tile::allocate::get_valid_operands;
use crate::program::{OpContext, OpEntry, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (&[PTO_TALLOC, PTO_TALLOC_TO_AIV, PTO_TALLOC_TO_AIC], |context| compile_view_binding(context, fields::ENTRY, true)),
    (&[PTO_TPUSH, PTO_TPUSH_TO_AIV, PTO_TPUSH_TO_AIC], compile_push),
    (&[PTO_TPOP, PTO_TPOP_FROM_AIC, PTO_TPOP_FROM_AIV], compile_pop),
    (&[PTO_TFREE, PTO_TFREE_FROM_AIC, PTO_TFREE_FROM_AIV], compile_free),
];

/// The fields that every transfer has.
#[derive(Clone, Copy)]
struct Transfer {
    id: i64,
    handle: Option<Scalar>,
    split: i64,
    subblock: Option<Scalar>,
    is_producer: bool,
}

impl Transfer {
    fn resolve(context: &mut OpContext, is_producer: bool) -> Result<Self> {
        Ok(Self {
            id: context.find_int(fields::ID).unwrap_or_default(),
            handle: context.get_optional(fields::PIPE_HANDLE, OpContext::get_scalar)?,
            split: context.find_int(fields::SPLIT).unwrap_or_default(),
            subblock: context.get_optional(fields::AIV_SUBBLOCKID, OpContext::get_scalar)?,
            is_producer,
        })
    }

    fn get_port(&self, machine: &Machine) -> Step<Port> {
        let name = self.handle.map_or(PipeName::Id(self.id), |handle| PipeName::Handle(machine.get_int(handle)));
        machine.get_port(name, self.is_producer, self.split != 0)
    }

    fn get_share(&self, machine: &Machine) -> Step<Share> {
        let subblock = self.subblock.map_or(machine.core.id.get_subblock().into(), |index| machine.get_int(index));
        if !(0..SUBBLOCK_COUNT.into()).contains(&subblock) {
            return machine.fail(format_args!("`aiv_subblockid` is {subblock}; expected 0 or 1"));
        }
        Ok(Share {
            axis: (self.split > 0).then(|| (self.split as usize - 1) % 2),
            is_odd: self.split > 2,
            subblock: (machine.core.id != CoreId::Cube).then_some(subblock as usize),
        })
    }
}

/// The pipe that fills a slot.
fn get_push_pipe(context: &OpContext) -> Pipe {
    if context.core == Core::Cube { Pipe::Fix } else { Pipe::Mte3 }
}

/// Points the view `name` at the next slot of a producer or of a consumer.
fn compile_view_binding(context: &mut OpContext, name: FieldName, is_producer: bool) -> Result {
    let transfer = Transfer::resolve(context, is_producer)?;
    let view = context.get_view(name)?;
    let declared = ViewDescriptor::new_dense(0, context.get_type(name)?.shape().unwrap_or_default());
    let push_pipe = get_push_pipe(context);
    context.emit(move |machine| {
        let port = transfer.get_port(machine)?;
        let endpoint =
            if is_producer { machine.claim_slot(port, push_pipe)? } else { machine.pop_slot(port, Pipe::Mte2)? };
        let element_bytes = view.element.get_byte_size() as i64;
        let descriptor = endpoint.locate_view(machine, declared, element_bytes, transfer.get_share(machine)?)?;
        machine.set(view.slot, descriptor);
        Ok(())
    })
}

/// A view is filled already, and only published.
fn compile_push(context: &mut OpContext) -> Result {
    let transfer = Transfer::resolve(context, true)?;
    let is_tile = !is_view(context.get_type(fields::TILE)?);
    let tile = is_tile.then(|| context.get_tile(fields::TILE)).transpose()?;
    let pipe = get_push_pipe(context);
    context.emit(move |machine| {
        let port = transfer.get_port(machine)?;
        if let Some(tile) = tile {
            let endpoint = machine.claim_slot(port, pipe)?;
            endpoint.write_tile(machine, tile, transfer.get_share(machine)?)?;
        }
        machine.send_credit(port, Credit::Entry, pipe);
        Ok(())
    })
}

fn compile_pop(context: &mut OpContext) -> Result {
    if is_view(context.get_type(fields::TILE)?) {
        return compile_view_binding(context, fields::TILE, false);
    }
    let transfer = Transfer::resolve(context, false)?;
    let tile = context.get_tile(fields::TILE)?;
    let valid = get_valid_operands(context)?;
    let pipe = context.op.pipe().unwrap_or(Pipe::S);
    context.emit(move |machine| {
        let port = transfer.get_port(machine)?;
        let endpoint = machine.pop_slot(port, pipe)?;
        if transfer.handle.is_none() {
            machine.set_descriptor(tile, tile.make_descriptor(0, machine.get_valid_sizes(valid)))?;
        }
        endpoint.bind_tile(machine, tile, transfer.get_share(machine)?)?;
        // A slot in global memory is free once the tile is loaded.
        if endpoint.global_slot.is_some() {
            machine.free_slot(port, pipe);
        }
        Ok(())
    })
}

/// The slot is free once the pipe that reads it has finished its earlier work.
fn compile_free(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::ENTRY]);
    let transfer = Transfer::resolve(context, false)?;
    let local_pipe = if context.core == Core::Cube { Pipe::Mte1 } else { Pipe::V };
    context.emit(move |machine| {
        let port = transfer.get_port(machine)?;
        let is_global = machine.get_endpoint(port).global_slot.is_some();
        machine.free_slot(port, if is_global { Pipe::Mte2 } else { local_pipe });
        Ok(())
    })
}
