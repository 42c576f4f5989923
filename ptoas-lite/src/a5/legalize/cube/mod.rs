//! Expands the cube core's transfers and matmuls to register writes and raw instructions.

mod fixpipe;
mod im2col;
mod into_l0;
mod into_l1;
mod matmul;
pub mod pack;

use ptobc::ir::{OpId, ValueId};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::transfer::get_required_operands;
use crate::rewrite::Builder;

pub fn expand_cube_op(builder: &mut Builder, id: OpId) -> Option<()> {
    match builder.module.op(id).kind() {
        PTO_MTE_GM_L1 => into_l1::expand_gm_to_l1(builder, id),
        PTO_MTE_GM_L1_FRAC => into_l1::expand_gm_to_l1_fractal(builder, id),
        PTO_RAW_FILL_L1 => into_l1::expand_l1_fill(builder, id),
        PTO_MTE_L1_UB => into_l1::expand_l1_to_ub(builder, id),
        PTO_MTE_L1_BT => into_l0::expand_bias_load(builder, id),
        PTO_MTE_L1_FB => into_l0::expand_fixpipe_table_load(builder, id),
        PTO_MTE_L1_L0A => into_l0::expand_matrix_load(builder, id, &into_l0::LEFT),
        PTO_MTE_L1_L0B => into_l0::expand_matrix_load(builder, id, &into_l0::RIGHT),
        PTO_MTE_L1_L0A_MX => into_l0::expand_scale_load(builder, id, &into_l0::LEFT),
        PTO_MTE_L1_L0B_MX => into_l0::expand_scale_load(builder, id, &into_l0::RIGHT),
        PTO_MTE_L1_L0A_3D => im2col::expand_im2col_load(builder, id),
        PTO_MAD => matmul::expand_mad(builder, id, PTO_MAD_RAW, matmul::AccumulatorInit::Zero),
        PTO_MAD_ACC => matmul::expand_mad(builder, id, PTO_MAD_RAW, matmul::AccumulatorInit::Accumulator),
        PTO_MAD_BIAS => matmul::expand_mad(builder, id, PTO_MAD_BIAS_RAW, matmul::AccumulatorInit::Bias),
        PTO_MAD_MX => matmul::expand_mad(builder, id, PTO_MAD_MX_RAW, matmul::AccumulatorInit::Zero),
        PTO_MAD_MX_ACC => matmul::expand_mad(builder, id, PTO_MAD_MX_RAW, matmul::AccumulatorInit::Accumulator),
        PTO_MAD_MX_BIAS => matmul::expand_mad(builder, id, PTO_MAD_MX_BIAS_RAW, matmul::AccumulatorInit::Bias),
        PTO_MTE_L0C_GM => fixpipe::expand_accumulator_store(builder, id, PTO_COPY_MATRIX_CC_TO_GM),
        PTO_MTE_L0C_L1 => fixpipe::expand_accumulator_store(builder, id, PTO_COPY_MATRIX_CC_TO_CBUF),
        PTO_MTE_L0C_UB => fixpipe::expand_accumulator_store(builder, id, PTO_COPY_MATRIX_CC_TO_UB),
        _ => None,
    }
}

/// A transfer's source and destination as pointers, since the raw instructions take no memref.
fn create_endpoint_pointers(builder: &mut Builder, id: OpId) -> Option<[ValueId; 2]> {
    let endpoints = get_required_operands(builder.module.op(id), [fields::SOURCE, fields::DESTINATION])?;
    let [source, destination] = endpoints
        .map(|endpoint| Some(builder.create_pointer_cast(endpoint, builder.module.type_of(endpoint).element()?)));
    Some([source?, destination?])
}
