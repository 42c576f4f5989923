//! Which expansions access their `tmp` operand. Memory planning relies on this, and `ExpansionContext::get_tile`
//! enforces it.

use ptobc::ir::{DYNAMIC, Op, Type};
use ptobc::schema::{fields, ops};
use ptobc::target::SORT_GROUP_SIZE;

pub fn accesses_scratch(op: Op) -> bool {
    match op.kind() {
        ops::PTO_TMRGSORT => true,
        ops::PTO_TSORT32 => {
            let source = op.field_type(fields::SRC).and_then(Type::as_tile);
            source.is_none_or(|source| source.valid[1] == DYNAMIC || source.valid[1] % SORT_GROUP_SIZE != 0)
        }
        _ => false,
    }
}
