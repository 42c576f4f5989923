//! Mask creation and mask logic.

use ptobc::schema::cases::{PredicatePattern, RegisterHalf};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, make_case_arg, map_op};
use crate::llvm::Type;

pub const REGISTER_HALF: Arg = make_case_arg::<RegisterHalf>(fields::PART, None);
const PATTERN: Arg = make_case_arg::<PredicatePattern>(fields::PATTERN, None);

const SET: &[Arg] = &[PATTERN];
const GENERATE: &[Arg] = &[PATTERN, Constant(Type::I32, 0)];
const RESIZE: &[Arg] = &[Operands, REGISTER_HALF];

pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_PSET_B8, "pset.b8").with_args(SET),
    map_op(PTO_PSET_B16, "pset.b16").with_args(SET),
    map_op(PTO_PSET_B32, "pset.b32").with_args(SET),
    map_op(PTO_PGE_B8, "pge.b8").with_args(GENERATE),
    map_op(PTO_PGE_B16, "pge.b16").with_args(GENERATE),
    map_op(PTO_PGE_B32, "pge.b32").with_args(GENERATE),
    map_op(PTO_PLT_B8, "plt.b8.v300"),
    map_op(PTO_PLT_B16, "plt.b16.v300"),
    map_op(PTO_PLT_B32, "plt.b32.v300"),
    map_op(PTO_PLTM_B8, "pltm.b8.v300"),
    map_op(PTO_PLTM_B16, "pltm.b16.v300"),
    map_op(PTO_PLTM_B32, "pltm.b32.v300"),
    map_op(PTO_PNOT, "pnot.z"),
    map_op(PTO_PAND, "pand.z"),
    map_op(PTO_POR, "por.z"),
    map_op(PTO_PXOR, "pxor.z"),
    map_op(PTO_PSEL, "psel"),
    map_op(PTO_PPACK, "ppack.z").with_args(RESIZE),
    map_op(PTO_PUNPACK, "punpack").with_args(RESIZE),
    map_op(PTO_PINTLV_B8, "pintlv.b8"),
    map_op(PTO_PINTLV_B16, "pintlv.b16"),
    map_op(PTO_PINTLV_B32, "pintlv.b32"),
    map_op(PTO_PDINTLV_B8, "pdintlv.b8"),
    map_op(PTO_PDINTLV_B16, "pdintlv.b16"),
    map_op(PTO_PDINTLV_B32, "pdintlv.b32"),
];
