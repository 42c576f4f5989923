//! The layout of each control word, grouped by hardware unit.

use super::{BitField, Layout, define_derived, define_field, define_slice};
use crate::schema::cases::{AccStoreAtomicOp, AccStoreAtomicType};
use crate::schema::{OpKind, fields, ops};

/// The control register, CTRL.
pub mod ctrl {
    use super::*;

    /// The element type of atomic stores, as an `AccStoreAtomicType`; zero disables them.
    pub const ATOMIC_TYPE: BitField = define_field(fields::ATOMIC_TYPE, 6, 3);
    /// The operation of atomic stores, as an `AccStoreAtomicOp`.
    pub const ATOMIC_OPERATION: BitField = define_field(fields::ATOMIC_OP, 9, 2);
    /// Matmuls interpret 8-bit floats as `hif8`.
    pub const HIF8: i64 = 1 << 45;
    /// Matmuls round `f32` inputs to TF32: to nearest even, unless [`TF32_ROUNDS_AWAY`] is set.
    pub const TF32: i64 = 1 << 46;
    /// Rounding to TF32 breaks ties away from zero.
    pub const TF32_ROUNDS_AWAY: i64 = 1 << 47;
    /// Matmuls and the fixpipe overflow to infinity.
    pub const NO_SATURATION: i64 = 1 << 48;
    /// The fixpipe preserves a NaN when it saturates.
    pub const PRESERVE_NAN: i64 = 1 << 50;
    /// Matmuls traverse the result along N first.
    pub const N_DIRECTION: i64 = 1 << 51;
    /// On A2/A3, the mask register of the vector instructions is an element count.
    pub const MASK_COUNT_MODE: i64 = 1 << 56;
    /// With [`GLOBAL_SATURATION`], conversions do not saturate.
    pub const GLOBAL_NO_SATURATION: i64 = 1 << 59;
    /// Conversions ignore their own saturation mode. A kernel clears this bit on entry.
    pub const GLOBAL_SATURATION: i64 = 1 << 60;
    /// The bits that every matmul controls.
    pub const MATMUL_MODES: i64 = HIF8 | TF32 | TF32_ROUNDS_AWAY | N_DIRECTION;

    /// The field that a `pto.set_atomic_*` op writes, and its value; `None` for any other `kind`.
    pub fn get_atomic_setting(kind: OpKind) -> Option<(BitField, i64)> {
        Some(match kind {
            ops::PTO_SET_ATOMIC_NONE => (ATOMIC_TYPE, 0),
            ops::PTO_SET_ATOMIC_F32 => (ATOMIC_TYPE, AccStoreAtomicType::F32 as i64),
            ops::PTO_SET_ATOMIC_F16 => (ATOMIC_TYPE, AccStoreAtomicType::F16 as i64),
            ops::PTO_SET_ATOMIC_S16 => (ATOMIC_TYPE, AccStoreAtomicType::S16 as i64),
            ops::PTO_SET_ATOMIC_S32 => (ATOMIC_TYPE, AccStoreAtomicType::S32 as i64),
            ops::PTO_SET_ATOMIC_S8 => (ATOMIC_TYPE, AccStoreAtomicType::S8 as i64),
            ops::PTO_SET_ATOMIC_BF16 => (ATOMIC_TYPE, AccStoreAtomicType::Bf16 as i64),
            ops::PTO_SET_ATOMIC_ADD => (ATOMIC_OPERATION, AccStoreAtomicOp::Add as i64),
            ops::PTO_SET_ATOMIC_MAX => (ATOMIC_OPERATION, AccStoreAtomicOp::Max as i64),
            ops::PTO_SET_ATOMIC_MIN => (ATOMIC_OPERATION, AccStoreAtomicOp::Min as i64),
            _ => return None,
        })
    }
}

/// Transfers to and from the vector buffer, and its strided register accesses.
pub mod ub {
    use super::*;

    /// The first word of `pto.copy_gm_to_ubuf`.
    pub const FROM_GM_BURSTS: Layout = &[
        define_field(fields::SID, 0, 4),
        define_field(fields::N_BURST, 4, 21),
        define_field(fields::LEN_BURST, 25, 21),
        define_field(fields::LEFT_PADDING_COUNT, 46, 6),
        define_field(fields::RIGHT_PADDING_COUNT, 52, 6),
        define_field(fields::DATA_SELECT_BIT, 58, 1),
        define_field(fields::L2_CACHE_CTL, 60, 4),
    ];
    /// The second word of `pto.copy_gm_to_ubuf`.
    pub const FROM_GM_STRIDES: Layout =
        &[define_field(fields::GM_STRIDE, 0, 40), define_field(fields::UB_STRIDE, 40, 21)];
    /// The first word of `pto.copy_ubuf_to_gm`.
    pub const TO_GM_BURSTS: Layout = &[
        define_field(fields::SID, 0, 4),
        define_field(fields::N_BURST, 4, 21),
        define_field(fields::LEN_BURST, 25, 21),
        define_field(fields::L2_CACHE_CTL, 60, 4),
    ];
    /// The second word of `pto.copy_ubuf_to_gm`.
    pub const TO_GM_STRIDES: Layout =
        &[define_field(fields::BURST_DST_STRIDE, 0, 40), define_field(fields::BURST_SRC_STRIDE, 40, 21)];
    /// The word of a copy within the vector buffer.
    pub const LOCAL_BURSTS: Layout = &[
        define_field(fields::N_BURST, 0, 16),
        define_field(fields::LEN_BURST, 16, 16),
        define_field(fields::SRC_STRIDE, 32, 16),
        define_field(fields::DST_STRIDE, 48, 16),
    ];
    /// The stride register of a hardware loop: in global memory, then in the vector buffer.
    pub const LOOP_STRIDES: Layout = &[define_field(fields::FIRST, 0, 40), define_field(fields::SECOND, 40, 21)];
    /// The trip counts of the inner and the outer hardware loop.
    pub const LOOP_COUNTS: Layout = &[define_field(fields::SECOND, 0, 21), define_field(fields::FIRST, 21, 21)];
    /// The 32-bit word of `pto.vsldb` and `pto.vsstb`.
    pub const BLOCK_STRIDES: Layout =
        &[define_field(fields::REPEAT_STRIDE, 0, 16), define_field(fields::BLOCK_STRIDE, 16, 16)];
}

/// Transfers to and from L1, other than loads into L0.
pub mod l1 {
    use super::*;

    /// The first word of `pto.copy_gm_to_cbuf`.
    pub const FROM_GM_BURSTS: Layout = &[define_field(fields::N_BURST, 4, 21), define_field(fields::LEN_BURST, 25, 21)];
    /// The second word of `pto.copy_gm_to_cbuf`.
    pub const FROM_GM_STRIDES: Layout =
        &[define_field(fields::SRC_STRIDE, 0, 40), define_field(fields::DST_STRIDE, 40, 21)];
    /// The operand of `pto.set_loop_size_outtol1`: the outer trip count, then the inner.
    pub const LOOP_COUNTS: Layout = &[define_derived("loop2_count", 21, 21), define_derived("loop1_count", 0, 21)];
    /// The operand of `pto.set_loop1_stride_outtol1` and `pto.set_loop2_stride_outtol1`.
    pub const LOOP_STRIDES: Layout =
        &[define_field(fields::LOOP_SRC_STRIDES, 0, 40), define_field(fields::LOOP_DST_STRIDES, 40, 21)];
    /// The first word of an ND-to-NZ or DN-to-NZ copy from global memory.
    pub const FRACTAL_ROWS: Layout = &[
        define_field(fields::SID, 0, 4),
        define_field(fields::LOOP1_SRC_STRIDE, 4, 40),
        define_field(fields::L2_CACHE_CTRL, 44, 4),
        define_field(fields::N_VALUE, 48, 16),
    ];
    /// The second word of such a copy.
    pub const FRACTAL_COLUMNS: Layout = &[
        define_field(fields::D_VALUE, 0, 21),
        define_field(fields::LOOP4_SRC_STRIDE, 21, 40),
        define_field(fields::SMALLC0_EN, 61, 1),
    ];
    /// The operand of `pto.set_mte2_nz_para`.
    pub const FRACTAL_GROUPS: Layout = &[
        define_field(fields::GROUP_COUNT, 0, 16),
        define_field(fields::DST_LOOP2_STRIDE, 16, 16),
        define_field(fields::DST_LOOP3_STRIDE, 32, 16),
        define_field(fields::DST_LOOP4_STRIDE, 48, 16),
    ];
    /// The word of a copy between L1 and the vector buffer.
    pub const UB_BURSTS: Layout = &[
        define_field(fields::SID, 0, 4),
        define_field(fields::N_BURST, 4, 12),
        define_field(fields::LEN_BURST, 16, 16),
        define_field(fields::SRC_STRIDE, 32, 16),
        define_field(fields::DST_STRIDE, 48, 16),
    ];
    /// The word of `pto.mte_ub_l1`, which has no stream id.
    pub const UB_BURSTS_WITHOUT_SID: Layout = UB_BURSTS.split_at(1).1;
    /// The word of `pto.copy_cbuf_to_bt`.
    pub const BIAS_BURSTS: Layout = &[
        define_field(fields::CONV_CONTROL, 3, 1),
        define_field(fields::N_BURST, 4, 12),
        define_field(fields::LEN_BURST, 16, 16),
        define_field(fields::SOURCE_GAP, 32, 16),
        define_field(fields::DST_GAP, 48, 16),
    ];
    /// The word of `pto.copy_cbuf_to_fbuf`.
    pub const FIXPIPE_TABLE_BURSTS: Layout = BIAS_BURSTS.split_at(1).1;
    /// The word of `pto.create_cbuf_matrix`.
    pub const FILL: Layout = &[
        define_field(fields::REPEAT_TIMES, 0, 15),
        define_field(fields::BLOCK_NUM_32B, 16, 15),
        define_field(fields::DST_GAP_32B, 32, 15),
    ];
}

/// Loads of matrices and their MX scales from L1 into L0.
pub mod l0 {
    use super::*;

    /// The first word of a matrix load.
    pub const MATRIX_RANGE: Layout = &[
        define_field(fields::M_START, 0, 16),
        define_field(fields::K_START, 16, 16),
        define_field(fields::M_STEP, 32, 8),
        define_field(fields::K_STEP, 40, 8),
    ];
    /// The first word of a scale load.
    pub const SCALE_RANGE: Layout = &[
        define_field(fields::X_START_POSITION, 0, 16),
        define_field(fields::Y_START_POSITION, 16, 16),
        define_field(fields::X_STEP, 32, 8),
        define_field(fields::Y_STEP, 40, 8),
    ];
    /// The second word of both loads.
    pub const STRIDES: Layout = &[define_field(fields::SRC_STRIDE, 0, 16), define_field(fields::DST_STRIDE, 16, 16)];
    /// The third word of a matrix load.
    pub const TRANSPOSE: Layout = &[define_field(fields::TRANSPOSE, 0, 1)];
    /// The scales of a matrix at `address` are at `address >> SCALE_ADDRESS_SHIFT`, in a separate buffer.
    pub const SCALE_ADDRESS_SHIFT: i64 = 4;
}

/// The load that unrolls the windows of a convolution into L0A.
pub mod im2col {
    use super::*;

    /// The first word of `pto.load_l1_to_l0a_3d`.
    pub const RANGE: Layout = &[
        define_field(fields::K_STEP, 0, 16),
        define_field(fields::M_STEP, 16, 16),
        define_field(fields::K_START, 32, 16),
        define_field(fields::M_START, 48, 16),
    ];
    /// The second word of `pto.load_l1_to_l0a_3d`.
    pub const FILTER: Layout = &[
        define_field(fields::STRIDE_W, 0, 6),
        define_field(fields::STRIDE_H, 6, 6),
        define_slice(fields::FILTER_W, 12, 0..8, 9),
        define_slice(fields::FILTER_H, 20, 0..8, 9),
        define_field(fields::DILATION_W, 28, 8),
        define_field(fields::DILATION_H, 36, 8),
        define_slice(fields::FILTER_W, 44, 8..9, 9),
        define_slice(fields::FILTER_H, 45, 8..9, 9),
        define_field(fields::TRANSPOSE, 46, 1),
        define_field(fields::CHANNEL_SIZE, 48, 16),
    ];
    /// The operand of `pto.set_l3d_fmatrix`.
    pub const FEATURE_MAP: Layout = &[
        define_field(fields::FMAP_W, 0, 16),
        define_field(fields::FMAP_H, 16, 16),
        define_field(fields::PAD_LEFT, 32, 8),
        define_field(fields::PAD_RIGHT, 40, 8),
        define_field(fields::PAD_TOP, 48, 8),
        define_field(fields::PAD_BOTTOM, 56, 8),
    ];
    /// The operand of `pto.set_l3d_rpt`.
    pub const REPEATS: Layout = &[
        define_field(fields::REPEAT_SOURCE_STRIDE, 0, 16),
        define_field(fields::REPEAT_TIME, 16, 8),
        define_field(fields::REPEAT_MODE, 24, 8),
        define_field(fields::DST_STRIDE, 32, 16),
        define_field(fields::DST_M_POSITION, 48, 16),
    ];
}

/// Matrix multiplication.
pub mod matmul {
    use super::*;

    /// The `xt` operand of `pto.mad_raw` and its bias and MX forms. The unit flag is a `UnitFlagCtrl`.
    pub const CONFIG: Layout = &[
        define_field(fields::M, 0, 12),
        define_field(fields::K, 12, 12),
        define_field(fields::N, 24, 12),
        define_field(fields::UNIT_FLAG_VALUE, 55, 2),
        define_field(fields::DISABLE_GEMV_VALUE, 61, 1),
        define_field(fields::BIAS_INIT_VALUE, 62, 1),
        define_field(fields::ACC_INIT_VALUE, 63, 1),
    ];
    /// The destination pointer of the bias forms, whose upper half is the address of the bias.
    pub const BIAS_ADDRESSES: Layout = &[define_field(fields::DST, 0, 32), define_field(fields::BIAS, 32, 32)];
}

/// Transfers out of the accumulator.
pub mod fixpipe {
    use super::*;

    /// The first word of `pto.copy_matrix_cc_to_gm` and of its L1 and vector-buffer forms.
    pub const EXTENT: Layout = &[
        define_field(fields::SID, 0, 4),
        define_field(fields::N, 4, 12),
        define_field(fields::M, 16, 16),
        define_field(fields::DST_STRIDE, 32, 32),
    ];
    /// Whether the result is clipped.
    pub const CLIP: BitField = define_derived("clip", 30, 2);
    /// Whether the result is written in row-major order.
    pub const NZ_TO_ND: BitField = define_derived("nz2nd", 43, 1);
    /// Whether the result is written in column-major order.
    pub const NZ_TO_DN: BitField = define_derived("nz2dn", 62, 1);
    /// The second word. `l2_cache_ctrl`, for global memory, overlaps `dst_mode` and `sub_blockid`, for the vector buffer.
    pub const OPTIONS: Layout = &[
        define_field(fields::SRC_STRIDE, 0, 16),
        define_field(fields::L2_CACHE_CTRL, 16, 4),
        define_field(fields::DST_MODE, 16, 2),
        define_field(fields::SUB_BLOCKID, 18, 1),
        define_slice(fields::PRE_QUANT_MODE, 29, 5..6, 6),
        CLIP,
        define_field(fields::UNIT_FLAG, 32, 2),
        define_slice(fields::PRE_QUANT_MODE, 34, 0..5, 6),
        define_field(fields::PRE_RELU_MODE, 39, 3),
        define_field(fields::SPLIT, 42, 1),
        NZ_TO_ND,
        NZ_TO_DN,
    ];
    /// The register that `pto.set_loop3_para` sets.
    pub const OUTER_LOOP: Layout = &[
        define_field(fields::LOOP3_COUNT, 0, 16),
        define_field(fields::LOOP3_SRC_STRIDE, 16, 16),
        define_field(fields::LOOP3_DST_STRIDE, 32, 32),
    ];
    /// The register that `pto.set_channel_para` sets.
    pub const CHANNELS: Layout = &[define_field(fields::LOOP0_SRC_STRIDE, 48, 16)];
    /// How those two ops divide their register between two operands.
    pub const OPERAND_SPLIT: Layout = &[define_field(fields::FIRST, 0, 40), define_field(fields::SECOND, 40, 24)];
    /// In an entry of the per-channel scales, the upper 19 bits of the `f32` scale.
    pub const TABLE_SCALE: BitField = define_derived("scale", 13, 19);
    /// In such an entry and in the operand of `pto.set_quant_pre`, the signed offset of an 8-bit integer result.
    pub const QUANT_OFFSET: BitField = define_derived("offset", 37, 9);
    /// Likewise, whether that result is signed.
    pub const QUANT_SIGNED: BitField = define_derived("signed", 46, 1);
    /// The operand of `pto.set_fix_clip_relu`.
    pub const CLIP_BOUND: BitField = define_field(fields::CLIP_VALUE, 0, 16);
    /// In the operand of `pto.set_fpc`, the address of the per-channel slopes in units of 64 bytes. The higher bits of
    /// the address select the table, which the field implies.
    pub const SLOPE_TABLE: BitField = define_slice(fields::PRE_RELU, 0, 6..14, 32);
    /// Likewise, the address of the per-channel scales in units of 128 bytes.
    pub const SCALE_TABLE: BitField = define_slice(fields::PRE_QUANT, 8, 7..15, 32);
}

/// Sorting in the vector buffer.
pub mod sort {
    use super::*;

    /// The word of `pto.vbitsort`.
    pub const BITONIC_CONFIG: Layout = &[define_field(fields::REPEAT_TIMES, 56, 8)];
    /// The source pointer of the merge instruction: four addresses in units of 8 bytes.
    pub const LIST_ADDRESSES: Layout = &[
        define_slice(fields::SOURCE0, 0, 3..19, 19),
        define_slice(fields::SOURCE1, 16, 3..19, 19),
        define_slice(fields::SOURCE2, 32, 3..19, 19),
        define_slice(fields::SOURCE3, 48, 3..19, 19),
    ];
    /// The `count` operand of `pto.vmrgsort4`: the number of records in each list.
    pub const LIST_LENGTHS: Layout = &[
        define_derived("length0", 0, 16),
        define_derived("length1", 16, 16),
        define_derived("length2", 32, 16),
        define_derived("length3", 48, 16),
    ];
    /// In its `config` operand, the number of repetitions.
    pub const REPEAT_COUNT: BitField = define_derived("repeat_count", 0, 8);
    /// In `config`, one bit for each list that is merged.
    pub const LIST_MASK: BitField = define_derived("list_mask", 8, 4);
    /// In `config`, whether the merge ends when any list is exhausted.
    pub const STOP_WHEN_EXHAUSTED: BitField = define_derived("stop_when_exhausted", 12, 1);
    /// The status register that `pto.get_vms4_sr` reads: the number of records consumed from each list.
    pub const CONSUMED_COUNTS: Layout = LIST_LENGTHS;
}

/// SIMT launches and warp shuffles.
pub mod simt {
    use super::*;

    /// The register that `pto.store_vfsimt_info` sets.
    pub const GRID: Layout =
        &[define_field(fields::DIM_X, 0, 16), define_field(fields::DIM_Y, 16, 16), define_field(fields::DIM_Z, 32, 16)];
    /// In a shuffle's 32-bit control word, the source lane or the distance to it.
    pub const SHUFFLE_LANE: BitField = define_field(fields::LANE, 0, 5);
    /// The last lane that a shuffle may read.
    pub const SHUFFLE_BOUND: BitField = define_field(fields::BOUND, 8, 5);
    /// The bits of a lane id that select its group: the warp size minus `width`.
    pub const SHUFFLE_GROUP_MASK: BitField = define_derived("group_mask", 16, 5);
}

/// The message that sets a flag on other cores.
pub mod cross_core {
    use super::*;

    /// Always 1.
    pub const VALID: BitField = define_derived("valid", 0, 1);
    /// The synchronization mode.
    pub const MODE: BitField = define_field(fields::FFTS_MODE, 4, 2);
    /// The flag to set.
    pub const EVENT_ID: BitField = define_field(fields::EVENT_ID, 8, 4);
}

/// The 32-bit words of a request to the SDMA engine.
pub mod sdma {
    use super::*;

    /// In the word at byte 4, the stream.
    pub const STREAM_ID: BitField = define_derived("stream_id", 0, 16);
    /// In the word at byte 4, the request's distance from the head of the queue.
    pub const TASK_ID: BitField = define_derived("task_id", 16, 16);
    /// In the word at byte 20, the priority.
    pub const QUALITY_OF_SERVICE: BitField = define_derived("quality_of_service", 27, 4);
    /// The word at byte 48: the number of bytes to copy.
    pub const LENGTH: BitField = define_field(fields::BLOCK_BYTES, 0, 32);
}
