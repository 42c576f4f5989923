//! Alias analysis: traces each tile, pointer and view to its root, the value that introduces its memory.

use std::ops::Range;

use ptobc::ir::{Module, Op, OpId, ValueId};
use ptobc::schema::{Space, Trait, fields, ops};

use super::intervals::ValueRanges;
use super::memory;
use super::union_find::UnionFind;
use super::windows::{Window, compute_window};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Allocation(OpId),
    Parameter,
    /// An entry popped from a cross-core pipe.
    Popped,
    /// One of the other roots in its alias class, selected by control flow.
    Phi,
    Unknown,
}

pub struct Root {
    pub origin: Origin,
    pub space: Space,
    /// Its address flows into a value that the analysis does not track, such as an integer.
    pub escapes: bool,
    /// An op changes the address of a root in its alias class at run time.
    pub is_reassigned: bool,
    /// The smallest index among the roots that phis connect with this one.
    pub alias_class: usize,
}

#[derive(Clone)]
pub struct MemoryRef {
    /// An index into [`AliasAnalysis::roots`].
    pub root: usize,
    /// The bytes of the root that the value covers; `None` for all of them.
    pub byte_range: Option<Window>,
}

impl MemoryRef {
    /// The byte offset from the start of the root, unless a window makes it inexact.
    pub fn get_offset(&self) -> Option<u64> {
        self.byte_range.as_ref().map_or(Some(0), |window| window.line_stride.map(|_| window.bytes.start))
    }
}

pub struct AliasAnalysis {
    pub roots: Vec<Root>,
    /// Indexed by value.
    references: Vec<Option<MemoryRef>>,
}

impl AliasAnalysis {
    pub fn analyze_module(module: &Module, ranges: &ValueRanges) -> Self {
        let mut tracer = AliasTracer {
            module,
            ranges,
            roots: Vec::new(),
            references: vec![None; module.get_value_count()],
            classes: UnionFind::default(),
        };
        tracer.visit_op(module.root());
        let AliasTracer { mut roots, references, mut classes, .. } = tracer;
        let mut is_class_reassigned = vec![false; roots.len()];
        for (index, root) in roots.iter_mut().enumerate() {
            root.alias_class = classes.find_representative(index);
            is_class_reassigned[root.alias_class] |= root.is_reassigned;
        }
        for root in &mut roots {
            root.is_reassigned = is_class_reassigned[root.alias_class];
        }
        Self { roots, references }
    }

    /// `None` for a value that refers to no memory.
    pub fn get_reference(&self, value: ValueId) -> Option<&MemoryRef> {
        self.references[value.index()].as_ref()
    }

    /// For each alias class, the smallest range that contains `get_root_range(index)` for each of its roots.
    pub fn compute_class_ranges(
        &self,
        get_root_range: impl Fn(usize) -> Option<Range<u64>>,
    ) -> Vec<Option<Range<u64>>> {
        let mut class_ranges = vec![None; self.roots.len()];
        for (index, root) in self.roots.iter().enumerate() {
            if let Some(range) = get_root_range(index) {
                extend_range(&mut class_ranges[root.alias_class], &range);
            }
        }
        class_ranges
    }
}

/// Extends `hull` to contain `range`.
pub fn extend_range(hull: &mut Option<Range<u64>>, range: &Range<u64>) {
    let current = hull.as_ref().unwrap_or(range);
    *hull = Some(current.start.min(range.start)..current.end.max(range.end));
}

pub fn is_allocation(op: Op) -> bool {
    matches!(op.kind(), ops::PTO_ALLOC_TILE | ops::PTO_ALLOC_MULTI_TILE)
}

/// Whether `op` uses at most the address and shape of its operands, and not their contents. `arith.select` is excluded,
/// since its result is a phi.
pub fn uses_only_descriptors(op: Op) -> bool {
    match op.kind() {
        ops::PTO_SET_VALIDSHAPE | ops::PTO_GET_VALIDSHAPE => true,
        ops::ARITH_SELECT => false,
        _ if op.def().view_of.is_some() => true,
        _ => op.def().has(Trait::Pure) && !op.operands().is_empty() && op.regions().is_empty(),
    }
}

/// The operand whose memory the results of `op` refer to, if they refer to any.
fn get_viewed_operand(op: Op) -> Option<ValueId> {
    if op.kind() != ops::BUILTIN_UNREALIZED_CONVERSION_CAST {
        return op.operand(op.def().view_of?);
    }
    // `view_of` cannot name a variadic operand. The cast is a view if exactly one of its inputs refers to memory.
    let mut sources = op.operands().iter().copied().filter(|&input| memory::get_space(op.module(), input).is_some());
    sources.next().filter(|_| sources.next().is_none())
}

struct AliasTracer<'m> {
    module: &'m Module,
    ranges: &'m ValueRanges,
    roots: Vec<Root>,
    references: Vec<Option<MemoryRef>>,
    /// The alias classes, over the indices of `roots`.
    classes: UnionFind,
}

impl AliasTracer<'_> {
    fn visit_op(&mut self, op: Op) {
        let module = self.module;
        match op.kind() {
            ops::FUNC_FUNC => {
                let parameters = op.entry_block(0).into_iter().flat_map(|entry| module.arguments(entry));
                self.define_roots(parameters, Origin::Parameter);
                op.children().for_each(|child| self.visit_op(child));
            }
            ops::PTO_TPOP_FROM_AIC | ops::PTO_TPOP_FROM_AIV => self.define_roots(op.results(), Origin::Popped),
            ops::ARITH_SELECT => {
                for &alternative in &op.operands()[1..] {
                    self.merge_values(&[alternative], op.results());
                }
            }
            _ if is_allocation(op) => self.define_roots(op.results(), Origin::Allocation(op.id())),
            _ if !op.regions().is_empty() => self.visit_region_op(op),
            _ if !op.successors().is_empty() => {
                for (successor, operands) in op.edges() {
                    self.merge_values(operands, module.arguments(successor));
                }
            }
            _ => self.visit_leaf_op(op),
        }
    }

    fn visit_region_op(&mut self, op: Op) {
        let module = self.module;
        op.children().for_each(|child| self.visit_op(child));
        for (index, &region) in op.regions().iter().enumerate() {
            let Some(&entry) = module.blocks(region).first() else { continue };
            let terminators = module.blocks(region).iter().filter_map(|&block| module.ops(block).next_back());
            let exits = terminators.filter(|last| last.successors().is_empty() && last.results().len() == 0);
            let is_while_body = op.kind() == ops::SCF_WHILE && index == 1;
            if is_while_body {
                self.merge_values(&op.results().collect::<Vec<_>>(), module.arguments(entry));
                exits.for_each(|exit| self.merge_values(exit.operands(), op.operands().iter().copied()));
            } else {
                self.merge_values(op.operands(), module.arguments(entry));
                exits.for_each(|exit| self.merge_values(exit.operands(), op.results()));
            }
        }
        if op.kind() == ops::SCF_FOR {
            self.merge_values(op.operands(), op.results());
        }
    }

    fn visit_leaf_op(&mut self, op: Op) {
        // An operand whose definition is in a later block gets its phi here.
        for &operand in op.operands() {
            self.get_or_create_reference(operand);
        }
        if let Some(reference) = get_reassigned_operand(op).and_then(|tile| self.get_or_create_reference(tile)) {
            self.roots[reference.root].is_reassigned = true;
        }
        let source = get_viewed_operand(op).and_then(|operand| self.get_or_create_reference(operand));
        let mut operands_escape = retains_address(op);
        for result in op.results() {
            let space = memory::get_space(self.module, result);
            if let Some(source) = &source
                && space == Some(self.roots[source.root].space)
            {
                let byte_range = compute_window(op, source.byte_range.as_ref(), self.ranges);
                self.define_reference(result, MemoryRef { root: source.root, byte_range });
            } else {
                self.define_roots([result], Origin::Unknown);
                operands_escape |= space.is_some() || is_address_cast(op) || op.kind() == ops::FUNC_CALL;
            }
        }
        if operands_escape {
            for reference in op.operands().iter().filter_map(|operand| self.references[operand.index()].as_ref()) {
                self.roots[reference.root].escapes = true;
            }
        }
    }

    /// `None` if `value` refers to no memory.
    fn add_root(&mut self, value: ValueId, origin: Origin) -> Option<MemoryRef> {
        let space = memory::get_space(self.module, value)?;
        let root = self.classes.add_element();
        debug_assert_eq!(root, self.roots.len());
        self.roots.push(Root { origin, space, escapes: false, is_reassigned: false, alias_class: root });
        Some(MemoryRef { root, byte_range: None })
    }

    fn define_roots(&mut self, values: impl IntoIterator<Item = ValueId>, origin: Origin) {
        for value in values {
            if let Some(reference) = self.add_root(value, origin) {
                self.define_reference(value, reference);
            }
        }
    }

    /// A value with a use in an earlier block is already a phi, which then joins the alias class of `reference`.
    fn define_reference(&mut self, value: ValueId, reference: MemoryRef) {
        match &self.references[value.index()] {
            Some(phi) => self.classes.merge_sets(phi.root, reference.root),
            None => self.references[value.index()] = Some(reference),
        }
    }

    fn get_or_create_reference(&mut self, value: ValueId) -> Option<MemoryRef> {
        if self.references[value.index()].is_none() {
            self.references[value.index()] = self.add_root(value, Origin::Phi);
        }
        self.references[value.index()].clone()
    }

    /// Merges the alias classes of `sources` and of the `targets` that control flow binds them to. The lists align at
    /// their ends, since loop bounds, induction variables and conditions come first.
    fn merge_values(&mut self, sources: &[ValueId], targets: impl DoubleEndedIterator<Item = ValueId>) {
        for (&source, target) in sources.iter().rev().zip(targets.rev()) {
            let source = self.get_or_create_reference(source);
            let target = self.get_or_create_reference(target);
            if let (Some(source), Some(target)) = (source, target) {
                self.classes.merge_sets(source.root, target.root);
            }
        }
    }
}

/// The tile whose address `op` changes.
fn get_reassigned_operand(op: Op) -> Option<ValueId> {
    match op.kind() {
        ops::PTO_TASSIGN => op.operand(fields::TILE),
        ops::PTO_TGET_SCALE_ADDR => op.operand(fields::DST),
        _ => None,
    }
}

/// Whether `op` may convert between an integer and a tile, pointer or memref.
pub fn is_address_cast(op: Op) -> bool {
    matches!(
        op.kind(),
        ops::PTO_CASTPTR
            | ops::PTO_TILE_BUF_ADDR
            | ops::MEMREF_EXTRACT_ALIGNED_POINTER_AS_INDEX
            | ops::BUILTIN_UNREALIZED_CONVERSION_CAST
            | ops::FOREIGN
    )
}

/// Whether later ops may access the memory of an operand of `op` without having it as an operand.
fn retains_address(op: Op) -> bool {
    match op.kind() {
        ops::FUNC_RETURN
        | ops::PTO_TGET_SCALE_ADDR
        | ops::PTO_SET_QUANT_VECTOR
        | ops::PTO_COMM_BUILD_ASYNC_SESSION
        | ops::PTO_COMM_BUILD_URMA_SESSION => true,
        // A store of a pointer.
        _ => op.operand(fields::VALUE).is_some_and(|value| memory::get_space(op.module(), value).is_some()),
    }
}
