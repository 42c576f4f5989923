//! Transfers between global memory and the chip, whose lengths and strides are in bytes.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::BLOCK_BYTES;
use ptobc::target::control_words::{Layout, l1, ub};

use super::loops::{LoopNest, Route};
use super::{AtomicStore, ControlFields};
use crate::element::{fill, read_bits};
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::program::{OpContext, OpEntry, Pointer, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MTE_GM_UB, PTO_COPY_GM_TO_UBUF], |context| compile_load(context, Route::GmToUb)),
    (&[PTO_MTE_GM_L1, PTO_COPY_GM_TO_CBUF], |context| compile_load(context, Route::GmToL1)),
    (&[PTO_MTE_UB_GM, PTO_COPY_UBUF_TO_GM], compile_store),
    (&[PTO_SET_MOV_PAD_VAL], compile_set_pad_value),
    // No op enables padding with this value: `pto.copy_gm_to_cbuf` has no `data_select_bit`.
    (&[PTO_SET_PAD_VAL_OUTTOL1], |context| context.get_scalar(fields::VALUE).map(drop)),
];

/// The operands that all these transfers have.
struct BurstOperands {
    pointers: [Pointer; 2],
    /// The burst count, the burst length, and the strides of the source and the destination.
    bursts: ControlFields<4>,
    loops: LoopNest,
}

impl BurstOperands {
    fn resolve(context: &mut OpContext, route: Route) -> Result<Self> {
        let (layouts, [source_stride, destination_stride]): ([Layout; 2], [FieldName; 2]) = match route {
            Route::GmToUb => ([ub::FROM_GM_BURSTS, ub::FROM_GM_STRIDES], [fields::GM_STRIDE, fields::UB_STRIDE]),
            Route::UbToGm => {
                ([ub::TO_GM_BURSTS, ub::TO_GM_STRIDES], [fields::BURST_SRC_STRIDE, fields::BURST_DST_STRIDE])
            }
            Route::GmToL1 => ([l1::FROM_GM_BURSTS, l1::FROM_GM_STRIDES], [fields::SRC_STRIDE, fields::DST_STRIDE]),
        };
        let field_names = [fields::N_BURST, fields::LEN_BURST, source_stride, destination_stride];
        let (operand_names, loops) = if context.find_value(fields::NBURST_SRC_STRIDE).is_some() {
            let names = [fields::N_BURST, fields::LEN_BURST, fields::NBURST_SRC_STRIDE, fields::NBURST_DST_STRIDE];
            (names, LoopNest::from_clauses(context)?)
        } else {
            (field_names, LoopNest::Registers(route))
        };
        context.mark_read(&[fields::SID, fields::L2_CACHE_CTL]);
        let bursts = context.get_renamed_control_fields(&layouts, field_names, operand_names)?;
        Ok(Self { pointers: context.get_endpoints()?, bursts, loops })
    }

    /// Calls `copy` with the source and destination of each loop iteration.
    fn run_copies(&self, machine: &mut Machine, copy: &dyn Fn(&mut Machine, [Region; 2]) -> Step) -> Step {
        let [burst_count, burst_bytes, strides @ ..] = machine.get_control_fields(&self.bursts);
        if burst_count == 0 || burst_bytes == 0 {
            return Ok(());
        }
        let endpoints = self.pointers.map(|pointer| machine.get_address(pointer));
        self.loops.run_iterations(machine, endpoints, &|machine, endpoints: [Address; 2]| {
            let make_region =
                |side: usize| Region { start: endpoints[side], burst_bytes, burst_count, stride: strides[side] as i64 };
            copy(machine, [0, 1].map(make_region))
        })
    }
}

impl OpContext<'_, '_> {
    /// The operands `source` and `destination`.
    pub fn get_endpoints(&mut self) -> Result<[Pointer; 2]> {
        Ok([self.get_pointer(fields::SOURCE)?, self.get_pointer(fields::DESTINATION)?])
    }
}

impl Machine<'_> {
    /// Each burst in on-chip memory must start at a block, unless the bursts are adjacent.
    pub fn check_burst_alignment(&self, region: Region) -> Step {
        let region = region.merge_bursts();
        self.check_alignment(region.start, BLOCK_BYTES)?;
        if region.burst_count > 1 {
            self.check_alignment(region.start.add_bytes(region.stride), BLOCK_BYTES)
        } else {
            Ok(())
        }
    }
}

/// What a load writes around each burst. It always completes the last block.
struct Padding {
    element_bytes: usize,
    left_bytes: usize,
    right_bytes: usize,
    /// `None` repeats the first element of the burst.
    value: Option<u64>,
}

fn compile_load(context: &mut OpContext, route: Route) -> Result {
    let operands = BurstOperands::resolve(context, route)?;
    let names = [fields::LEFT_PADDING_COUNT, fields::RIGHT_PADDING_COUNT, fields::DATA_SELECT_BIT];
    let padding_fields = context.get_control_fields(&[ub::FROM_GM_BURSTS], names)?;
    let pad_value = context.get_optional(fields::PAD_VALUE, OpContext::get_scalar)?;
    // The instruction has no variant for 64-bit elements.
    let element_bytes = 1 << operands.pointers[0].element_bytes.clamp(1, 4).ilog2();
    context.emit(move |machine| {
        let [left_count, right_count, selects_value] = machine.get_control_fields(&padding_fields);
        if let Some(pad_value) = pad_value {
            machine.core.transfer.pad_value = machine.get_bits(pad_value);
        }
        let padding = Padding {
            element_bytes,
            left_bytes: left_count * element_bytes,
            right_bytes: right_count * element_bytes,
            value: (pad_value.is_some() || selects_value != 0).then_some(machine.core.transfer.pad_value),
        };
        operands.run_copies(machine, &|machine, regions| load_bursts(machine, regions, &padding))
    })
}

fn load_bursts(machine: &mut Machine, [source, destination]: [Region; 2], padding: &Padding) -> Step {
    machine.check_burst_alignment(destination)?;
    // Adjacent bursts are packed, and padded as one.
    let data = if padding.left_bytes + padding.right_bytes == 0 { destination.merge_bursts() } else { destination };
    let data_end = padding.left_bytes + data.burst_bytes;
    let padded_bytes = (data_end + padding.right_bytes).next_multiple_of(BLOCK_BYTES as usize);
    let padded = Region { burst_bytes: padded_bytes, ..data };
    let mut bytes = machine.allocate_bytes(padded.get_byte_count())?;
    let stride = if data.burst_count == 1 { source.burst_bytes } else { padded_bytes };
    machine.read_strided(source, &mut bytes[padding.left_bytes..], stride)?;
    if padded_bytes != data.burst_bytes {
        let element_bytes = padding.element_bytes;
        for burst in bytes.chunks_exact_mut(padded_bytes) {
            let bits = padding.value.unwrap_or_else(|| read_bits(&burst[padding.left_bytes..], element_bytes, 0));
            fill(&mut burst[..padding.left_bytes], element_bytes, bits);
            fill(&mut burst[data_end..], element_bytes, bits);
        }
    }
    machine.write_region(padded, &bytes)
}

fn compile_store(context: &mut OpContext) -> Result {
    let operands = BurstOperands::resolve(context, Route::UbToGm)?;
    context.emit(move |machine| {
        let atomic = AtomicStore::from_control_register(machine)?;
        operands.run_copies(machine, &|machine, [source, destination]| {
            machine.check_burst_alignment(source)?;
            let bytes = machine.read_region(source)?;
            machine.store_region(destination, &bytes, atomic)
        })
    })
}

fn compile_set_pad_value(context: &mut OpContext) -> Result {
    let value = context.get_scalar(fields::VALUE)?;
    context.emit(move |machine| {
        machine.core.transfer.pad_value = machine.get_bits(value);
        Ok(())
    })
}
