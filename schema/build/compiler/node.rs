//! An expression whose macros are expanded and whose names are resolved.

use super::function::Function;
use super::op::Field;
use super::output::Output;
use super::type_kind::TypeKind;

/// Mirrors the library's `Expr`.
#[derive(Clone)]
pub enum Node {
    Int(i64),
    Bool(bool),
    Word(String),
    /// The source of a `TypeLiteral`.
    Type(String),
    Kind(TypeKind),
    Class(String, Box<Node>),
    It,
    Field(Field),
    Call(Function, Vec<Node>),
    Described(String, Box<Node>),
    Inside(usize),
}

impl Node {
    /// The source of the equivalent `Expr`.
    pub fn format_expr(&self, out: &mut Output) -> String {
        let mut format_list = |nodes: &[Node]| {
            let exprs = nodes.iter().map(|node| node.format_expr(out)).collect();
            out.intern_list("Expr", exprs)
        };
        match self {
            Self::Int(value) => format!("Expr::Int(Number({value}))"),
            Self::Bool(value) => format!("Expr::Bool({value})"),
            Self::Word(text) => format!("Expr::Word({})", out.intern_text(text)),
            Self::Type(literal) => format!("Expr::Type({literal})"),
            Self::Kind(kind) => format!("Expr::Kind(TypeKind::{kind:?})"),
            Self::It => "Expr::It".into(),
            Self::Field(field) => format!("Expr::Field(Field::{field:?})"),
            Self::Call(function, arguments) => format!("Expr::Call(Function::{function:?},{})", format_list(arguments)),
            Self::Class(description, inner) | Self::Described(description, inner) => {
                let variant = if matches!(self, Self::Class(..)) { "Class" } else { "Worded" };
                let inner = format_list(std::slice::from_ref(inner));
                format!("Expr::{variant}({},{inner})", out.intern_text(description))
            }
            Self::Inside(mark) => format!("Expr::Inside({mark})"),
        }
    }

    pub fn strip_descriptions(&self) -> &Self {
        match self {
            Self::Described(_, inner) => inner.strip_descriptions(),
            _ => self,
        }
    }

    /// The elements of a list literal.
    pub fn as_list(&self) -> Option<&[Self]> {
        match self {
            Self::Call(Function::List, elements) => Some(elements),
            _ => None,
        }
    }
}
