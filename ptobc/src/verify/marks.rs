//! Marks: the op names and attributes that a rule can test on enclosing ops with `inside`.

use std::sync::LazyLock;

use pto_schema::OpKind;

use crate::ir::{Attr, Op, TypeId};

/// A parsed element of [`pto_schema::marks`]: `name` or `name=keyword`.
struct Mark {
    /// The name of an op or of an undeclared attribute.
    name: &'static str,
    op_kind: Option<OpKind>,
    keyword: Option<&'static str>,
}

static MARKS: LazyLock<Vec<Mark>> =
    LazyLock::new(|| pto_schema::marks().iter().map(|mark| Mark::parse_text(mark.as_str())).collect());

/// By op id: the bit mask of the marks that name the op.
static OP_KIND_MARKS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let mut masks = vec![0; OpKind::LIMIT];
    for (bit, mark) in MARKS.iter().enumerate() {
        if let Some(kind) = mark.op_kind {
            masks[usize::from(kind.id())] |= 1 << bit;
        }
    }
    masks
});

impl Mark {
    fn parse_text(text: &'static str) -> Self {
        match text.split_once('=') {
            Some((name, keyword)) => Self { name, op_kind: None, keyword: Some(keyword) },
            None => Self { name: text, op_kind: OpKind::from_name(text.as_bytes()), keyword: None },
        }
    }

    /// Whether the attribute `self.name` of `op` sets this mark.
    fn matches_attr(&self, op: Op) -> bool {
        match self.keyword {
            Some(keyword) => op.word(self.name) == Some(keyword),
            None => op.attr(self.name).is_some_and(|attr| !matches!(attr, Attr::Int { ty: TypeId::I1, value: 0 })),
        }
    }
}

/// The bit mask of the marks that `op` sets for its nested ops.
pub fn compute_marks(op: Op) -> u64 {
    let module = op.module();
    let undeclared_attrs = module.get_extra_attrs(op.get_signature());
    let mut mask = OP_KIND_MARKS[usize::from(op.kind().id())];
    for &(name, _) in undeclared_attrs {
        for (bit, mark) in MARKS.iter().enumerate() {
            if &module[name] == mark.name.as_bytes() && mark.matches_attr(op) {
                mask |= 1 << bit;
            }
        }
    }
    mask
}

#[test]
fn no_mark_is_a_declared_attribute() {
    for Mark { name, .. } in MARKS.iter() {
        assert!(OpKind::all().iter().all(|def| def.attr_slot(*name).is_none()), "{name}");
    }
}
