//! The values of the rule language, and its three-valued logic: `None` is unknown.

use std::borrow::Cow;
use std::ops::Deref;
use std::rc::Rc;

use pto_schema::AttrKind;

use super::arithmetic::get_static_size;
use crate::ir::{Attr, AttrId, Module, Type, TypeId};

/// Uses `Rc` instead of `Vec` and `Box`, so that the drop of a value that owns no allocation is inlined.
#[derive(Clone, PartialEq)]
pub enum Value<'m> {
    Unknown,
    Bool(bool),
    Int(i64),
    Identifier(Cow<'m, [u8]>),
    Type(TypeValue<'m>),
    /// An attribute that is none of the above.
    Attr(AttrId),
    List(Rc<[Value<'m>]>),
}

/// Like `Cow<Type>`, but small: values are moved far more often than a rule creates a type.
#[derive(Clone)]
pub enum TypeValue<'m> {
    Interned(&'m Type),
    Owned(Rc<Type>),
}

impl Deref for TypeValue<'_> {
    type Target = Type;

    #[inline]
    fn deref(&self) -> &Type {
        match self {
            Self::Interned(ty) => ty,
            Self::Owned(ty) => ty,
        }
    }
}

impl PartialEq for TypeValue<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq::<Type>(&**self, &**other) || **self == **other
    }
}

impl From<Type> for Value<'_> {
    fn from(ty: Type) -> Self {
        Self::Type(TypeValue::Owned(Rc::new(ty)))
    }
}

/// Short-circuits at the first false operand.
pub fn eval_conjunction(operands: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for value in operands {
        match value {
            Some(false) => return value,
            None => result = None,
            Some(true) => {}
        }
    }
    result
}

pub fn eval_disjunction(operands: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    eval_conjunction(operands.map(|value| value.map(|value| !value))).map(|are_all_false| !are_all_false)
}

impl From<Option<bool>> for Value<'_> {
    fn from(value: Option<bool>) -> Self {
        value.map_or(Self::Unknown, Self::Bool)
    }
}

impl From<Option<i64>> for Value<'_> {
    fn from(number: Option<i64>) -> Self {
        number.map_or(Self::Unknown, Self::Int)
    }
}

impl<'m> Value<'m> {
    pub fn from_identifier(identifier: &'m str) -> Self {
        Self::Identifier(identifier.as_bytes().into())
    }

    pub fn from_size(size: i64) -> Self {
        get_static_size(size).into()
    }

    pub fn from_attr(module: &'m Module, id: AttrId, declared: AttrKind) -> Self {
        let from_case =
            |kind: pto_schema::EnumKind, value| kind.def().name_of(value).map_or(Self::Attr(id), Self::from_identifier);
        match (&module[id], declared) {
            (&Attr::Int { value, .. }, AttrKind::Enum(kind)) => from_case(kind, value as u32),
            (&Attr::Enum { kind, value }, _) => from_case(kind, value),
            (&Attr::Int { ty: TypeId::I1, value }, _) => Self::Bool(value != 0),
            (&Attr::Int { value, .. }, _) => Self::Int(value),
            (Attr::Unit, _) => Self::Bool(true),
            (Attr::Type(ty), _) => Self::Type(TypeValue::Interned(&module[*ty])),
            (Attr::Array(elements) | Attr::DenseArray { values: elements, .. }, _) => {
                Self::List(elements.iter().map(|&element| Self::from_attr(module, element, AttrKind::Any)).collect())
            }
            (attr, _) => attr.as_name().map_or(Self::Attr(id), |name| Self::Identifier(module[name].into())),
        }
    }

    #[cfg(feature = "fuzzing")]
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Unknown => Value::Unknown,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Identifier(identifier) => Value::Identifier(Cow::Owned(identifier.into_owned())),
            Self::Type(ty) => Type::clone(&ty).into(),
            Self::Attr(attr) => Value::Attr(attr),
            Self::List(elements) => Value::List(elements.iter().cloned().map(Self::into_owned).collect()),
        }
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::List(elements) => eval_conjunction(elements.iter().map(Self::as_bool)),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(value) => Some(value),
            Self::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    /// A list's elements, or the value alone.
    pub fn as_elements(&self) -> &[Self] {
        match self {
            Self::List(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_fully_known(&self) -> bool {
        match self {
            Self::List(elements) => elements.iter().all(Self::is_fully_known),
            scalar => !scalar.is_unknown(),
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    #[inline(always)]
    pub fn is_equal_to(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => None,
            (Self::Int(lhs), Self::Int(rhs)) => Some(lhs == rhs),
            (Self::Identifier(lhs), Self::Identifier(rhs)) => Some(lhs == rhs),
            _ => self.is_structurally_equal_to(other),
        }
    }

    fn is_structurally_equal_to(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::List(lhs), Self::List(rhs)) if lhs.len() != rhs.len() => Some(false),
            (Self::List(lhs), Self::List(rhs)) => {
                eval_conjunction(lhs.iter().zip(&**rhs).map(|(lhs, rhs)| lhs.is_equal_to(rhs)))
            }
            (Self::List(list), scalar) | (scalar, Self::List(list)) => {
                eval_conjunction(list.iter().map(|element| element.is_equal_to(scalar)))
            }
            (Self::Int(_), Self::Bool(_)) | (Self::Bool(_), Self::Int(_)) => Some(self.as_int() == other.as_int()),
            _ => Some(self == other),
        }
    }

    /// Whether `self` equals `choices`, or one of its elements if it is a list.
    #[inline]
    pub fn is_among(&self, choices: &Self) -> Option<bool> {
        eval_disjunction(choices.as_elements().iter().map(|choice| self.is_equal_to(choice)))
    }

    /// Two lists differ if any element does; a list and a single value, if every element does.
    #[inline]
    pub fn is_different_from(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::List(list), scalar) | (scalar, Self::List(list)) if !matches!(scalar, Self::List(_)) => {
                eval_conjunction(list.iter().map(|element| element.is_different_from(scalar)))
            }
            _ => self.is_equal_to(other).map(|equal| !equal),
        }
    }

    /// Applies `apply` to the value, or to each element of a list.
    pub fn map_elements(&self, apply: &impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::List(elements) => Self::List(elements.iter().map(|element| element.map_elements(apply)).collect()),
            scalar => apply(scalar),
        }
    }

    /// Combines two numbers, or lists of them element by element.
    pub fn zip_elements(&self, other: &Self, combine: &impl Fn(i64, i64) -> Self) -> Self {
        match (self, other) {
            (Self::List(lhs), Self::List(rhs)) => {
                Self::List(lhs.iter().zip(&**rhs).map(|(lhs, rhs)| lhs.zip_elements(rhs, combine)).collect())
            }
            (Self::List(list), scalar) => {
                Self::List(list.iter().map(|element| element.zip_elements(scalar, combine)).collect())
            }
            (scalar, Self::List(list)) => {
                Self::List(list.iter().map(|element| scalar.zip_elements(element, combine)).collect())
            }
            _ => self.as_int().zip(other.as_int()).map_or(Self::Unknown, |(lhs, rhs)| combine(lhs, rhs)),
        }
    }
}
