//! Evaluates the schema's rule language; `docs/schema.md` defines it.
//!
//! The verifier runs the rules as [compiled] code. The interpreter evaluates the conditions that have no static types,
//! explains violations, infers types and serves the generator. Both call the same [properties] and [arithmetic].

mod arithmetic;
mod compiled;
mod explain;
mod functions;
mod membership;
mod properties;
mod value;

use std::cell::Cell;

use pto_schema::{Arity, AttrKind, Expr, Field, Function, Number, OpDef, OpKind, Pipe, Target, ops};

pub(crate) use self::compiled::RuleScope;
use self::value::TypeValue;
pub(crate) use self::value::Value;
use crate::ir::{AttrId, Module, Op, Signature, Type, TypeId};

/// The properties of the enclosing ops that rules can read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct EnclosingContext {
    pub target: Option<Target>,
    pub parent: OpKind,
    /// A bit for each of the schema's marks that some enclosing op has.
    pub marks: u64,
}

impl EnclosingContext {
    pub fn for_root(module: &Module) -> Self {
        Self { target: module.target(), parent: ops::BUILTIN_MODULE, marks: 0 }
    }
}

pub(crate) struct Evaluator<'m> {
    module: &'m Module,
    signature: Signature<'m>,
    def: &'static OpDef,
    operands: OperandSource<'m>,
    context: EnclosingContext,
    /// Memoizes `get_single_type` for the first result group and the first operand groups, which rules read repeatedly.
    single_type_cache: [Cell<Option<&'m Type>>; 8],
}

/// The source of information about the operands' defining ops.
#[derive(Clone, Copy)]
enum OperandSource<'m> {
    /// The op is still being read.
    Unknown,
    Op(Op<'m>),
    /// The op is not created yet. Each operand will be this constant, or a block argument for `None`.
    #[cfg(feature = "fuzzing")]
    Candidate(&'m [Option<i64>]),
}

/// The type that `expr` evaluates to for an op that is being read.
pub(crate) fn infer_type(module: &Module, signature: Signature, expr: &Expr) -> Option<Type> {
    match Evaluator::without_operands(module, signature).eval_expr(expr, &Value::Unknown) {
        Value::Type(ty) => Some(Type::clone(&ty)),
        _ => None,
    }
}

impl Op<'_> {
    /// The pipe that runs the op, on the module's target.
    pub fn pipe(self) -> Option<Pipe> {
        let evaluator = Evaluator::new(self, EnclosingContext::for_root(self.module()));
        match evaluator.eval_expr(self.def().pipe.as_ref()?, &Value::Unknown) {
            Value::Identifier(name) => Pipe::from_name(&name),
            _ => None,
        }
    }
}

impl<'m> Evaluator<'m> {
    #[inline(always)]
    pub fn new(op: Op<'m>, context: EnclosingContext) -> Self {
        Self::with_operand_source(op.module(), op.get_signature(), OperandSource::Op(op), context)
    }

    /// For the rules that read no operand's definition.
    pub fn without_operands(module: &'m Module, signature: Signature<'m>) -> Self {
        Self::with_operand_source(module, signature, OperandSource::Unknown, EnclosingContext::for_root(module))
    }

    #[cfg(feature = "fuzzing")]
    pub fn for_candidate(
        module: &'m Module,
        signature: Signature<'m>,
        constants: &'m [Option<i64>],
        context: EnclosingContext,
    ) -> Self {
        Self::with_operand_source(module, signature, OperandSource::Candidate(constants), context)
    }

    #[inline(always)]
    fn with_operand_source(
        module: &'m Module,
        signature: Signature<'m>,
        operands: OperandSource<'m>,
        context: EnclosingContext,
    ) -> Self {
        Self { module, signature, def: signature.kind.def(), operands, context, single_type_cache: Default::default() }
    }

    /// A condition that evaluates to unknown is satisfied.
    pub fn is_satisfied(&self, condition: &Expr) -> bool {
        self.eval_condition(condition, &Value::Unknown) != Some(false)
    }

    /// `it` is the value of the rule language's `it`: the subject of the innermost class test.
    fn eval_condition(&self, condition: &Expr, it: &Value<'m>) -> Option<bool> {
        let (function, arguments) = match condition {
            Expr::Call(function, arguments) => (*function, arguments.as_slice()),
            Expr::Worded(_, inner) => return self.eval_condition(&inner[0], it),
            _ => return self.eval_expr(condition, it).as_bool(),
        };
        let eval_argument = |condition| self.eval_condition(condition, it);
        match (function, arguments) {
            (Function::And, _) => value::eval_conjunction(arguments.iter().map(eval_argument)),
            (Function::Or, _) => value::eval_disjunction(arguments.iter().map(eval_argument)),
            (Function::Not, [inner]) => eval_argument(inner).map(|inner| !inner),
            (Function::Implies, [premise, conclusion]) => match eval_argument(premise) {
                Some(false) => Some(true),
                Some(true) => eval_argument(conclusion),
                None => eval_argument(conclusion).filter(|&is_true| is_true),
            },
            (Function::In, [subject, choices]) => match self.get_single_type(subject, it) {
                Some(ty) => self.is_type_member(&TypeValue::Interned(ty), choices, it),
                None => self.is_member(&self.eval_expr(subject, it), choices, it),
            },
            (Function::Equal, [lhs, rhs]) => self.eval_expr(lhs, it).is_equal_to(&self.eval_literal(rhs, it)),
            (Function::NotEqual, [lhs, rhs]) => self.eval_expr(lhs, it).is_different_from(&self.eval_literal(rhs, it)),
            (Function::Present, [subject]) => Some(self.is_present(subject, it)),
            (Function::A5, _) => Some(self.context.target == Some(Target::A5)),
            _ => self.eval_expr(condition, it).as_bool(),
        }
    }

    fn is_present(&self, subject: &Expr, it: &Value<'m>) -> bool {
        match *subject {
            Expr::Field(Field::Attr(slot)) => self.signature.attrs[usize::from(slot)].is_some(),
            Expr::Field(group) => !self.signature.field_types(group).is_empty(),
            _ => !self.eval_expr(subject, it).is_unknown(),
        }
    }

    /// [`Self::eval_expr`] with an inlined fast path for literals.
    #[inline(always)]
    fn eval_literal(&self, expr: &Expr, it: &Value<'m>) -> Value<'m> {
        match *expr {
            Expr::Int(Number(value)) => Value::Int(value),
            Expr::Word(identifier) => Value::Identifier(identifier.as_bytes().into()),
            _ => self.eval_expr(expr, it),
        }
    }

    pub fn eval_expr(&self, expr: &Expr, it: &Value<'m>) -> Value<'m> {
        match *expr {
            Expr::Int(_) | Expr::Word(_) => self.eval_literal(expr, it),
            Expr::Bool(value) => Value::Bool(value),
            Expr::Type(literal) => Type::from(literal).into(),
            Expr::Kind(_) | Expr::Class(..) => Value::Unknown,
            Expr::It => it.clone(),
            Expr::Field(field) => self
                .get_single_type(expr, it)
                .map_or_else(|| self.eval_field(field), |ty| Value::Type(TypeValue::Interned(ty))),
            Expr::Worded(_, inner) => self.eval_expr(&inner[0], it),
            Expr::Inside(mark) => Value::Bool(self.context.marks >> mark & 1 == 1),
            Expr::Call(function, _) if function.is_logic() => self.eval_condition(expr, it).into(),
            Expr::Call(function, subject) if function.is_property() => match self.get_single_type(&subject[0], it) {
                Some(ty) => self.eval_type_property(function, &TypeValue::Interned(ty)),
                None => self.eval_property(function, &self.eval_expr(&subject[0], it)),
            },
            Expr::Call(function, arguments) => self.eval_call(function, arguments.as_slice(), it),
        }
    }

    /// Fast path for the common case in which `expr` evaluates to one interned type.
    #[inline(always)]
    fn get_single_type(&self, expr: &Expr, it: &Value<'m>) -> Option<&'m Type> {
        let (field, slot) = match (*expr, it) {
            (Expr::It, &Value::Type(TypeValue::Interned(ty))) => return Some(ty),
            (Expr::Field(field @ Field::Result(group)), _) => (field, (group == 0).then_some(0)),
            (Expr::Field(field @ Field::Operand(group)), _) => (field, Some(usize::from(group) + 1)),
            _ => return None,
        };
        let slot = slot.and_then(|slot| self.single_type_cache.get(slot));
        slot.and_then(Cell::get).or_else(|| self.find_single_type(field, slot))
    }

    #[inline(never)]
    fn find_single_type(&self, field: Field, slot: Option<&Cell<Option<&'m Type>>>) -> Option<&'m Type> {
        let &[ty] = self.signature.field_types(field) else { return None };
        let single_type = (ty != TypeId::UNSET && self.get_arity(field) != Arity::Variadic).then(|| &self.module[ty]);
        if let Some(slot) = slot {
            slot.set(single_type);
        }
        single_type
    }

    #[inline(always)]
    fn get_arity(&self, field: Field) -> Arity {
        let def = self.def;
        match field {
            Field::Operand(group) => def.operands[usize::from(group)].arity,
            Field::Result(group) => def.results[usize::from(group)].arity,
            Field::Attr(_) => Arity::Optional,
        }
    }

    /// One value for each element of the field, as a list if it is variadic.
    fn collect_field_values(&self, field: Field, mut values: impl Iterator<Item = Value<'m>>) -> Value<'m> {
        if self.get_arity(field) == Arity::Variadic {
            Value::List(values.collect())
        } else {
            values.next().unwrap_or(Value::Unknown)
        }
    }

    #[inline(never)]
    fn eval_field(&self, field: Field) -> Value<'m> {
        match field {
            Field::Attr(slot) => {
                let declared = self.def.attributes[usize::from(slot)].kind;
                self.get_attr_value(self.signature.attrs[usize::from(slot)], declared)
            }
            _ => self.collect_field_values(
                field,
                self.signature.field_types(field).iter().map(|&ty| self.get_type_value(ty)),
            ),
        }
    }

    fn get_type_value(&self, ty: TypeId) -> Value<'m> {
        if ty == TypeId::UNSET { Value::Unknown } else { Value::Type(TypeValue::Interned(&self.module[ty])) }
    }

    fn get_attr_value(&self, attr: Option<AttrId>, declared: AttrKind) -> Value<'m> {
        attr.map_or(Value::Unknown, |attr| Value::from_attr(self.module, attr, declared))
    }
}
