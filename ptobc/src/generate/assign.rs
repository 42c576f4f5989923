//! Modifies the candidate op so that a term of a rule evaluates to a given value. Where no exact assignment exists,
//! it is approximated; the solver re-evaluates the rules in either case.

use pto_schema::{Arity, AttrKind, BlockLayout, BoxLayout, EnumKind, Expr, Field, Function, Granularity, Space};

use super::Profile;
use super::candidate::ValueSlot;
use super::solve::{Solver, Term, is_variable};
use crate::ir::{Attr, AttrId, Type, TypeId};
use crate::rules::Value;

pub const MAX_LIST_LEN: i64 = 8;

impl Solver<'_, '_> {
    pub fn assign_type(&mut self, term: Term, ty: TypeId) {
        self.assign_value(term, self.sampler.module[ty].clone().into());
    }

    pub fn assign_value(&mut self, term: Term, value: Value) {
        match (*term.expr, term.it) {
            (Expr::It, Some(subject)) => self.assign_value(*subject, value),
            (Expr::Worded(_, inner), _) => self.assign_value(term.with_expr(&inner[0]), value),
            (Expr::Field(Field::Attr(slot)), _) => {
                let slot = usize::from(slot);
                let declared = self.op.kind.def().attributes[slot];
                let attr = self.intern_attr_value(declared.kind, &value);
                self.op.attrs[slot] = if value == Value::Bool(false) && matches!(declared.kind, AttrKind::Unit) {
                    None
                } else {
                    attr.or(self.op.attrs[slot])
                };
            }
            (Expr::Field(field), _) => self.assign_group(field, &value),
            (Expr::Call(function, arguments), _) if !arguments.is_empty() => {
                self.assign_call(
                    term,
                    function,
                    &Vec::from_iter(arguments.into_iter().map(|argument| term.with_expr(argument))),
                    value,
                );
            }
            _ => {}
        }
    }

    fn assign_call(&mut self, call: Term, function: Function, arguments: &[Term], value: Value) {
        let first = arguments[0];
        match (function, *first.expr) {
            (Function::List, _) => {
                for (&argument, item) in arguments.iter().zip(value.as_elements().iter().cycle()) {
                    self.assign_value(argument, item.clone());
                }
            }
            (Function::If, _) => self.assign_value(self.get_taken_branch(arguments), value),
            (Function::Default, _) => self.assign_value(
                arguments[usize::from(self.evaluate_term(first).is_unknown() && is_variable(arguments[1].expr))],
                value,
            ),
            (Function::Index, _) => {
                let mut list = self.evaluate_term(first).as_elements().to_vec();
                let index = self.evaluate_term(arguments[1]).as_int().unwrap_or(0);
                if let Some(wrapped_index) = index.checked_rem_euclid(list.len() as i64) {
                    list[wrapped_index as usize] = value.into_owned();
                    self.assign_value(first, Value::List(list.into()));
                }
            }
            (
                Function::Add
                | Function::Subtract
                | Function::Multiply
                | Function::Divide
                | Function::CeilDiv
                | Function::Remainder,
                _,
            ) => {
                self.invert_arithmetic(function, arguments, &value);
            }
            (Function::Count, _) => {
                let current = self.evaluate_term(first);
                let count = value.as_int().unwrap_or(1).clamp(0, MAX_LIST_LEN) as usize;
                let prototype = current.as_elements().first().cloned().filter(Value::is_fully_known);
                match prototype {
                    Some(prototype) => self.assign_value(first, Value::List(vec![prototype; count].into())),
                    None => self.set_presence(first, count > 0),
                }
            }
            (Function::Constant | Function::IndexConstant, Expr::Field(field)) => {
                let slots = self.op.get_group_mut(field).into_iter().flat_map(|(slots, _)| slots);
                for (slot, item) in slots.zip(value.as_elements().iter().cycle()) {
                    slot.constant = item.as_int();
                }
            }
            (Function::DefinedBy, Expr::Field(field)) => {
                let constant =
                    Some(self.sampler.sample_number()).filter(|_| value != Value::from_identifier("argument"));
                if let Some((slots, _)) = self.op.get_group_mut(field) {
                    for slot in slots {
                        slot.constant = constant;
                    }
                }
            }
            (Function::TypeOf, Expr::Field(Field::Attr(slot))) => {
                let ty = self.intern_type_value(&value);
                let number = self.sampler.sample_number();
                let attr = &mut self.op.attrs[usize::from(slot)];
                *attr = ty.and_then(|ty| self.sampler.intern_number_attr(ty, number)).or(*attr);
            }
            (Function::Attr, Expr::Word(name)) => {
                let mut signature = self.op.build_signature();
                let attr = self.intern_attr_value(AttrKind::Any, &value);
                self.sampler.module.set_signature_attr(&mut signature, &name, attr);
                self.op.extra = signature.extra;
            }
            (Function::Number, _) => self.assign_value(
                first,
                Value::Identifier(format!("b{}", value.as_int().unwrap_or(0)).into_bytes().into()),
            ),
            _ => match self.evaluate_term(first).as_elements().first() {
                Some(Value::Type(ty)) => {
                    // For a group, the first value is broadcast to all elements.
                    let is_group =
                        matches!(self.evaluate_term(first), Value::List(_)) && matches!(value, Value::List(_));
                    let value = value.as_elements().first().filter(|_| is_group).unwrap_or(&value);
                    if let Some(changed) = self.with_property(Type::clone(ty), function, value) {
                        self.assign_value(first, changed.into());
                    }
                }
                _ => self.mutate_term(call),
            },
        }
    }

    fn invert_arithmetic(&mut self, function: Function, arguments: &[Term], result: &Value) {
        let is_commutative = matches!(function, Function::Add | Function::Multiply);
        let (changed, fixed) = if is_commutative || !is_variable(arguments[0].expr) {
            self.choose_side(arguments[0], arguments[1])
        } else {
            (arguments[0], arguments[1])
        };
        let is_left = std::ptr::eq(changed.expr, arguments[0].expr);
        let quotient = self.sampler.pick_element(&[1, 1, 2, 4]);
        let solved = result.zip_elements(&self.evaluate_term(fixed), &|result, fixed| {
            Value::from(match function {
                Function::Add => result.checked_sub(fixed),
                Function::Multiply => result.checked_div(fixed),
                Function::Subtract if is_left => result.checked_add(fixed),
                Function::Subtract => fixed.checked_sub(result),
                Function::Remainder => fixed.checked_mul(quotient).and_then(|multiple| multiple.checked_add(result)),
                _ if is_left => result.checked_mul(fixed),
                _ => fixed.checked_div(result),
            })
        });
        self.assign_value(changed, solved);
    }

    pub fn intern_type_value(&mut self, value: &Value) -> Option<TypeId> {
        let Value::Type(ty) = value else { return None };
        // A left tile's layout depends on the target, so a target-independent module has no left tiles.
        let is_target_independent = self.sampler.profile == Profile::Generic;
        let is_portable = !(is_target_independent && ty.as_tile().is_some_and(|tile| tile.space == Space::Left));
        self.sampler.module.checked_type(Type::clone(ty)).ok().filter(|_| is_portable)
    }

    fn assign_group(&mut self, field: Field, value: &Value) {
        let Some(types) =
            value.as_elements().iter().map(|item| self.intern_type_value(item)).collect::<Option<Vec<_>>>()
        else {
            return;
        };
        let Some((slots, arity)) = self.op.get_group_mut(field) else { return };
        if matches!(value, Value::List(_)) && arity.allows(types.len()) {
            slots.resize(types.len(), ValueSlot { ty: TypeId::INDEX, constant: None });
        }
        for (slot, &ty) in slots.iter_mut().zip(types.iter().cycle()) {
            slot.ty = ty;
        }
    }

    fn intern_attr_value(&mut self, kind: AttrKind, value: &Value) -> Option<AttrId> {
        let attr = match (kind, value) {
            (AttrKind::Unit, _) => Attr::Unit,
            (AttrKind::Enum(kind), Value::Identifier(name)) => {
                return Some(self.sampler.module.enum_case(kind, kind.def().value_of(name)?));
            }
            (AttrKind::Number(ty), _) => {
                let ty = self.sampler.module.intern_type(ty.into());
                return self.sampler.intern_number_attr(ty, value.as_int()?);
            }
            (AttrKind::IntArray(width), _) => {
                let element = self.sampler.module.intern_type(Type::signless(width));
                return Some(
                    self.sampler
                        .module
                        .int_array(element, value.as_elements().iter().map(|item| item.as_int().unwrap_or(1))),
                );
            }
            (AttrKind::Array, _) => Attr::Array(
                value
                    .as_elements()
                    .iter()
                    .map(|item| self.intern_attr_value(AttrKind::Any, item))
                    .collect::<Option<_>>()?,
            ),
            (_, Value::Identifier(text)) => Attr::String(self.sampler.module.intern_str(text)),
            (_, Value::Int(value)) => Attr::Int { ty: TypeId::I64, value: *value },
            (_, Value::Bool(value)) => Attr::Int { ty: TypeId::I1, value: (*value).into() },
            (_, Value::Type(_)) => Attr::Type(self.intern_type_value(value)?),
            (_, Value::Attr(attr)) => self.sampler.module[*attr].clone(),
            _ => return None,
        };
        let attr = self.sampler.module.intern_attr(attr);
        self.sampler.module.is_of_kind(attr, kind).then_some(attr)
    }

    pub fn set_presence(&mut self, term: Term, is_present: bool) {
        match *term.expr {
            Expr::Field(Field::Attr(slot)) => {
                let declared = self.op.kind.def().attributes[usize::from(slot)];
                self.op.attrs[usize::from(slot)] =
                    if is_present || !declared.optional { self.sampler.sample_attr(declared.kind) } else { None };
            }
            Expr::Field(field) => {
                let ty = self.sampler.sample_any_type();
                if let Some((slots, Arity::Optional | Arity::Variadic)) = self.op.get_group_mut(field) {
                    slots.resize(is_present.into(), ValueSlot { ty, constant: None });
                }
            }
            _ if is_present => self.mutate_term(term),
            _ => self.assign_value(term, Value::Unknown),
        }
    }

    /// Randomly changes one field or type property that `term` depends on.
    pub fn mutate_term(&mut self, term: Term) {
        if self.remaining_mutations == 0 {
            return;
        }
        self.remaining_mutations -= 1;
        let number = Value::Int(self.sampler.sample_number());
        let mut sample_case =
            |kind: EnumKind| Value::from_identifier(self.sampler.sample_enum_case(kind).name.as_str());
        let value = match *term.expr {
            Expr::Field(Field::Attr(_)) => {
                let is_present = !self.sampler.sample_one_in(3);
                return self.set_presence(term, is_present);
            }
            Expr::Field(_) | Expr::It => {
                let ty = self.sampler.sample_any_type();
                return self.assign_type(term, ty);
            }
            Expr::Call(Function::Elem | Function::Scalar, _) => {
                let ty = self.sampler.sample_scalar_type(|_| true);
                return self.assign_type(term, ty);
            }
            Expr::Call(Function::Space, _) => sample_case(Space::KIND),
            Expr::Call(Function::BlockLayout, _) => sample_case(BlockLayout::KIND),
            Expr::Call(Function::BoxLayout, _) => sample_case(BoxLayout::KIND),
            Expr::Call(Function::Granularity, _) => sample_case(Granularity::KIND),
            Expr::Call(Function::Layout, _) => Value::Attr(self.sampler.sample_vmi_layout()),
            Expr::Call(
                Function::Rows
                | Function::Cols
                | Function::ValidRows
                | Function::ValidCols
                | Function::Valid
                | Function::Lanes
                | Function::Rank
                | Function::Pad
                | Function::Compact
                | Function::Constant
                | Function::IndexConstant,
                arguments,
            ) if !self.evaluate_term(term.with_expr(&arguments[0])).is_unknown() => number,
            Expr::Call(_, arguments) | Expr::Worded(_, arguments) => {
                let variables: Vec<_> = arguments.into_iter().filter(|argument| is_variable(argument)).collect();
                if let Some(argument) = self.sampler.rng.choice(variables) {
                    self.mutate_term(term.with_expr(argument));
                }
                return;
            }
            _ => return,
        };
        if let Expr::Call(_, arguments) = term.expr
            && matches!(self.evaluate_term(term.with_expr(&arguments[0])).as_elements(), [Value::Type(_), ..])
        {
            self.assign_value(term, value);
        }
    }
}
