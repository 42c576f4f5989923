//! Moves the ops of a section into a `pto.simt_entry` function, whose arguments are the values that they capture.

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::{Attr, BlockId, Edits, Module, Op, OpId, StrId, Type, TypeId, ValueId};
use ptobc::schema::{Trait, fields, ops};
use ptobc::target::MAX_THREADS;

use super::get_thread_dimensions;
use crate::make_unsupported_error;
use crate::passes::get_symbol;
use crate::rewrite::Builder;

/// Outlines the sections of one core's functions. The new functions are named `KERNEL_simt_N`, and are appended.
pub fn outline_core_module(module: &mut Module, core_module: OpId) -> Result<(), Error> {
    let Some(module_body) = module.op(core_module).entry_block(0) else { return Ok(()) };
    let functions = module.op_ids(module_body).to_vec();
    let used_names = module.ops(module_body).filter_map(get_symbol).collect();
    let mut outliner =
        Outliner { builder: Builder::new(module, crate::a5::legalize::LEGALIZE), used_names, next_suffix: 0 };
    let mut edits = Edits::default();
    for function in functions {
        let mut sections = Vec::new();
        collect_sections(outliner.builder.module.op(function), &mut sections);
        for section in sections {
            let name = outliner.make_unique_name(function);
            let (entry, captures) = outliner.create_entry_function(section, name)?;
            edits.insert_at_end(module_body, [entry]);
            edits.replace(section, outliner.create_launch(section, name, &captures));
        }
    }
    module.apply_edits(core_module, edits);
    Ok(())
}

/// Appends the outermost sections in `parent` to `sections`.
fn collect_sections(parent: Op, sections: &mut Vec<OpId>) {
    for op in parent.children() {
        if op.kind() == ops::PTO_SECTION_SIMT {
            sections.push(op.id());
        } else {
            collect_sections(op, sections);
        }
    }
}

struct Outliner<'m> {
    builder: Builder<'m>,
    used_names: HashSet<StrId>,
    next_suffix: usize,
}

impl Outliner<'_> {
    /// Returns the detached function, and the captured values that a launch passes to it.
    fn create_entry_function(&mut self, section: OpId, name: StrId) -> Result<(OpId, Vec<ValueId>), Error> {
        let module = &mut *self.builder.module;
        let thread_count = get_thread_dimensions(module.op(section)).into_iter().fold(1, i64::saturating_mul);
        if !(1..=MAX_THREADS).contains(&thread_count) {
            let message = format!("a section runs 1 to {MAX_THREADS} threads, not {thread_count}");
            return Err(make_unsupported_error(module.op(section), message));
        }
        let (body, captures) = extract_body(module, section);
        let inputs = captures.iter().map(|&capture| module.type_id(capture)).collect();
        let function_type = module.intern_type(Type::Function { inputs, results: Box::default() });
        let symbol = module.intern_attr(Attr::String(name));
        let function_type = module.intern_attr(Attr::Type(function_type));
        let unit = module.intern_attr(Attr::Unit);
        let max_threads = module.int(TypeId::I32, thread_count);
        let private = module.intern_str("private");
        let visibility = module.intern_attr(Attr::String(private));
        let entry = module
            .build(ops::FUNC_FUNC)
            .attr(fields::SYM_NAME, symbol)
            .attr(fields::FUNCTION_TYPE, function_type)
            .attr(fields::PTO_SIMT_ENTRY, unit)
            .attr(fields::PTO_SIMT_MAX_THREADS, max_threads)
            .attr(fields::SYM_VISIBILITY, visibility)
            .region(&[body])
            .finish();
        module.copy_source_position(section, entry);
        Ok((entry, captures))
    }

    /// Returns the detached ops that launch the function `name` with the thread dimensions of `section`.
    fn create_launch(&mut self, section: OpId, name: StrId, captures: &[ValueId]) -> Vec<OpId> {
        let dimensions = get_thread_dimensions(self.builder.module.op(section));
        self.builder.build_detached_ops(section, |builder| {
            let dimensions = dimensions.map(|size| builder.create_int(TypeId::I32, size));
            let callee = builder.module.intern_attr(Attr::Symbol([name].into()));
            builder.create_op(
                ops::PTO_SIMT_LAUNCH,
                &[&dimensions, captures].concat(),
                &[],
                &[(fields::CALLEE, callee)],
            );
        })
    }

    fn make_unique_name(&mut self, function: OpId) -> StrId {
        let prefix = self.builder.module.op(function).string(fields::SYM_NAME).unwrap_or_default().to_vec();
        loop {
            let name =
                self.builder.module.intern_str([&prefix, format!("_simt_{}", self.next_suffix).as_bytes()].concat());
            self.next_suffix += 1;
            if self.used_names.insert(name) {
                return name;
            }
        }
    }
}

/// Returns a function body with the ops of `section`, and the captured value for each of its arguments. Constants are
/// cloned instead of captured.
fn extract_body(module: &mut Module, section: OpId) -> (BlockId, Vec<ValueId>) {
    let is_constant = |value: &ValueId| module.defining_op(*value).is_some_and(|op| op.def().has(Trait::Constant));
    let (constants, captures): (Vec<ValueId>, Vec<ValueId>) =
        collect_free_values(module.op(section)).into_iter().partition(is_constant);

    let argument_types: Vec<TypeId> = captures.iter().map(|&capture| module.type_id(capture)).collect();
    let body = module.add_block(&argument_types);
    let mut edits = Edits::default();
    for (&capture, argument) in captures.iter().zip(module.arguments(body)) {
        edits.replace_uses(capture, argument);
    }
    let mut cloned_constants = Vec::new();
    for constant in constants {
        let Some(signature) = module.defining_op(constant).map(Op::get_signature_id) else { continue };
        let clone = module.add_op(signature, &[], &[], &[]);
        module.copy_source_position(section, clone);
        edits.replace_uses(constant, module.op(clone).results().next().expect("a constant op has a result"));
        cloned_constants.push(clone);
    }
    module.apply_edits(section, edits);

    // The `pto.resume` ops must stay first.
    let mut body_ops: Vec<OpId> = module.op(section).children().map(Op::id).collect();
    let resume_count = body_ops.iter().take_while(|&&op| module.op(op).kind() == ops::PTO_RESUME).count();
    body_ops.splice(resume_count..resume_count, cloned_constants);
    body_ops.push(module.build(ops::FUNC_RETURN).finish());
    module.set_ops(body, &body_ops);
    (body, captures)
}

/// The values that `section` uses but does not define, in upstream's order: by first use, in postorder.
fn collect_free_values(section: Op) -> Vec<ValueId> {
    let module = section.module();
    let mut visited = HashSet::default();
    section.walk(&mut |op| visited.extend(op.results().chain(op.blocks().flat_map(|block| module.arguments(block)))));
    let mut free_values = Vec::new();
    walk_post_order(section, &mut |op| {
        for &operand in op.operands() {
            if visited.insert(operand) {
                free_values.push(operand);
            }
        }
    });
    free_values
}

fn walk_post_order<'m>(op: Op<'m>, visit: &mut impl FnMut(Op<'m>)) {
    for child in op.children() {
        walk_post_order(child, visit);
    }
    visit(op);
}
