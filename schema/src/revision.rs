//! What each revision of the schema changed. The tables describe the latest revision; this records how earlier ones differed.

use std::fmt;

use crate::{EnumKind, Literal, NamedType, OpDef, OpKind, RecordKind};

/// Something that a revision can add. The build script sorts them in this order too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Type(NamedType),
    Enum(EnumKind),
    Case(EnumKind, u32),
    Record(RecordKind),
    RecordField(RecordKind, usize),
    Op(OpKind),
    /// With its index among [`OpDef::field_names`].
    Field(OpKind, usize),
    /// A value of `pto.target_arch`.
    Target(&'static str),
    /// A hardware feature in the header of a v1 file.
    Feature(&'static str),
    /// The tag of a structured type in format v1.
    TypeTag(usize),
    /// The tag of a kind of attribute in format v1.
    AttributeTag(usize),
}

/// The default that an op's attribute had before a revision changed it.
#[derive(Clone, Copy)]
pub struct ChangedDefault {
    pub op: OpKind,
    pub slot: usize,
    pub since: u32,
    pub was: Literal,
}

#[derive(Clone, Copy)]
pub struct History<'a> {
    pub latest: u32,
    /// Sorted; each with the revision that added it.
    pub additions: &'a [(Item, u32)],
    /// Oldest first.
    pub changed_defaults: &'a [ChangedDefault],
}

impl<'a> History<'a> {
    pub const FIRST: u32 = 1;

    /// The revision that added `item`, unless the first had it.
    #[inline]
    pub fn since(&self, item: Item) -> Option<u32> {
        self.additions.binary_search_by_key(&item, |addition| addition.0).ok().map(|index| self.additions[index].1)
    }

    pub fn at(self, number: u32) -> Revision<'a> {
        Revision { history: self, number }
    }
}

/// The schema as it was at one revision.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub history: History<'a>,
    pub number: u32,
}

impl Revision<'_> {
    #[inline]
    pub fn has(&self, item: Item) -> bool {
        self.history.since(item).is_none_or(|since| since <= self.number)
    }

    /// The default in this revision. For an attribute that was added later, its initial default.
    #[inline]
    pub fn default(&self, op: OpKind, slot: usize) -> Option<Literal> {
        let is_next_change =
            |change: &&ChangedDefault| (change.op, change.slot) == (op, slot) && change.since > self.number;
        let next_change = self.history.changed_defaults.iter().find(is_next_change);
        next_change.map(|change| change.was).or(op.def().attributes[slot].default)
    }
}

impl OpDef {
    /// Its operands, results, regions, successors and attributes.
    pub fn field_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let groups = self.operands.into_iter().chain(self.results).map(|group| group.name);
        let slots = self.regions.into_iter().chain(self.successors).map(|slot| slot.name);
        groups.chain(slots).chain(self.attributes.into_iter().map(|attr| attr.name)).map(|name| name.as_str())
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Type(named) => write!(f, "type `{}`", named.def().spelling),
            Self::Enum(kind) => write!(f, "enum `{kind:?}`"),
            Self::Case(kind, value) => write!(f, "case `{}` of `{kind:?}`", kind.def().name_of(value).unwrap_or("?")),
            Self::Record(kind) => write!(f, "record `{kind:?}`"),
            Self::RecordField(kind, index) => write!(f, "field `{}` of `{kind:?}`", kind.def().fields[index].name),
            Self::Op(kind) => write!(f, "op `{kind:?}`"),
            Self::Target(name) => write!(f, "target `{name}`"),
            Self::Feature(name) => write!(f, "feature `{name}`"),
            Self::TypeTag(tag) => write!(f, "type tag {tag}"),
            Self::AttributeTag(tag) => write!(f, "attribute tag {tag}"),
            Self::Field(kind, index) => {
                write!(f, "field `{}` of `{kind:?}`", kind.def().field_names().nth(index).unwrap_or("?"))
            }
        }
    }
}
