//! Debug info in side tables: source locations and value names. None of it affects a module's semantics.

use super::module::NO_OFFSET;
use super::translate::Translator;
use super::{Attr, AttrId, IdOffsets, Location, Module, OpId, StrId, ValueId};
use crate::interner::Interner;

#[derive(Clone, Default)]
pub(super) struct DebugInfo {
    op_locations: SideTable,
    argument_locations: SideTable,
    value_names: SideTable,
    explicit_defaults: SideTable,
}

impl DebugInfo {
    pub fn append_debug_info(&mut self, other: &Self, offsets: IdOffsets, translator: &mut Translator<&mut Module>) {
        let first_op = offsets.map_op(OpId(0)).index();
        let first_value = offsets.map_value(ValueId(0)).index();
        self.explicit_defaults.append_table(&other.explicit_defaults, first_op, Some);
        self.value_names
            .append_table(&other.value_names, first_value, |name| Some(translator.translate_string(StrId(name))?.0));
        let mut translate_location =
            |index| Some(translator.translate_attr(AttrId::from_index(index as usize))?.index() as u32);
        self.op_locations.append_table(&other.op_locations, first_op, &mut translate_location);
        self.argument_locations.append_table(&other.argument_locations, first_value, &mut translate_location);
    }
}

/// A partial map from index to `u32`. It allocates nothing until an entry is set.
#[derive(Clone, Default)]
struct SideTable(Vec<u32>);

impl SideTable {
    const ABSENT: u32 = u32::MAX;

    #[inline]
    fn get(&self, index: usize) -> Option<u32> {
        self.0.get(index).copied().filter(|&value| value != Self::ABSENT)
    }

    #[inline]
    fn set_entry(&mut self, index: usize, value: u32) {
        if index == self.0.len() {
            return self.0.push(value);
        }
        if index > self.0.len() {
            self.0.resize(index + 1, Self::ABSENT);
        }
        self.0[index] = value;
    }

    fn append_table(&mut self, other: &Self, start: usize, mut translate: impl FnMut(u32) -> Option<u32>) {
        if !other.0.is_empty() {
            self.0.resize(start, Self::ABSENT);
            let translated = (0..other.0.len()).map(|index| other.get(index).and_then(&mut translate));
            self.0.extend(translated.map(|value| value.unwrap_or(Self::ABSENT)));
        }
    }
}

impl Module {
    /// The byte offset of `op` in the input; `None` if it was not read from one and no offset was set.
    pub fn offset(&self, op: OpId) -> Option<usize> {
        Some(self.ops[op.index()].offset).filter(|&offset| offset != NO_OFFSET).map(|offset| offset as usize)
    }

    /// Sets the byte offset at which diagnostics about `op` are reported. `offset` must be below `u32::MAX`.
    #[inline]
    pub fn set_offset(&mut self, op: OpId, offset: usize) {
        debug_assert!(offset < NO_OFFSET as usize, "offset {offset} is out of range");
        self.ops[op.index()].offset = offset as u32;
    }

    /// The `loc(...)` of `op`, an [`Attr::Location`].
    pub fn location(&self, op: OpId) -> Option<AttrId> {
        self.debug.op_locations.get(op.index()).map(|index| AttrId::from_index(index as usize))
    }

    /// Sets the `loc(...)` of `op`. `location` must be an [`Attr::Location`].
    pub fn set_location(&mut self, op: OpId, location: AttrId) {
        if self.debug.op_locations.0.is_empty() {
            let count = self.estimate_debug_entry_count();
            self.debug.op_locations.0.reserve(count);
            self.tables.attrs.reserve(count);
            self.tables.attr_extents.reserve(count);
        }
        self.debug.op_locations.set_entry(op.index(), location.index() as u32);
    }

    /// The `loc(...)` of the block argument `argument`.
    pub fn argument_location(&self, argument: ValueId) -> Option<AttrId> {
        self.debug.argument_locations.get(argument.index()).map(|index| AttrId::from_index(index as usize))
    }

    /// Sets the `loc(...)` of the block argument `argument`. `location` must be an [`Attr::Location`].
    pub fn set_argument_location(&mut self, argument: ValueId, location: AttrId) {
        self.debug.argument_locations.set_entry(argument.index(), location.index() as u32);
    }

    /// The name of `value` without its `%`. Of results written `%name:2`, only the first has the name.
    pub fn value_name(&self, value: ValueId) -> Option<StrId> {
        self.debug.value_names.get(value.index()).map(StrId)
    }

    pub fn set_value_name(&mut self, value: ValueId, name: StrId) {
        if self.debug.value_names.0.is_empty() {
            let count = self.estimate_debug_entry_count();
            self.debug.value_names.0.reserve(count);
            self.tables.strings.reserve(count);
        }
        self.debug.value_names.set_entry(value.index(), name.0);
    }

    /// In a kernel, most ops have a distinct location and name. A larger module may repeat them.
    fn estimate_debug_entry_count(&self) -> usize {
        self.ops.capacity().min(1 << 10)
    }

    /// Whether any value has a [name](Self::value_name).
    pub fn has_value_names(&self) -> bool {
        !self.debug.value_names.0.is_empty()
    }

    /// Whether any op or block argument has a location.
    pub fn has_locations(&self) -> bool {
        self.iter_locations().next().is_some()
    }

    pub(crate) fn get_max_value_name_length(&self) -> usize {
        let names = self.debug.value_names.0.iter().filter(|&&name| name != SideTable::ABSENT);
        names.map(|&name| self[StrId(name)].len()).max().unwrap_or(0)
    }

    /// Whether the input explicitly sets an attribute of `op` to its default.
    pub(crate) fn has_explicit_default(&self, op: OpId) -> bool {
        self.debug.explicit_defaults.get(op.index()).is_some()
    }

    pub(crate) fn mark_explicit_default(&mut self, op: OpId) {
        self.debug.explicit_defaults.set_entry(op.index(), 1);
    }

    /// The locations of all ops and block arguments.
    pub(super) fn iter_locations(&self) -> impl Iterator<Item = AttrId> {
        let entries = self.debug.op_locations.0.iter().chain(&self.debug.argument_locations.0);
        entries
            .filter(|&&location| location != SideTable::ABSENT)
            .map(|&location| AttrId::from_index(location as usize))
    }

    /// Replaces the location of each op and block argument by its entry in `replacements`, which is indexed by id.
    pub(super) fn replace_locations(&mut self, replacements: &[AttrId]) {
        let entries = self.debug.op_locations.0.iter_mut().chain(&mut self.debug.argument_locations.0);
        for location in entries.filter(|location| **location != SideTable::ABSENT) {
            *location = replacements[*location as usize].index() as u32;
        }
    }

    /// Drops locations and value names.
    pub fn strip_debug_info(&mut self) {
        self.debug = DebugInfo::default();
    }

    /// Copies the input offset of `original`, and its location if it has one, to `op`, so that diagnostics about `op`
    /// point at the source of `original`.
    pub fn copy_source_position(&mut self, original: OpId, op: OpId) {
        self.ops[op.index()].offset = self.ops[original.index()].offset;
        if let Some(location) = self.location(original) {
            self.set_location(op, location);
        }
    }

    /// `fused<metadata>[parts]` in MLIR's canonical form: flattened, without duplicates or unknown locations. Each of
    /// `parts` must be an [`Attr::Location`].
    pub fn fuse_locations(&self, metadata: Option<AttrId>, parts: &[AttrId]) -> Location {
        let flattened = parts.iter().flat_map(|part| match &self[*part] {
            Attr::Location(Location::Fused(inner)) if inner.metadata == metadata => &inner.parts[..],
            Attr::Location(Location::Unknown) => &[],
            _ => std::slice::from_ref(part),
        });
        let distinct: Interner<_> = flattened.copied().collect();
        match (distinct.first().map(|&first| &self[first]), metadata) {
            (None, None) => Location::Unknown,
            (Some(Attr::Location(only)), None) if distinct.len() == 1 => only.clone(),
            _ => Location::new_fused(metadata, distinct[..].into()),
        }
    }

    /// The innermost file position that a location names: path, line and column.
    pub fn file_position(&self, location: AttrId) -> Option<(StrId, u32, u32)> {
        let Attr::Location(location) = &self[location] else { return None };
        match *location {
            Location::Unknown => None,
            Location::File { path, line, column } => Some((path, line, column)),
            Location::Name { inner, .. } => self.file_position(inner?),
            Location::CallSite { callee, caller } => self.file_position(callee).or_else(|| self.file_position(caller)),
            Location::Fused(ref fused) => fused.parts.iter().find_map(|&part| self.file_position(part)),
        }
    }

    /// The [`file_position`](Self::file_position) of `location`, formatted as `path:line:column`.
    pub fn source_line(&self, location: AttrId) -> Option<String> {
        self.file_position(location).map(|(path, line, column)| format!("{}:{line}:{column}", self.text(path)))
    }
}
