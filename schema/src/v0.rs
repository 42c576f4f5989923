//! The known records of upstream's bytecode, version 0. `docs/v0.md` describes them.

use std::sync::LazyLock;

use crate::generated::{V0_LEFT_OUT, V0_RECORDS, V0_RETIRED};
use crate::{AttrDef, Expr, List, OpKind, Text};

/// One encoding of one op.
pub struct Record {
    pub opcode: u16,
    /// The byte that distinguishes ops with the same opcode.
    pub variant: Option<u8>,
    pub kind: OpKind,
    pub immediates: Immediates,
    /// Besides those that the immediates count.
    pub operands: Count,
    /// The group of each stored operand. Empty if they are stored in the op's own order, with their segment sizes.
    pub order: List<u16>,
    pub results: Count,
    pub regions: usize,
    /// The condition under which an op uses this encoding, besides having the record's shape.
    pub when: Option<Expr>,
}

/// The fields between a record's dictionary and its operands.
#[derive(Clone, Copy)]
pub enum Immediates {
    /// A byte for each of these attributes, which must be a case of the enum given here. Most records have none.
    Bytes(List<AttrDef>),
    /// The attribute in this slot, as an entry of the table of constants.
    Constant(usize),
    /// A zero byte, then the length of each of these operand groups.
    Lists(List<u16>),
    /// A byte with a bit for each of these operand groups, set if it is present.
    Mask(List<u16>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Count {
    Exactly(usize),
    /// The count is stored in the file.
    Counted,
}

/// Every record, in order of opcode and variant.
pub fn records() -> &'static [Record] {
    &V0_RECORDS
}

/// The records of the op `kind`, in order of opcode and variant.
pub fn iter_op_records(kind: OpKind) -> impl Iterator<Item = &'static Record> {
    static RECORDS_BY_OP: LazyLock<Vec<&Record>> = LazyLock::new(|| {
        let mut records = Vec::from_iter(records());
        records.sort_by_key(|record| record.kind);
        records
    });
    let first_index = RECORDS_BY_OP.partition_point(|record| record.kind < kind);
    RECORDS_BY_OP[first_index..].iter().copied().take_while(move |record| record.kind == kind)
}

/// The records with this opcode: at most one, unless they have variants.
#[inline]
pub fn with_opcode(opcode: u16) -> &'static [Record] {
    let tail = &V0_RECORDS[V0_RECORDS.partition_point(|record| record.opcode < opcode)..];
    &tail[..tail.iter().take_while(|record| record.opcode == opcode).count()]
}

/// The name of the op that had this opcode, if the dialect has dropped it.
pub fn retired(opcode: u16) -> Option<Text> {
    V0_RETIRED.iter().find(|entry| entry.0 == opcode).map(|entry| entry.1)
}

/// The slot of an attribute that the op's dictionary omits at its default. Every other default is stored.
pub fn left_out(kind: OpKind) -> Option<usize> {
    V0_LEFT_OUT.iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
}
