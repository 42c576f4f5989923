//! Ops, types and attributes that the reader preserves without knowing their meaning.

use foldhash::HashSet;
use pto_schema::{OpKind, ops};

use super::{Diagnostics, make_warning};
use crate::ir::{Attr, AttrId, Module, Op, StrId, Type, TypeId};

const SUGGESTION: &str = "correct the name, or turn off strict mode to preserve it unverified";

/// Reports the first use of each distinct op name, type and attribute.
pub fn report_unknown_dialects(module: &Module, diagnostics: &mut Diagnostics) {
    let mut finder = OpaqueFinder {
        module,
        is_type_visited: vec![false; module.get_type_count()],
        is_attr_visited: vec![false; module.get_attr_count()],
        texts: Vec::new(),
    };
    let mut op_names = HashSet::default();
    module.root().walk(&mut |op| {
        if diagnostics.is_full() {
            return;
        }
        if op.kind() == ops::FOREIGN && op_names.insert(op.name()) {
            diagnostics.push(make_warning(op, "unknown op", SUGGESTION));
        }
        finder.visit_op(op);
        for text in finder.texts.drain(..) {
            let text = module.text(text);
            let Some(name) = text.strip_prefix(['!', '#']) else { continue };
            let dialect = name.split(['.', '<']).next().unwrap_or_default();
            if !diagnostics.is_full() && !is_known_dialect(dialect) {
                let noun = if text.starts_with('!') { "a type" } else { "an attribute" };
                diagnostics.push(make_warning(
                    op,
                    format_args!("it has {noun} of the unknown dialect `{dialect}`"),
                    SUGGESTION,
                ));
            }
        }
    });
}

fn is_known_dialect(dialect: &str) -> bool {
    OpKind::all().iter().any(|def| def.name.as_str().split_once('.').is_some_and(|(prefix, _)| prefix == dialect))
}

/// Collects the text of opaque types and attributes, at any depth. It visits each type and attribute once.
struct OpaqueFinder<'m> {
    module: &'m Module,
    is_type_visited: Vec<bool>,
    is_attr_visited: Vec<bool>,
    texts: Vec<StrId>,
}

impl OpaqueFinder<'_> {
    fn visit_op(&mut self, op: Op) {
        let signature = op.get_signature();
        let arguments = op.blocks().flat_map(|block| op.module().arguments(block));
        for ty in signature.types().copied().chain(arguments.map(|argument| op.module().type_id(argument))) {
            self.visit_type(ty);
        }
        for attr in signature.attrs.iter().flatten().copied().chain(signature.extra) {
            self.visit_attr(attr);
        }
    }

    fn visit_type(&mut self, id: TypeId) {
        if std::mem::replace(&mut self.is_type_visited[id.index()], true) {
            return;
        }
        let ty = &self.module[id];
        if let &Type::Opaque(text) = ty {
            self.texts.push(text);
        }
        let (inputs, results) = ty.as_function().unwrap_or_default();
        for component in inputs.iter().chain(results).copied().chain(ty.element()) {
            self.visit_type(component);
        }
        if let Some(layout) = ty.layout() {
            self.visit_attr(layout);
        }
    }

    fn visit_attr(&mut self, id: AttrId) {
        if std::mem::replace(&mut self.is_attr_visited[id.index()], true) {
            return;
        }
        let module = self.module;
        match &module[id] {
            &Attr::Opaque(text, _) => self.texts.push(text),
            &Attr::Type(ty) => self.visit_type(ty),
            Attr::Array(elements) => elements.iter().for_each(|&element| self.visit_attr(element)),
            Attr::Dictionary(entries) => entries.iter().for_each(|&(_, value)| self.visit_attr(value)),
            _ => {}
        }
    }
}
