//! Infers the static types of terms, and generates their code.

use super::super::attributes::find_case_value;
use super::super::function::Function;
use super::super::node::Node;
use super::super::op::{Arity, Field};
use super::super::type_kind::{Signedness, TypeKind};
use super::CodeGenerator;

/// The code of a term, by static type. In an `Option`, `None` is unknown.
#[derive(Clone)]
pub enum Term {
    /// An `Option<i64>`. A boolean is 0 or 1.
    Int(String),
    /// An `Option<i64>`: the number of a case.
    Case(CaseSet, String),
    /// An `Option<&Type>`.
    Type(String),
    /// An `Option<&[i64]>`, whose elements may be dynamic.
    Sizes(String),
    /// The types of the variadic group with this index.
    Types(usize),
    /// A list whose length is static and not zero.
    Tuple(Vec<Term>),
    /// A `TypeLiteral`.
    TypeLiteral(String),
    /// A string literal's text.
    Word(String),
}

#[derive(Clone, PartialEq)]
pub enum CaseSet {
    Enum(String),
    TypeKind,
    Signedness,
}

impl Term {
    pub fn is_list(&self) -> bool {
        matches!(self, Self::Sizes(_) | Self::Types(_) | Self::Tuple(_))
    }

    /// The code, if its Rust type is an `Option`.
    pub fn get_optional_code(&self) -> Option<&str> {
        match self {
            Self::Int(code) | Self::Case(_, code) | Self::Type(code) | Self::Sizes(code) => Some(code),
            _ => None,
        }
    }

    /// Combines the code of two terms of the same optional type.
    fn merge_with(self, other: Self, combine: impl FnOnce(&str, &str) -> String) -> Option<Self> {
        Some(match (self, other) {
            (Self::Int(lhs), Self::Int(rhs)) => Self::Int(combine(&lhs, &rhs)),
            (Self::Type(lhs), Self::Type(rhs)) => Self::Type(combine(&lhs, &rhs)),
            (Self::Sizes(lhs), Self::Sizes(rhs)) => Self::Sizes(combine(&lhs, &rhs)),
            _ => return None,
        })
    }
}

impl CodeGenerator<'_> {
    /// `None` if the term has no static type.
    pub(super) fn generate_term(&mut self, node: &Node) -> Option<Term> {
        Some(match node.strip_descriptions() {
            Node::Int(value) => Term::Int(format!("Some({value}i64)")),
            Node::Bool(value) => Term::Int(format!("Some({}i64)", i64::from(*value))),
            Node::Word(text) => Term::Word(text.clone()),
            Node::Type(literal) => Term::TypeLiteral(literal.clone()),
            Node::It => Term::Type("it".into()),
            Node::Field(Field::Attr(slot)) => self.generate_attribute(*slot)?,
            Node::Field(group) if self.is_variadic(*group) => Term::Types(self.get_group_index(*group)?),
            Node::Field(group) => Term::Type(format!("op.types[{}]", self.get_group_index(*group)?)),
            Node::Call(function, subject) if function.is_property() => {
                generate_property(*function, &self.generate_term(&subject[0])?)?
            }
            condition @ Node::Call(function, _) if function.is_logic() => {
                Term::Int(self.generate_selection(condition, ["Some(1i64)", "Some(0)", "None"]))
            }
            Node::Call(function, arguments) => self.generate_call(*function, arguments)?,
            _ => return None,
        })
    }

    /// The index of `group` among the operand groups followed by the result groups.
    pub(super) fn get_group_index(&self, group: Field) -> Option<usize> {
        match group {
            Field::Operand(index) => Some(index),
            Field::Result(index) => Some(self.fields.operands.len() + index),
            _ => None,
        }
    }

    fn is_variadic(&self, group: Field) -> bool {
        let mut groups = self.fields.operands.iter().chain(&self.fields.results);
        self.get_group_index(group)
            .and_then(|index| groups.nth(index))
            .is_some_and(|group| group.arity == Arity::Variadic)
    }

    pub(super) fn find_case_number(&self, set: &CaseSet, name: &str) -> Option<u32> {
        match set {
            CaseSet::Enum(enum_name) => find_case_value(&self.schema.enums.get(enum_name)?.1, name).ok(),
            CaseSet::TypeKind => TypeKind::from_name(name).map(|kind| kind as u32),
            CaseSet::Signedness => Signedness::ALL.into_iter().find(|sign| sign.name() == name).map(|sign| sign as u32),
        }
    }

    fn generate_attribute(&self, slot: usize) -> Option<Term> {
        let kind = self.fields.attributes[slot].kind;
        let code = format!("op.get_int_attr({slot})");
        if kind == "index" || Signedness::of_integer_type(kind).is_some_and(|(_, width)| width <= 64) {
            return Some(Term::Int(code));
        }
        self.schema.enums.get(kind).map(|_| Term::Case(CaseSet::Enum(kind.into()), code))
    }

    fn generate_int(&mut self, node: &Node) -> Option<String> {
        let Term::Int(code) = self.generate_term(node)? else { return None };
        Some(code)
    }

    fn generate_call(&mut self, function: Function, arguments: &[Node]) -> Option<Term> {
        use Function::*;
        Some(Term::Int(match (function, arguments) {
            (List, [_, ..]) => {
                let elements = arguments.iter().map(|element| self.generate_term(element));
                return elements.collect::<Option<_>>().map(Term::Tuple);
            }
            (If, [test, then, otherwise]) => {
                let then = self.generate_term(then)?;
                let otherwise = self.generate_term(otherwise)?;
                return then
                    .merge_with(otherwise, |then, otherwise| self.generate_selection(test, [then, otherwise, "None"]));
            }
            (TypeOf, [Node::Field(Field::Attr(slot))]) => return Some(Term::Type(format!("op.get_attr_type({slot})"))),
            (Default, [value, default]) => {
                let value = self.generate_term(value)?;
                return value
                    .merge_with(self.generate_term(default)?, |value, default| format!("{value}.or({default})"));
            }
            (Add | Subtract | Multiply | Divide | Remainder | CeilDiv | Min | Max, [first, _, ..]) => {
                let initial = self.generate_int(first)?;
                arguments[1..].iter().try_fold(initial, |lhs, rhs| {
                    Some(format!("eval_arithmetic(Function::{function:?},{lhs},{})", self.generate_int(rhs)?))
                })?
            }
            (Sum | Product | Min | Max, [list]) => {
                let Term::Sizes(sizes) = self.generate_term(list)? else { return None };
                format!("reduce_sizes(Function::{function:?},{sizes})")
            }
            (Index, [list, index]) => {
                let Term::Sizes(sizes) = self.generate_term(list)? else { return None };
                format!("get_size({sizes},{})", self.generate_int(index)?)
            }
            (Count, [Node::Field(group)]) => format!("op.count_group({})", self.get_group_index(*group)?),
            (Constant | IndexConstant, [Node::Field(group @ Field::Operand(index))]) if !self.is_variadic(*group) => {
                format!("op.get_constant(Function::{function:?},{index})")
            }
            _ => return None,
        }))
    }
}

fn generate_property(property: Function, subject: &Term) -> Option<Term> {
    use Function::*;
    let ty = match subject {
        Term::Type(ty) => ty,
        Term::Tuple(elements) => {
            return elements
                .iter()
                .map(|element| generate_property(property, element))
                .collect::<Option<_>>()
                .map(Term::Tuple);
        }
        _ => return None,
    };
    let code = format!("op.get_{}({ty})", property.get_name());
    let enum_case = |enum_name: &str| Term::Case(CaseSet::Enum(enum_name.into()), code.clone());
    Some(match property {
        Kind => Term::Case(CaseSet::TypeKind, code),
        Sign => Term::Case(CaseSet::Signedness, code),
        Space => enum_case("address_space"),
        BlockLayout => enum_case("blayout"),
        BoxLayout => enum_case("slayout"),
        Granularity => enum_case("granularity"),
        Elem | Slot => Term::Type(code),
        Scalar => Term::Type(format!("op.get_elem({ty}).or({ty})")),
        Shape | Valid => Term::Sizes(code),
        Bits | Rank | Rows | Cols | Lanes | ValidRows | ValidCols | Fractal | Pad | Compact | Size => Term::Int(code),
        _ => return None,
    })
}
