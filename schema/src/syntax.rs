//! Compiled syntax strings.

use crate::{List, Literal, Text};

#[derive(Clone, Copy)]
pub struct Spelling {
    /// The string as written in the definition.
    pub source: Text,
    pub steps: List<Step>,
    /// Only release 0.60 wrote it.
    pub old: bool,
}

/// `group` and `slot` index the op's fields. A `required` field must have an element for the step to match.
#[derive(Clone, Copy)]
pub enum Step {
    Punctuation(Text),
    Keyword(Text),
    Space,
    Operand {
        group: u8,
        required: bool,
    },
    OperandTypes {
        group: u8,
        required: bool,
    },
    ResultTypes {
        group: u8,
        required: bool,
    },
    /// A function type from an operand group to all results.
    Signature {
        group: u8,
    },
    Attr {
        slot: u8,
        style: Style,
    },
    /// An attribute that has no text of its own. This list and that of `Repeat` contain one item, to keep steps small.
    Fixed {
        slot: u8,
        value: List<Literal>,
    },
    Region {
        index: u8,
    },
    Successor {
        index: u8,
    },
    AttrDict {
        defaults: bool,
        segments: bool,
        keyword: bool,
        unsorted: bool,
    },
    Choice(List<Branch>),
    AnyOrder(List<Branch>),
    Repeat(List<Branch>),
    /// An index into the list that `syntax_hooks!` expands to.
    Hook(u16),
}

impl Step {
    /// The `group` that selects all operands, or all results.
    pub const ALL: u8 = u8::MAX;
}

#[derive(Clone, Copy)]
pub struct Branch {
    pub steps: List<Step>,
    pub anchor: Anchor,
}

/// What must be present for a branch to be printed.
#[derive(Clone, Copy)]
pub enum Anchor {
    Nothing,
    Operand(u8),
    Result(u8),
    Attr(u8),
    /// An attribute that also counts at its default, if the source specified it explicitly.
    Written(u8),
    Fixed(u8, Literal),
    Region(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Without what the attribute's declaration implies.
    Short,
    Word,
    Quoted,
    Full,
    List,
}
