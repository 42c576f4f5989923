//! The expanded size of types, attributes and modules, with shared components counted at each use, and its limits.
//! Without them, aliases and shared tables would let a small file expand exponentially.

use super::{Attr, AttrId, Location, Module, Signature, StrId, Type, TypeId, Types};
use crate::{Error, ErrorKind, limits};

/// The nesting depth and the expanded size of a type or attribute.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub(super) struct Extent {
    depth: u8,
    size: u32,
}

impl Extent {
    pub const LEAF: Self = Self { depth: 1, size: 8 };

    fn from_children(children: impl IntoIterator<Item = Self>) -> Self {
        children.into_iter().fold(Self::LEAF, |parent, child| Self {
            depth: parent.depth.max(child.depth.saturating_add(1)),
            size: parent.size.saturating_add(child.size),
        })
    }

    pub fn check_limits(self) -> Result<(), Error> {
        limits::check_value_depth(self.depth.into())?;
        if self.size <= limits::EXPANDED_SIZE {
            return Ok(());
        }
        let message = format!("this type or attribute expands to more than {} bytes", limits::EXPANDED_SIZE);
        Err(Error::new(ErrorKind::Limit, None, message))
    }
}

impl Module {
    pub(super) fn compute_type_extent(&self, ty: &Type) -> Extent {
        match ty {
            Type::Integer { .. } | Type::Named(_) => return Extent::LEAF,
            Type::TileBuf(tile) => return Extent::from_children([self.tables.type_extents[tile.element.index()]]),
            _ => {}
        }
        let mut types = Types::from_iter(ty.element());
        let mut attrs = Vec::from_iter(ty.layout());
        let mut text = None;
        match ty {
            Type::MultiTileBuf { slot, .. } => types.push(*slot),
            Type::ConvTileBuf(tile) => attrs.push(tile.buffer_size),
            Type::Shaped(shaped) => attrs.extend(shaped.space),
            Type::Struct(members) | Type::Tuple(members) => types.extend_from_slice(members),
            Type::Function { inputs, results } => types.extend(inputs.iter().chain(results).copied()),
            Type::Opaque(opaque) => text = Some(*opaque),
            _ => {}
        }
        self.combine_extents(types, attrs, text)
    }

    pub(super) fn compute_attr_extent(&self, attr: &Attr) -> Extent {
        match attr {
            Attr::String(text) | Attr::TypedString(text, _) | Attr::Opaque(text, _) => {
                self.combine_extents(attr.ty(), [], [*text])
            }
            Attr::Int { ty, .. } => Extent::from_children([self.tables.type_extents[ty.index()]]),
            Attr::Type(ty) => self.combine_extents([*ty], [], []),
            Attr::Symbol(path) => self.combine_extents([], [], path.iter().copied()),
            Attr::Dictionary(entries) => {
                self.combine_extents([], entries.iter().map(|entry| entry.1), entries.iter().map(|entry| entry.0))
            }
            Attr::Record { fields, .. } => self.combine_extents([], fields.iter().flatten().copied(), []),
            Attr::Location(Location::File { path, .. }) => self.combine_extents([], [], [*path]),
            Attr::Location(Location::Name { name, inner }) => self.combine_extents([], *inner, [*name]),
            Attr::Location(Location::CallSite { callee, caller }) => self.combine_extents([], [*callee, *caller], []),
            Attr::Location(Location::Fused(fused)) => {
                self.combine_extents([], fused.parts.iter().chain(&fused.metadata).copied(), [])
            }
            _ => self.combine_extents(attr.ty(), attr.elements().unwrap_or_default().iter().copied(), []),
        }
    }

    fn combine_extents(
        &self,
        types: impl IntoIterator<Item = TypeId>,
        attrs: impl IntoIterator<Item = AttrId>,
        strings: impl IntoIterator<Item = StrId>,
    ) -> Extent {
        let types = types.into_iter().map(|ty| self.tables.type_extents[ty.index()]);
        let attrs = attrs.into_iter().map(|attr| self.tables.attr_extents[attr.index()]);
        let strings = strings.into_iter().map(|text| Extent { depth: 0, size: self[text].len() as u32 });
        Extent::from_children(types.chain(attrs).chain(strings))
    }

    /// Rejects more values than a module of `max_op_count` ops may have. Readers call it after each op.
    #[inline]
    pub(crate) fn check_value_count(&self, max_op_count: usize) -> Result<(), Error> {
        if self.get_value_count() <= get_max_value_count(max_op_count) {
            return Ok(());
        }
        let message =
            format!("the module has more than {} values plus {} for each op", limits::VALUES, limits::VALUES_PER_OP);
        Err(Error::new(ErrorKind::Limit, None, message))
    }

    pub(crate) fn get_expanded_type_size(&self, ty: TypeId) -> u64 {
        self.tables.type_extents[ty.index()].size.into()
    }

    pub(crate) fn get_expanded_attr_size(&self, attr: AttrId) -> u64 {
        self.tables.attr_extents[attr.index()].size.into()
    }

    pub(crate) fn compute_expanded_size(&self, signature: Signature) -> u64 {
        let attrs = signature.iter_present_attrs().map(|attr| self.get_expanded_attr_size(attr));
        attrs.chain(signature.types().map(|&ty| self.get_expanded_type_size(ty))).sum()
    }

    /// The module's expanded size if that is over `threshold`, and otherwise an upper bound that is not.
    pub(crate) fn bound_expanded_size(&self, threshold: u64) -> u64 {
        // For a kernel, this bound avoids a pass over the signatures. An op has at most 64 declared attributes, a
        // dictionary and a location; a value has a type and a location.
        let reference_count = 66 * self.get_op_count() + self.operands.len() + 2 * self.get_value_count();
        let max_extent_size = |extents: &[Extent]| extents.iter().map(|extent| extent.size).max().unwrap_or(0);
        let max_size = max_extent_size(&self.tables.type_extents).max(max_extent_size(&self.tables.attr_extents));
        let coarse_bound = u64::from(max_size).saturating_mul(reference_count as u64);
        if coarse_bound <= threshold {
            return coarse_bound;
        }
        let get_signature_sizes =
            || self.iter_signature_ids().map(|id| self.compute_expanded_size(self.get_signature(id)));
        let arguments = (0..self.get_block_count()).flat_map(|block| self.arguments(super::BlockId::from_index(block)));
        let argument_types = arguments.map(|argument| self.type_id(argument)).filter(|&ty| ty != TypeId::UNSET);
        let location_sizes = self.iter_locations().map(|location| self.get_expanded_attr_size(location));
        let other_size =
            argument_types.map(|ty| self.get_expanded_type_size(ty)).chain(location_sizes).fold(0, u64::saturating_add);
        // For most modules this bound avoids a pass over the ops.
        let max_op_size = get_signature_sizes().max().unwrap_or(0);
        let bound = other_size.saturating_add(max_op_size.saturating_mul(self.get_op_count() as u64));
        if bound <= threshold {
            return bound;
        }
        let signature_sizes: Vec<u64> = get_signature_sizes().collect();
        self.ops.iter().map(|op| signature_sizes[op.signature.index()]).fold(other_size, u64::saturating_add)
    }

    fn get_max_expanded_size(&self) -> u64 {
        u64::from(limits::EXPANDED_SIZE) + limits::EXPANDED_SIZE_PER_OP * self.get_op_count() as u64
    }

    /// The limits on a whole module.
    pub(crate) fn check_expansion_limits(&self) -> Result<(), Error> {
        self.check_value_count(self.get_op_count())?;
        let max_size = self.get_max_expanded_size();
        if self.bound_expanded_size(max_size) <= max_size {
            return Ok(());
        }
        let message = format!(
            "the module expands to more than {} bytes plus {} for each op",
            limits::EXPANDED_SIZE,
            limits::EXPANDED_SIZE_PER_OP
        );
        Err(Error::new(ErrorKind::Limit, None, message))
    }

    /// The limits on each type and attribute, which a reader checks as it interns them.
    pub(crate) fn check_interned_limits(&self) -> Result<(), Error> {
        self.tables.types.iter().try_for_each(Type::check_limits)?;
        self.get_extents().try_for_each(Extent::check_limits)
    }

    fn get_extents(&self) -> impl Iterator<Item = Extent> {
        self.tables.type_extents.iter().chain(&self.tables.attr_extents).copied()
    }

    /// False if the module is within the limits in every format. A reader counts more than the module has: a
    /// placeholder value with its type for each forward reference, and any `loc(unknown)` that the printer adds.
    pub(crate) fn is_near_limits(&self) -> bool {
        let added_location_size = u64::from(Extent::LEAF.size) * (self.get_op_count() + self.get_value_count()) as u64;
        let safe_size = self.get_max_expanded_size().saturating_sub(added_location_size) / 2;
        let is_large = |extent: Extent| {
            u32::from(extent.depth) > limits::VALUE_DEPTH / 2 || extent.size > limits::EXPANDED_SIZE / 2
        };
        self.get_value_count() + self.operands.len() > get_max_value_count(self.get_op_count())
            || self.get_extents().any(is_large)
            || self.bound_expanded_size(safe_size) > safe_size
    }

    /// The expanded size of a type or attribute without its components.
    pub(crate) const NODE_EXPANDED_SIZE: u64 = Extent::LEAF.size as u64;

    pub(crate) fn iter_types(&self) -> impl Iterator<Item = &Type> {
        self.tables.types.iter()
    }

    pub(crate) fn iter_attrs(&self) -> impl Iterator<Item = &Attr> {
        self.tables.attrs.iter()
    }

    /// The definitions and uses of values and blocks, each of which is a name in the text.
    pub(crate) fn get_name_occurrence_count(&self) -> u64 {
        (self.get_value_count() + self.operands.len() + self.block_lists.len()) as u64
    }
}

#[inline]
fn get_max_value_count(op_count: usize) -> usize {
    limits::VALUES + limits::VALUES_PER_OP * op_count
}
