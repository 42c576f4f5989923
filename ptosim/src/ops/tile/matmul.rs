//! The matmul and GEMV ops.

use ptobc::schema::cases::{AccPhase, Tf32Mode};
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, OpKind, Pipe, fields};
use ptobc::target::control_words::l0;
use ptobc::target::{MX_FRACTAL_BYTES, TileLayout};

use super::{Matrix, Tile, TileDescriptor, TileOperand};
use crate::element::{ElementType, Rounding};
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId, Region};
use crate::ops::cube::{Matmul, MatmulInput, SCALE_GROUP_SIZE};
use crate::program::{OpContext, OpEntry, Result};

const MATMUL_OPS: &[OpKind] =
    &[PTO_TMATMUL, PTO_TMATMUL_ACC, PTO_TMATMUL_BIAS, PTO_TMATMUL_MX, PTO_TMATMUL_MX_ACC, PTO_TMATMUL_MX_BIAS];
const GEMV_OPS: &[OpKind] =
    &[PTO_TGEMV, PTO_TGEMV_ACC, PTO_TGEMV_BIAS, PTO_TGEMV_MX, PTO_TGEMV_MX_ACC, PTO_TGEMV_MX_BIAS];

pub const OPS: &[OpEntry] =
    &[(MATMUL_OPS, compile_matmul), (GEMV_OPS, compile_matmul), (&[PTO_TGET_SCALE_ADDR], compile_scale_address)];

/// The left or the right operand.
#[derive(Clone, Copy)]
struct Input {
    name: FieldName,
    values: TileOperand,
    scales: Option<TileOperand>,
    /// Whether it is the left operand of a GEMV, which is one contiguous row unless a move wrote it as fractals.
    is_vector: bool,
}

impl Input {
    fn resolve(context: &mut OpContext, name: FieldName, scale_name: FieldName) -> Result<Self> {
        let is_vector = name == fields::LHS && GEMV_OPS.contains(&context.op.kind());
        let scales = context.get_optional(scale_name, OpContext::get_tile)?;
        Ok(Self { name, values: context.get_tile(name)?, scales, is_vector })
    }

    /// The values and scales of `line_count` rows of the left operand or columns of the right one, each as a row.
    fn read(&self, machine: &mut Machine, line_count: usize, inner_size: usize) -> Step<(Matrix, Option<Matrix>)> {
        let is_right = self.name == fields::RHS;
        let shape = [line_count, inner_size];
        let mut tile = match is_right {
            true => machine.get_matmul_tile(self.values, self.name, [inner_size, line_count])?.to_transposed(),
            false => machine.get_matmul_tile(self.values, self.name, shape)?,
        };
        if self.is_vector && !machine.has_producer(self.values) {
            tile.geometry.layout = TileLayout::RowMajor;
        }
        let values = machine.read_matrix(&tile.to_packed(), tile.to_packed_sizes(shape))?;
        let values = Matrix { element: tile.element, ..values };
        let Some(scales) = self.scales else { return Ok((values, None)) };

        let memory = if is_right { MemoryId::RightScales } else { MemoryId::LeftScales };
        let address = Address { memory, offset: tile.address.offset >> l0::SCALE_ADDRESS_SHIFT };
        let declared = machine.get_declared_tile(scales);
        if declared.address != address && machine.has_producer(scales) {
            return machine.fail(format_args!(
                "the scales of `{}` are at address {}, but the cube unit reads them at {}; use `pto.tget_scale_addr`",
                self.name, declared.address.offset, address.offset
            ));
        }
        let shape = [line_count, inner_size.div_ceil(SCALE_GROUP_SIZE)];
        let is_contiguous = tile.geometry.layout == TileLayout::RowMajor;
        let layout = if is_contiguous { TileLayout::RowMajor } else { TileLayout::Zz };
        let mut scale_tile = Tile::new(address, ElementType::F8E8M0, shape, layout);
        scale_tile.geometry.fractal_bytes = MX_FRACTAL_BYTES;
        Ok((values, Some(machine.read_matrix(&scale_tile.fit_stride(shape), shape)?)))
    }
}

/// M and K are the valid shape of `lhs`, and N the valid columns of `rhs`.
fn compile_matmul(context: &mut OpContext) -> Result {
    let has_unit_flag =
        context.find_case(fields::ACC_PHASE)?.is_some_and(|phase: AccPhase| phase != AccPhase::Unspecified);
    let lhs = Input::resolve(context, fields::LHS, fields::LHS_SCALE)?;
    let rhs = Input::resolve(context, fields::RHS, fields::RHS_SCALE)?;
    let destination = context.get_tile(fields::DST)?;
    let initial_sums = context.get_optional(fields::ACC_IN, OpContext::get_tile)?;
    let bias = context.get_optional(fields::BIAS, OpContext::get_tile)?;
    let [lhs_type, rhs_type, element] = [lhs.values.element, rhs.values.element, destination.element];
    let is_supported = Matmul::supports_types(lhs_type, rhs_type, element);
    context.require_some(is_supported.then_some(()), format_args!("for {lhs_type} times {rhs_type} into {element}"))?;
    let tf32_rounding = context.find_case(fields::TF32_MODE)?.map(|mode| match mode {
        Tf32Mode::RoundEven => Rounding::NearestEven,
        Tf32Mode::RoundAway => Rounding::NearestAway,
    });
    context.emit(move |machine| {
        let [row_count, inner_size] = machine.get(lhs.values.slot).valid.map(|size| size as usize);
        let row_count = if lhs.is_vector { row_count.min(1) } else { row_count };
        let shape = [row_count, machine.get(rhs.values.slot).valid[1] as usize];
        let address = machine.get(destination.slot).address;
        if let Some(source_address) = initial_sums.map(|tile| machine.get(tile.slot).address)
            && source_address != address
        {
            return machine.fail(format_args!(
                "`acc_in` is at address {source_address} and `dst` at {address}, but the cube unit accumulates in place"
            ));
        }
        if shape.contains(&0) || inner_size == 0 && initial_sums.is_some() {
            return Ok(());
        }
        if inner_size == 0 {
            return machine.fail("K, the valid columns of `lhs`, is 0");
        }
        if has_unit_flag {
            machine.synchronize_unit_flag(Pipe::M);
        }
        let (lhs_values, lhs_scales) = lhs.read(machine, shape[0], inner_size)?;
        let (rhs_values, rhs_scales) = rhs.read(machine, shape[1], inner_size)?;
        if initial_sums.is_none() {
            machine.begin_production(destination, shape);
        }
        let tile = machine.get_matmul_tile(destination, fields::DST, shape)?;
        machine.check_window(&tile, [0, 0], shape)?;
        let mut sums = match (initial_sums, bias) {
            (Some(_), _) => machine.read_matrix(&tile, shape)?,
            (_, Some(bias)) => {
                let bias = machine.get_tile(bias);
                machine.check_window(&bias, [0, 0], [1, shape[1]])?;
                let row =
                    machine.read_region(Region::new_contiguous(bias.address, shape[1] * element.get_byte_size()))?;
                Matrix { element, shape, bytes: row.repeat(shape[0]) }
            }
            _ => Matrix::new_zeroed(element, shape),
        };
        let matmul = Matmul { tf32_rounding, ..Matmul::new(inner_size, machine.core.control_register) };
        let lhs = MatmulInput { values: &lhs_values, scales: lhs_scales.as_ref() };
        let rhs = MatmulInput { values: &rhs_values, scales: rhs_scales.as_ref() };
        matmul.accumulate(machine, lhs, rhs, &mut sums)?;
        machine.begin_production(destination, shape);
        machine.write_matrix(&tile, &sums)
    })
}

fn compile_scale_address(context: &mut OpContext) -> Result {
    let operand = context.get_tile(fields::SRC)?;
    let scales = context.get_tile(fields::DST)?;
    context.emit(move |machine| {
        let address = machine.get(operand.slot).address >> l0::SCALE_ADDRESS_SHIFT;
        machine.set_descriptor(scales, TileDescriptor { address, ..machine.get(scales.slot) })
    })
}
