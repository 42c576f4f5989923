//! Ops that generate or permute a sequence of elements.

mod generate;
mod interleave;
mod random;
mod sort;

use ptobc::schema::ops::*;

use super::ExpansionEntry;

pub const EXPANSIONS: &[ExpansionEntry] = &[
    (&[PTO_TCI], generate::expand_iota),
    (&[PTO_TTRI], generate::expand_triangular),
    (&[PTO_TRANDOM], random::expand_random),
    (&[PTO_TSORT32], sort::expand_sort32),
    (&[PTO_TMRGSORT], sort::expand_merge_sort),
    (&[PTO_TINTERLEAVE], interleave::expand_interleave),
    (&[PTO_TDEINTERLEAVE], interleave::expand_deinterleave),
];
