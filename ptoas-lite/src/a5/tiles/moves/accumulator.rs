//! Fixpipe transfers out of the accumulator, which can convert, quantize and apply ReLU.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::{
    AccStoreAtomicOp, AccStoreAtomicType, AccStoreMode, AccStoreUbDstMode, AccToVecMode, AtomicType, QuantPreMode,
    ReluPreMode, StPhase, UnitFlagCtrl,
};
use ptobc::schema::{AnyCase, FieldName, Space, fields, ops, types};
use ptobc::target::{ACCUMULATOR_FRACTAL_COLUMNS, TileLayout, ViewLayout};

use super::TileMove;
use crate::a5::tiles::view::{CONTIGUOUS_LINES, WHOLE_FRACTAL_COLUMNS};
use crate::a5::tiles::{ExpansionContext, Result, Tile, View};

/// The fields of one transfer.
struct FixpipeTransfer {
    operands: Vec<(FieldName, ValueId)>,
    attributes: Vec<(FieldName, AnyCase)>,
}

/// The `quant_pre_mode` that scales each column by its own factor.
fn get_quant_mode(is_float_source: bool, destination_type: &Type) -> Option<QuantPreMode> {
    let modes = match *destination_type {
        Type::Integer { width: 8, .. } => [Some(QuantPreMode::Req8Vec), Some(QuantPreMode::Qf322b8PreVec)],
        Type::Named(types::F16) => [Some(QuantPreMode::Deqf16Vec), Some(QuantPreMode::Qf322f16PreVec)],
        Type::Named(types::BF16) => [Some(QuantPreMode::Qs322bf16PreVec), Some(QuantPreMode::Qf322bf16PreVec)],
        Type::Named(types::F32) => [None, Some(QuantPreMode::Qf322f32PreVec)],
        Type::Named(types::F8E4M3FN) => [None, Some(QuantPreMode::Qf322fp8PreVec)],
        Type::Named(types::HIF8) => [None, Some(QuantPreMode::Qf322hif8PreVec)],
        _ => return None,
    };
    modes[usize::from(is_float_source)]
}

/// The `pre_quant` operand and `pre_quant_mode` that convert to `element`; `None` if no conversion is needed.
fn select_quantization(
    context: &mut ExpansionContext,
    is_float_source: bool,
    element: TypeId,
) -> Result<Option<(ValueId, QuantPreMode)>> {
    const UNSUPPORTED_CONVERSION: &str = "this conversion cannot be compiled";
    if let Some(scales) = context.find_tile(fields::FP)? {
        let mode = get_quant_mode(is_float_source, &context.module[element])
            .ok_or_else(|| context.make_unsupported_error(UNSUPPORTED_CONVERSION))?;
        return Ok(Some((scales.create_pointer(context), mode)));
    }
    let mode = match (is_float_source, &context.module[element]) {
        (true, Type::Named(types::F32)) | (false, Type::Integer { width: 32, .. }) => return Ok(None),
        (true, Type::Named(types::F16)) => QuantPreMode::F32F16,
        (true, Type::Named(types::BF16)) => QuantPreMode::F32Bf16,
        _ => return Err(context.make_unsupported_error(UNSUPPORTED_CONVERSION)),
    };
    Ok(Some((context.create_float(element, 1.0), mode)))
}

impl FixpipeTransfer {
    /// A transfer from `source` with the op's conversion to `element`, its ReLU mode and its unit flag.
    fn new(context: &mut ExpansionContext, source: &Tile, element: TypeId) -> Result<Self> {
        let is_float_source = context.module[source.ty.element].float_format().is_some();
        let pointer =
            source.create_typed_pointer(context, if is_float_source { source.ty.element } else { TypeId::I32 });
        let mut transfer = Self { operands: vec![(fields::SOURCE, pointer)], attributes: Vec::new() };
        if let Some((factor, mode)) = select_quantization(context, is_float_source, element)? {
            transfer.operands.push((fields::PRE_QUANT, factor));
            transfer.attributes.push((fields::PRE_QUANT_MODE, mode.into()));
        }
        match context.get_case(fields::RELU_PRE_MODE) {
            None | Some(ReluPreMode::NoRelu) => {}
            Some(mode @ ReluPreMode::NormalRelu) => transfer.attributes.push((fields::PRE_RELU_MODE, mode.into())),
            Some(_) => {
                return Err(context.make_unsupported_error("its `reluPreMode` must be `no_relu` or `normal_relu`"));
            }
        }
        match context.get_case(fields::ST_PHASE) {
            Some(StPhase::Partial) => transfer.attributes.push((fields::UNIT_FLAG, UnitFlagCtrl::CheckOnly.into())),
            Some(StPhase::Final) => transfer.attributes.push((fields::UNIT_FLAG, UnitFlagCtrl::CheckAndClear.into())),
            _ => {}
        }
        Ok(transfer)
    }

    fn set_destination(
        &mut self,
        destination: ValueId,
        [m, n]: [ValueId; 2],
        [source_stride, destination_stride]: [ValueId; 2],
    ) {
        self.operands.extend([
            (fields::DESTINATION, destination),
            (fields::M, m),
            (fields::N, n),
            (fields::SRC_STRIDE, source_stride),
            (fields::DST_STRIDE, destination_stride),
        ]);
    }
}

pub fn expand_store(context: &mut ExpansionContext, tile: &Tile, view: &View) -> Result {
    let mut transfer = FixpipeTransfer::new(context, tile, view.element)?;
    let contiguous_axis = view.find_contiguous_axis(context);
    let (mode, stride) = match contiguous_axis {
        Some(1) => (AccStoreMode::Nz2nd, view.strides[3]),
        Some(_) => {
            transfer.operands.push((fields::LOOP0_SRC_STRIDE, context.create_i64(1)));
            (AccStoreMode::Nz2dn, view.strides[4])
        }
        None if view.infer_layout(context) == ViewLayout::Nz && context.get_constant(view.sizes[0]) == Some(1) => {
            let splits_channels = context.module[view.element] == Type::Named(types::F32)
                && context.get_constant(view.sizes[4]) == Some(8);
            context.require_supported(
                splits_channels || context.get_constant(view.sizes[4]) == Some(ACCUMULATOR_FRACTAL_COLUMNS),
                "to fractals of 16 columns, or 8 of `f32`",
            )?;
            transfer.operands.push((fields::SPLIT, context.create_i64(splits_channels.into())));
            (AccStoreMode::Nz2nz, view.strides[1])
        }
        None => {
            return Err(
                context.make_unsupported_error("it can be compiled only to one row-major, column-major or NZ matrix")
            );
        }
    };
    let zero = context.create_i64(0);
    transfer.operands.extend([(fields::SID, zero), (fields::L2_CACHE_CTRL, zero)]);
    transfer.attributes.push((fields::MODE, mode.into()));
    if context.get_case(fields::TILE_ATOMIC_TYPE) == Some(AtomicType::AtomicAdd) {
        let atomic_type = match context.module[view.element] {
            Type::Named(types::F32) => AccStoreAtomicType::F32,
            Type::Named(types::F16) => AccStoreAtomicType::F16,
            Type::Named(types::BF16) => AccStoreAtomicType::Bf16,
            Type::Integer { width: 32, .. } => AccStoreAtomicType::S32,
            Type::Integer { width: 8, .. } => AccStoreAtomicType::S8,
            _ => return Err(context.make_unsupported_error("the hardware cannot add this type atomically")),
        };
        transfer
            .attributes
            .extend([(fields::ATOMIC_TYPE, atomic_type.into()), (fields::ATOMIC_OP, AccStoreAtomicOp::Add.into())]);
    }
    context.emit_unless_empty(&[&view.sizes[..], &tile.valid].concat(), |context| {
        let size;
        if let Some(axis) = contiguous_axis {
            size = context.intersect_shapes([view.sizes[3], view.sizes[4]], tile.valid);
            context.require_stride(size[axis], view.strides[3 + axis], 1, CONTIGUOUS_LINES)?;
        } else {
            size = view.intersect_nz_shape(context, tile.valid)?;
            let width = context.get_constant(view.sizes[4]).unwrap_or(ACCUMULATOR_FRACTAL_COLUMNS);
            context.require_multiple(size[1], width, WHOLE_FRACTAL_COLUMNS)?;
        }
        let source_stride = context.compute_current_stride(tile, false)?;
        transfer.set_destination(view.pointer, size, [source_stride, stride]);
        context.create_from_fields(ops::PTO_MTE_L0C_GM, &transfer.operands, &transfer.attributes, &[]);
        Ok(())
    })
}

pub fn expand_move(context: &mut ExpansionContext, tile_move: TileMove) -> Result {
    let TileMove { source, destination, size, source_offset, destination_offset } = tile_move;
    let is_nz = destination.get_layout() == TileLayout::Nz;
    let is_vector_destination = destination.ty.space == Space::Vec;
    let is_supported = is_nz || destination.get_layout() == TileLayout::RowMajor && is_vector_destination;
    context.require_supported(is_supported, "to an NZ tile, or a row-major `vec` tile")?;
    context.require_supported(!destination.ty.has_gaps(), "for a tile that is not `row_plus_one`")?;
    let kind = context.get_op().kind();
    let is_insert = kind == ops::PTO_TINSERT;
    let mut transfer = FixpipeTransfer::new(context, &source, destination.ty.element)?;
    let width = if is_nz { destination.get_strides()[0] } else { destination.get_block_elements() };
    if is_nz {
        transfer.attributes.push((fields::MODE, AccStoreMode::Nz2nz.into()));
        transfer.operands.push((fields::SPLIT, context.create_i64((width < ACCUMULATOR_FRACTAL_COLUMNS).into())));
    }
    let split_axis = if is_vector_destination { select_vector_cores(context, &mut transfer) } else { None };
    context.require_supported(split_axis.is_none() || is_insert, "to one vector core")?;
    context.emit_unless_empty(&size, |context| {
        context.require_window_within(source_offset, size, &source, fields::SRC)?;
        let mut destination_size = size;
        if let Some(axis) = split_axis {
            destination_size[axis] = context.divide_rounding_up(size[axis], 2);
        }
        context.require_window_within(destination_offset, destination_size, &destination, fields::DST)?;
        context.require_multiple(
            source_offset[1],
            ACCUMULATOR_FRACTAL_COLUMNS,
            "from the first column of a fractal",
        )?;
        context.require_multiple(destination_offset[1], width, "to the first column of a block")?;

        let source_stride = context.compute_current_stride(&source, kind == ops::PTO_TMOV || is_insert && !is_nz)?;
        let row_offset = context.create_mul(source_offset[0], ACCUMULATOR_FRACTAL_COLUMNS);
        let column_offset = context.create_mul(source_offset[1], source_stride);
        let element_offset = context.create_add(row_offset, column_offset);
        transfer.operands[0].1 = context.create_addptr(transfer.operands[0].1, element_offset);

        let column_count = if is_insert || is_nz { context.align_up(size[1], width) } else { size[1] };
        let destination_stride = if is_nz { destination.ty.shape[0] * width } else { destination.ty.shape[1] };
        let pointer = destination.create_pointer(context);
        let offset = destination.create_offset(context, destination_offset[0], destination_offset[1]);
        let strides = [source_stride, context.create_index(destination_stride)];
        transfer.set_destination(context.create_addptr(pointer, offset), [size[0], column_count], strides);
        let instruction = if is_vector_destination { ops::PTO_MTE_L0C_UB } else { ops::PTO_MTE_L0C_L1 };
        context.create_from_fields(instruction, &transfer.operands, &transfer.attributes, &[]);
        Ok(())
    })
}

/// Applies `accToVecMode`. Returns the axis that is split in half between the two vector cores, if any.
fn select_vector_cores(context: &mut ExpansionContext, transfer: &mut FixpipeTransfer) -> Option<usize> {
    let (mode, split_axis) = match context.get_case(fields::ACC_TO_VEC_MODE) {
        Some(AccToVecMode::DualModeSplitM) => (AccStoreUbDstMode::SplitM, Some(0)),
        Some(AccToVecMode::DualModeSplitN) => (AccStoreUbDstMode::SplitN, Some(1)),
        single_mode => {
            let subblock_index = context.create_i64((single_mode == Some(AccToVecMode::SingleModeVec1)).into());
            transfer.operands.push((fields::SUB_BLOCKID, subblock_index));
            (AccStoreUbDstMode::Single, None)
        }
    };
    transfer.attributes.push((fields::DST_MODE, mode.into()));
    split_axis
}
