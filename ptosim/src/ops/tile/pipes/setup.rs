//! The ops that reserve a pipe's memory, open it, and set its scales.

use ptobc::ir::{Attr, Op};
use ptobc::schema::cases::{FixpipeLayout, FixpipeQuant, FixpipeRelu};
use ptobc::schema::ops::*;
use ptobc::schema::{CaseEnum, FieldName, Target, fields};
use ptobc::target::control_words::fixpipe;
use ptobc::target::is_view;

use super::channel::{Configuration, Direction, Endpoint, PipeName, PushConversion};
use crate::element::ElementType;
use crate::machine::Machine;
use crate::ops::tile::ViewDescriptor;
use crate::ops::tile::accumulator::Scales;
use crate::program::{OpContext, OpEntry, Result, Scalar, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_RESERVE_BUFFER, PTO_IMPORT_RESERVED_BUFFER], compile_reserved_address),
    (
        &[PTO_AIC_INITIALIZE_PIPE, PTO_AIV_INITIALIZE_PIPE, PTO_INITIALIZE_L2L_PIPE, PTO_INITIALIZE_L2G2L_PIPE],
        compile_open,
    ),
    (&[PTO_SET_QUANT_SCALAR, PTO_SET_QUANT_VECTOR], compile_set_scales),
];

/// The directions, and their bits in `dir_mask`.
const DIRECTIONS: [(Direction, i64); 2] = [(Direction::CubeToVector, 1), (Direction::VectorToCube, 2)];

/// The `pto.reserve_buffer` that a `pto.import_reserved_buffer` refers to.
fn find_reservation(import: Op) -> Option<Op> {
    let module = import.module();
    let Attr::Symbol(path) = import.attr(fields::PEER_FUNC)? else { return None };
    let function_name = module.text(*path.last()?);
    let mut is_reservation =
        |op: Op| op.kind() == PTO_RESERVE_BUFFER && op.string(fields::NAME) == import.string(fields::NAME);
    let functions = module.root().modules().into_iter().flat_map(Op::children);
    functions
        .filter(|function| function.string(fields::SYM_NAME) == Some(function_name.as_bytes()))
        .find_map(|function| function.find(&mut is_reservation))
}

fn compile_reserved_address(context: &mut OpContext) -> Result {
    context.mark_read(&[
        fields::NAME,
        fields::PEER_FUNC,
        fields::SIZE,
        fields::LOCATION,
        fields::AUTO_ALLOC,
        fields::BASE,
    ]);
    let is_import = context.op.kind() == PTO_IMPORT_RESERVED_BUFFER;
    let Some(reservation) = (if is_import { find_reservation(context.op) } else { Some(context.op) }) else {
        return context.reject("its `peer_func` is not in the module, or reserves no buffer of this `name`");
    };
    let base = context.require_some(reservation.int(fields::BASE), "for a buffer that has no `base`")?;
    let address = context.get_scalar(fields::ADDR)?;
    context.emit(move |machine| {
        machine.set_int(address, base);
        Ok(())
    })
}

/// An operand that locates slots: an integer, pointer or memref, or a view of one slot.
#[derive(Clone, Copy)]
enum SlotOperand {
    Address(Scalar),
    View(Slot<ViewDescriptor>),
}

impl SlotOperand {
    fn resolve(context: &mut OpContext, name: FieldName) -> Result<Self> {
        let ty = context.get_type(name)?;
        if is_view(ty) {
            return context.get_slot(name).map(Self::View);
        }
        Ok(Self::Address(if ty.element().is_some() {
            context.get_pointer(name)?.address
        } else {
            context.get_scalar(name)?
        }))
    }

    fn get_first_slot(self, machine: &Machine) -> ViewDescriptor {
        match self {
            Self::Address(address) => ViewDescriptor::new(machine.get_int(address), &[0], &[1]),
            Self::View(view) => machine.get(view),
        }
    }
}

/// Whether the vector cores pop `ui8` from the pipe whose cube end has the same epilogue and `id` as `initializer`.
fn pops_unsigned_bytes(initializer: Op) -> bool {
    let module = initializer.module();
    let is_unsigned_pop = |op: Op| {
        let tile = op.field_type(fields::TILE).and_then(|ty| ty.as_tile());
        let is_same_pipe = op.kind() == PTO_TPOP
            || op.kind() == PTO_TPOP_FROM_AIC && op.int(fields::ID) == initializer.int(fields::ID);
        is_same_pipe && tile.is_some_and(|tile| ElementType::from_type(&module[tile.element]) == Some(ElementType::U8))
    };
    let has_epilogue = |op: Op| op.attr_id(fields::ACC_PUSH_EPILOGUE) == initializer.attr_id(fields::ACC_PUSH_EPILOGUE);
    let mut functions = module.root().modules().into_iter().flat_map(Op::children).filter(|op| op.kind() == FUNC_FUNC);
    functions.any(|function| {
        function.find(&mut { has_epilogue }).is_some() && function.find(&mut { is_unsigned_pop }).is_some()
    })
}

fn find_conversion(context: &OpContext) -> Option<PushConversion> {
    use FixpipeQuant::*;
    let epilogue = context.find_attr(fields::ACC_PUSH_EPILOGUE)?;
    let get_case_value = |name| match context.module[epilogue.get_field(name)?] {
        Attr::Enum { value, .. } => Some(value),
        _ => None,
    };
    let result_type = match FixpipeQuant::from_value(get_case_value(fields::QUANT)?)? {
        NoConvert => None,
        F32F16 | Deqf16Scalar | Deqf16Vec | Qf322f16PreScalar => Some(ElementType::F16),
        F32Bf16 | Qf322bf16PreScalar | Qs322bf16PreScalar | Qs322bf16PreVec => Some(ElementType::Bf16),
        Req8Scalar | Qf322b8PreScalar if pops_unsigned_bytes(context.op) => Some(ElementType::U8),
        Req8Scalar | Qf322b8PreScalar | Req8Vec | Qf322b8PreVec => Some(ElementType::I8),
        Qf322hif8PreScalar => Some(ElementType::Hif8),
        Qf322fp8PreScalar => Some(ElementType::F8E4M3),
    };
    let has_relu = FixpipeRelu::from_value(get_case_value(fields::RELU)?)? == FixpipeRelu::NormalRelu;
    Some(PushConversion { layout: FixpipeLayout::from_value(get_case_value(fields::LAYOUT)?)?, result_type, has_relu })
}

fn compile_open(context: &mut OpContext) -> Result {
    // Each transfer has its own `split`, and the simulator pairs the ends of a pipe by address.
    context.mark_read(&[fields::NOSPLIT, fields::FLAG_BASE, fields::GM_SLOT_BUFFER]);
    let direction_mask = context.find_int(fields::DIR_MASK).unwrap_or_default();
    let is_bidirectional = DIRECTIONS.iter().all(|&(_, bit)| direction_mask & bit != 0);
    let get_count = |name, default| context.find_int(name).map_or(default, |count| count as u32 as usize);
    let slot_count = get_count(fields::SLOT_NUM, if is_bidirectional { 4 } else { 8 });
    let configuration = Configuration {
        slot_bytes: get_count(fields::SLOT_SIZE, 0) as i64,
        slot_count,
        local_slot_count: get_count(fields::LOCAL_SLOT_NUM, slot_count),
        is_bidirectional,
        conversion: find_conversion(context),
    };
    let handle = context.get_optional(fields::PIPE, OpContext::get_scalar)?;
    let has_view = context.op.operand(fields::GM_SLOT_TENSOR).is_some();
    let is_a5 = context.module.target() == Some(Target::A5);
    let (global_name, local_names) = match handle {
        Some(_) => (
            fields::GM_ADDR,
            [fields::LOCAL_ADDR, if is_bidirectional { fields::PEER_LOCAL_ADDR } else { fields::LOCAL_ADDR }],
        ),
        // An A5 passes tiles from one local memory to the other, and leaves `gm_slot_buffer` unused.
        None if has_view || is_a5 => (fields::GM_SLOT_TENSOR, [fields::C2V_CONSUMER_BUF, fields::V2C_CONSUMER_BUF]),
        None => (fields::GM_SLOT_BUFFER, [fields::C2V_CONSUMER_BUF, fields::V2C_CONSUMER_BUF]),
    };
    let global_slots = context.get_optional(global_name, SlotOperand::resolve)?;
    if global_slots.is_none() && !is_a5 {
        return context.reject("a pipe on A2/A3 needs slots in global memory");
    }
    let local_slots = [
        context.get_optional(local_names[0], SlotOperand::resolve)?,
        context.get_optional(local_names[1], SlotOperand::resolve)?,
    ];
    let id = if handle.is_some() {
        context.op.int(fields::PTO_FRONTEND_ID)
    } else {
        context.find_int(fields::ID).or(Some(0))
    };
    context.emit(move |machine| {
        let mut names = Vec::from_iter(id.map(PipeName::Id));
        if let Some(handle) = handle {
            let number = machine.get_endpoint_count() as i64;
            machine.set_int(handle, number);
            names.push(PipeName::Handle(number));
        }
        for ((direction, bit), local_slots) in DIRECTIONS.into_iter().zip(local_slots) {
            let endpoint = Endpoint {
                configuration,
                global_slot: global_slots.map(|slots| slots.get_first_slot(machine)),
                local_address: local_slots.map(|slots| slots.get_first_slot(machine).address),
                scales: Scales::None,
                channel_index: 0,
                entry_count: 0,
                freed_count: 0,
            };
            if direction_mask & bit != 0 {
                machine.open_endpoint(&names, direction, endpoint)?;
            }
        }
        Ok(())
    })
}

fn compile_set_scales(context: &mut OpContext) -> Result {
    let name = PipeName::Id(context.find_int(fields::ID).unwrap_or_default());
    let scale = context.get_optional(fields::SCALE, OpContext::get_scalar)?;
    let table = context.get_optional(fields::SCALING_TILE, OpContext::get_tile)?;
    context.emit(move |machine| {
        let port = machine.get_port(name, true, false)?;
        let result_type =
            machine.get_endpoint(port).configuration.conversion.and_then(|conversion| conversion.result_type);
        let sign_bit = if result_type == Some(ElementType::I8) { fixpipe::QUANT_SIGNED.get_mask() as u64 } else { 0 };
        let word = scale.map(|scale| Scales::Word(machine.get_bits(scale) | sign_bit));
        let table = table.map(|table| Scales::Table(machine.get_tile(table).address));
        machine.get_endpoint(port).scales = word.or(table).unwrap_or(Scales::None);
        Ok(())
    })
}
