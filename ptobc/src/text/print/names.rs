//! Names for values and blocks: the source's value names if the module has them, otherwise numbers.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use pto_schema::ops;

use crate::ir::{BlockId, Module, Op, Region, ValueId};
use crate::span::Span;
use crate::text::parse::tokens;

const MAX_RESERVED_NAMES: usize = 448;
const TYPICAL_NAME_BYTES: usize = 24;

pub struct NameState<'m> {
    module: &'m Module,
    /// All names assigned so far, concatenated.
    text: String,
    /// The range in `text` of each value's name; empty until it is assigned.
    spans: Vec<Span>,
    keeps_names: bool,
    scope: Scope,
    hasher: RandomState,
}

/// The names within one function.
#[derive(Default)]
pub struct Scope {
    next_result: u32,
    next_argument: u32,
    next_suffix: u32,
    /// Filled only if source names are kept, because numbered names cannot collide.
    used_names: HashTable<Span>,
    /// A stack of the names to release when their region ends. A name with a forward use is never released.
    defined_names: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq)]
enum ValueRole {
    Result,
    EntryArgument,
    ForwardUse,
}

impl<'m> NameState<'m> {
    pub fn new(module: &'m Module, generic: bool) -> Self {
        let mut names = Self {
            module,
            text: String::with_capacity(module.get_value_count().min(MAX_RESERVED_NAMES) * TYPICAL_NAME_BYTES),
            spans: vec![Span::default(); module.get_value_count()],
            keeps_names: !generic && module.has_value_names(),
            scope: Scope::default(),
            hasher: RandomState::default(),
        };
        if generic {
            names.number_values_in_mlir_order();
        }
        names
    }

    /// MLIR numbers a region's own values first, then its nested regions from last to first.
    fn number_values_in_mlir_order(&mut self) {
        let module = self.module;
        let mut pending = self.module.root().regions().to_vec();
        while let Some(region) = pending.pop() {
            for (index, &block) in module.blocks(region).iter().enumerate() {
                let role = if index == 0 { ValueRole::EntryArgument } else { ValueRole::Result };
                for argument in module.arguments(block) {
                    self.assign_names(argument, 1, role);
                }
                for op in module.ops(block) {
                    self.assign_result_names(op, ValueRole::Result);
                    pending.extend(op.regions());
                }
            }
        }
    }

    /// Restarts numbering in a function, whose names may shadow outer ones. Returns the scope to restore afterwards.
    pub fn enter_isolated(&mut self, op: Op) -> Option<Scope> {
        if op.kind() == ops::FUNC_FUNC { Some(std::mem::take(&mut self.scope)) } else { None }
    }

    pub fn leave_isolated(&mut self, outer_scope: Scope) {
        self.scope = outer_scope;
    }

    pub fn enter_region(&self) -> usize {
        self.scope.defined_names.len()
    }

    pub fn leave_region(&mut self, mut scope_start: usize, region: Region) {
        // Entry block arguments that were printed before the region also go out of scope.
        if self.keeps_names
            && let Some(&entry) = self.module.blocks(region).first()
        {
            for argument in self.module.arguments(entry).rev() {
                if scope_start > 0 && self.scope.defined_names[scope_start - 1] == self.spans[argument.index()] {
                    scope_start -= 1;
                }
            }
        }
        for span in self.scope.defined_names.drain(scope_start..) {
            let hash = self.hasher.hash_one(&self.text[span.to_range()]);
            if let Ok(entry) = self.scope.used_names.find_entry(hash, |used| *used == span) {
                entry.remove();
            }
        }
    }

    pub fn print_block_name(&self, block: BlockId, output: &mut String) {
        output.push_str("^bb");
        output.push_str(itoa::Buffer::new().format(self.module.get_block_index(block)));
    }

    #[inline]
    fn get_value_name(&self, value: ValueId) -> &str {
        &self.text[self.spans[value.index()].to_range()]
    }

    #[inline]
    pub fn print_value_name(&mut self, value: ValueId, output: &mut String) {
        if self.spans[value.index()].is_empty() {
            match self.module.defining_op(value) {
                Some(op) => self.assign_result_names(op, ValueRole::ForwardUse),
                None => self.assign_names(value, 1, ValueRole::ForwardUse),
            }
        }
        output.push_str(self.get_value_name(value));
    }

    pub fn print_argument_name(&mut self, argument: ValueId, is_entry: bool, output: &mut String) {
        self.assign_names(argument, 1, if is_entry { ValueRole::EntryArgument } else { ValueRole::Result });
        output.push_str(self.get_value_name(argument));
    }

    /// `%a, %b:2 = `
    #[inline]
    pub fn print_result_names(&mut self, op: Op, output: &mut String) {
        for (index, (first, count)) in self.iter_result_groups(op).enumerate() {
            self.assign_names(first, count, ValueRole::Result);
            if index > 0 {
                output.push_str(", ");
            }
            if count == 1 {
                output.push_str(self.get_value_name(first));
            } else {
                output.push_str(self.get_value_name(first).trim_end_matches("#0"));
                output.push(':');
                output.push_str(itoa::Buffer::new().format(count));
            }
        }
        if op.results().len() > 0 {
            output.push_str(" = ");
        }
    }

    /// The first value and the length of each group of consecutive results that share a name.
    #[inline]
    fn iter_result_groups(&self, op: Op) -> impl Iterator<Item = (ValueId, u32)> + use<'m> {
        let module = self.module;
        let keeps_names = self.keeps_names;
        let mut results = op.results().peekable();
        std::iter::from_fn(move || {
            let first = results.next()?;
            let mut count = 1;
            while results.next_if(|&next| !keeps_names || module.value_name(next).is_none()).is_some() {
                count += 1;
            }
            Some((first, count))
        })
    }

    fn assign_result_names(&mut self, op: Op, role: ValueRole) {
        for (first, count) in self.iter_result_groups(op) {
            self.assign_names(first, count, role);
        }
    }

    /// Names `count` consecutive values, unless they are already named.
    #[inline]
    fn assign_names(&mut self, first: ValueId, count: u32, role: ValueRole) {
        if !self.spans[first.index()].is_empty() {
            return;
        }
        let start = self.text.len();
        if self.keeps_names {
            self.push_unique_name(first, role);
        } else {
            self.push_numbered_name(role);
        }
        let end = self.text.len();
        self.spans[first.index()] = Span::from_range(start..end);
        if count <= 1 {
            return;
        }
        for number in 0..count {
            let result_start = self.text.len();
            self.text.extend_from_within(start..end);
            self.text.push('#');
            self.text.push_str(itoa::Buffer::new().format(number));
            self.spans[first.index() + number as usize] = Span::from_range(result_start..self.text.len());
        }
    }

    #[inline]
    fn push_numbered_name(&mut self, role: ValueRole) {
        let (prefix, next) = match role {
            ValueRole::EntryArgument => ("%arg", &mut self.scope.next_argument),
            _ => ("%", &mut self.scope.next_result),
        };
        self.text.push_str(prefix);
        self.text.push_str(itoa::Buffer::new().format(*next));
        *next += 1;
    }

    fn push_unique_name(&mut self, value: ValueId, role: ValueRole) {
        let module = self.module;
        let start = self.text.len();
        let mut source_name = module
            .value_name(value)
            .filter(|&name| tokens::is_single_token(&module[name], tokens::lex_suffix_id))
            .map(|name| module.text(name));
        match &source_name {
            Some(name) => self.text.extend(["%", name]),
            None => self.push_numbered_name(role),
        }
        // A numeric name cannot take a suffix.
        source_name.take_if(|name| name.starts_with(|c: char| c.is_ascii_digit()));
        while !self.try_reserve_name(Span::from_range(start..self.text.len())) {
            self.text.truncate(start);
            self.scope.next_suffix += 1;
            match &source_name {
                Some(name) => self.text.extend(["%", name, "_", itoa::Buffer::new().format(self.scope.next_suffix)]),
                None => self.push_numbered_name(role),
            }
        }
        if role != ValueRole::ForwardUse {
            self.scope.defined_names.push(Span::from_range(start..self.text.len()));
        }
    }

    /// Returns `false` if the name at `span` is already in use.
    fn try_reserve_name(&mut self, span: Span) -> bool {
        let get_name = |span: &Span| &self.text[span.to_range()];
        let hash_name = |span: &Span| self.hasher.hash_one(get_name(span));
        if self.scope.used_names.capacity() == 0 {
            self.scope.used_names.reserve(self.spans.len().min(MAX_RESERVED_NAMES), hash_name);
        }
        let entry = self.scope.used_names.entry(hash_name(&span), |used| get_name(used) == get_name(&span), hash_name);
        let Entry::Vacant(vacant) = entry else { return false };
        vacant.insert(span);
        true
    }
}
