//! The properties of types that rules can read.

use pto_schema::{AttrKind, Function, TypeKind};

use super::Evaluator;
use super::arithmetic::get_static_size;
use super::compiled::{MaybeType, RuleInputs};
use super::value::{TypeValue, Value};
use crate::ir::{Module, Shaped, Type, TypeId};

/// A multi-buffer has the properties of its slot type.
#[inline(always)]
fn resolve_slot<'a>(module: &'a Module, ty: &'a Type) -> &'a Type {
    match *ty {
        Type::MultiTileBuf { slot, .. } => &module[slot],
        _ => ty,
    }
}

#[inline(always)]
fn get_valid_shape(ty: &Type) -> Option<&[i64]> {
    ty.valid_shape().or(ty.shape())
}

/// Defines each property once, for both the compiled rules and the interpreter. In an expression, `$subject` is the
/// argument, and `$ty` is its slot type if it is a multi-buffer.
macro_rules! define_properties {
    (
        |$module:ident, $subject:ident, $ty:ident|
        numbers { $($number:ident $get_number:ident: $number_expr:expr,)* }
        cases { $($case:ident $get_case:ident: $case_expr:expr,)* }
        sizes { $($sizes:ident $get_sizes:ident: $sizes_expr:expr,)* }
        types { $($type:ident $get_type:ident: $type_expr:expr,)* }
    ) => {
        // Inlined, they would add hundreds of kilobytes to the compiled rules.
        #[allow(unused, reason = "the schema need not use every property, nor a property every variable")]
        impl<'m> RuleInputs<'_, 'm> {
            $(define_properties!(@getter |$module, $subject, $ty| $get_number -> i64, $number_expr);)*
            $(define_properties!(@getter |$module, $subject, $ty| $get_case -> i64, $case_expr as i64);)*
            $(define_properties!(@getter |$module, $subject, $ty| $get_sizes -> &'a [i64], $sizes_expr);)*
            $(define_properties!(@getter |$module, $subject, $ty| $get_type -> &'a Type, &$module[$type_expr]);)*
        }

        impl<'m> Evaluator<'m> {
            #[inline(always)]
            fn try_eval_type_property(&self, property: Function, subject: &TypeValue<'m>) -> Option<Value<'m>> {
                let $module = self.module;
                let $subject: &Type = subject;
                let $ty = resolve_slot($module, $subject);
                Some(match property {
                    $(Function::$number => Value::Int($number_expr),)*
                    $(Function::$case => Value::from_identifier($case_expr.name()),)*
                    $(Function::$sizes => Value::List($sizes_expr.iter().copied().map(Value::from_size).collect()),)*
                    $(Function::$type => self.get_type_value($type_expr),)*
                    _ => self.eval_dynamic_property(property, subject)?,
                })
            }
        }
    };
    (@getter |$module:ident, $subject:ident, $ty:ident| $name:ident -> $result:ty, $expr:expr) => {
        #[inline(never)]
        pub(super) fn $name<'a>(&'a self, subject: MaybeType<'a>) -> Option<$result> {
            let $module = self.module;
            let $subject = subject?;
            let $ty = resolve_slot($module, $subject);
            Some($expr)
        }
    };
}

define_properties! {
    |module, subject, ty|
    numbers {
        Bits get_bits: ty.bits()?.into(),
        Rank get_rank: ty.shape()?.len() as i64,
        Rows get_rows: get_static_size(*ty.shape()?.first()?)?,
        Cols get_cols: get_static_size(*ty.shape()?.get(1)?)?,
        Lanes get_lanes: ty.lanes()?,
        ValidRows get_valid_rows: get_static_size(*get_valid_shape(ty)?.first()?)?,
        ValidCols get_valid_cols: get_static_size(*get_valid_shape(ty)?.get(1)?)?,
        Fractal get_fractal: ty.as_tile()?.fractal.into(),
        Pad get_pad: ty.as_tile()?.pad.into(),
        Compact get_compact: ty.as_tile()?.compact.into(),
        Size get_size: match *subject {
            Type::MultiTileBuf { count, .. } | Type::EventIdArray(count) => count,
            _ => return None,
        },
    }
    cases {
        Kind get_kind: subject.kind(),
        Sign get_sign: ty.integer_format().filter(|_| ty.kind() == TypeKind::Integer)?.0,
        Space get_space: module.space_of(ty)?,
        BlockLayout get_blayout: ty.as_tile()?.block_layout,
        BoxLayout get_slayout: ty.as_tile()?.box_layout,
        Granularity get_granularity: match *subject {
            Type::Mask(granularity) | Type::VmiMask { granularity, .. } => granularity,
            _ => return None,
        },
    }
    sizes {
        Shape get_shape: ty.shape()?,
        Valid get_valid: get_valid_shape(ty)?,
    }
    types {
        Elem get_elem: ty.element()?,
        Slot get_slot: match *subject {
            Type::MultiTileBuf { slot, .. } => slot,
            _ => return None,
        },
    }
}

impl<'m> Evaluator<'m> {
    pub(super) fn eval_property(&self, property: Function, subject: &Value<'m>) -> Value<'m> {
        match subject {
            Value::List(elements) => {
                Value::List(elements.iter().map(|element| self.eval_property(property, element)).collect())
            }
            Value::Type(ty) => self.eval_type_property(property, ty),
            _ => Value::Unknown,
        }
    }

    pub(super) fn eval_type_property(&self, property: Function, ty: &TypeValue<'m>) -> Value<'m> {
        self.try_eval_type_property(property, ty).unwrap_or(Value::Unknown)
    }

    /// The properties that `define_properties!` does not cover. The compiled rules derive `scalar` from `elem`.
    fn eval_dynamic_property(&self, property: Function, subject: &TypeValue<'m>) -> Option<Value<'m>> {
        let ty = resolve_slot(self.module, subject);
        Some(match (property, &**subject) {
            (Function::Scalar, _) => {
                ty.element().map_or_else(|| Value::Type(subject.clone()), |element| self.get_type_value(element))
            }
            (Function::Layout, _) => self.get_attr_value(ty.layout(), AttrKind::Any),
            (Function::Spelling, ty) => Value::Identifier(self.module.show(ty).to_string().into_bytes().into()),
            (Function::Members, Type::Struct(members) | Type::Tuple(members)) => {
                Value::List(members.iter().map(|&member| self.get_type_value(member)).collect())
            }
            (Function::BoolLike, Type::Shaped(shaped))
                if matches!(shaped.kind, TypeKind::Vector | TypeKind::Tensor) =>
            {
                Type::Shaped(Shaped { element: TypeId::I1, ..shaped.clone() }).into()
            }
            (Function::BoolLike, _) => self.get_type_value(TypeId::I1),
            _ => return None,
        })
    }
}
