//! Compiles expressions: expands macros, and resolves names to fields, classes and types.

use super::Result;
use super::attributes::format_type_literal;
use super::definitions::Schema;
use super::expression::{Ast, parse_rule};
use super::function::Function;
use super::node::Node;
use super::op::{Field, Fields};
use super::output::Output;
use super::type_kind::TypeKind;

/// Mirrors the library's `Context`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    #[default]
    Target,
    EnclosingOps,
    Definitions,
}

const MAX_EXPANSION_DEPTH: usize = 32;

pub struct RuleCompiler<'a> {
    pub schema: &'a Schema,
    pub fields: &'a Fields<'a>,
    pub out: &'a mut Output,
    /// The maximum context that any expression compiled so far reads.
    pub context: Context,
    /// A bit for each operand group whose defining ops those expressions read.
    pub inspected_operands: u64,
}

/// The position of a name determines its lookup order, since fields are often named after types.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Value,
    /// To the right of `in`.
    Choices,
}

impl RuleCompiler<'_> {
    /// The source of the `Expr` for `ast`.
    pub fn compile_expression(&mut self, ast: &Ast) -> Result<String> {
        Ok(self.resolve_expression(ast)?.format_expr(self.out))
    }

    pub fn resolve_expression(&mut self, ast: &Ast) -> Result<Node> {
        self.lower_expression(&self.expand_macros(ast, &[], 0)?, self.fields, Position::Value)
    }

    fn expand_macros(&self, ast: &Ast, arguments: &[(&String, Ast)], depth: usize) -> Result<Ast> {
        let (name, call_arguments) = match ast {
            Ast::Int(_) | Ast::String(_) => return Ok(ast.clone()),
            Ast::Described(description, inner) => {
                return Ok(Ast::Described(
                    substitute_parameters(description, arguments),
                    Box::new(self.expand_macros(inner, arguments, depth)?),
                ));
            }
            Ast::Name(name) => match arguments.iter().find(|(parameter, _)| *parameter == name) {
                Some((_, argument)) => return Ok(argument.clone()),
                None if self.fields.find_field(name).is_some() => return Ok(ast.clone()),
                None => (name, Vec::new()),
            },
            Ast::Call(name, call_arguments) => (
                name,
                call_arguments
                    .iter()
                    .map(|argument| self.expand_macros(argument, arguments, depth))
                    .collect::<Result<_>>()?,
            ),
        };
        match self.schema.macros.get(name) {
            Some(_) if depth > MAX_EXPANSION_DEPTH => Err(format!("`{name}` is defined recursively")),
            Some((_, definition)) if definition.parameters.len() == call_arguments.len() => {
                let arguments: Vec<_> = definition.parameters.iter().zip(call_arguments).collect();
                self.expand_macros(&parse_rule(&definition.body)?, &arguments, depth + 1)
            }
            Some((_, definition)) => {
                Err(format!("`{name}` takes {} arguments, not {}", definition.parameters.len(), call_arguments.len()))
            }
            None if matches!(ast, Ast::Name(_)) => Ok(ast.clone()),
            None => Ok(Ast::Call(name.clone(), call_arguments)),
        }
    }

    fn lower_expression(&mut self, ast: &Ast, fields: &Fields, position: Position) -> Result<Node> {
        Ok(match ast {
            Ast::Int(value) => Node::Int(*value),
            Ast::String(text) => Node::Word(text.clone()),
            Ast::Described(description, inner) => {
                Node::Described(description.clone(), Box::new(self.lower_expression(inner, fields, position)?))
            }
            Ast::Name(name) => {
                let field = match fields.find_field(name) {
                    Some(field @ (Field::Operand(_) | Field::Result(_) | Field::Attr(_))) => Some(Node::Field(field)),
                    _ => None,
                };
                let class =
                    if field.is_none() || position == Position::Choices { self.lower_class(name)? } else { None };
                match (class.or(field), &**name) {
                    (Some(resolved), _) => resolved,
                    (None, "it") => Node::It,
                    (None, "true" | "false") => Node::Bool(name == "true"),
                    (None, "a5" | "targeted") => self.lower_call(name, &[], fields, position)?,
                    (None, _) => return Err(format!("`{name}` is not a field, type, class or definition")),
                }
            }
            Ast::Call(name, arguments) => self.lower_call(name, arguments, fields, position)?,
        })
    }

    /// Lowers `name` if it is a type or a class of types.
    fn lower_class(&mut self, name: &str) -> Result<Option<Node>> {
        if let Some(literal) = format_type_literal(self.schema, name) {
            return Ok(Some(Node::Type(literal)));
        }
        let Some((_, class)) = self.schema.classes.get(name) else {
            return Ok(TypeKind::from_name(name).map(Node::Kind));
        };
        let condition = self.expand_macros(&parse_rule(&class.is)?, &[], 0)?;
        let condition = self.lower_expression(&condition, &Fields::default(), Position::Value)?;
        Ok(Some(Node::Class(class.says.clone(), Box::new(condition))))
    }

    fn lower_call(&mut self, name: &str, arguments: &[Ast], fields: &Fields, position: Position) -> Result<Node> {
        if let ("inside", [Ast::String(mark)]) = (name, arguments) {
            self.context = self.context.max(Context::EnclosingOps);
            let number = self.out.marks.intern_name(mark);
            return if number < 64 { Ok(Node::Inside(number)) } else { Err("more than 64 marks".into()) };
        }
        let function = Function::from_name(name).ok_or(format!("no function `{name}`"))?;
        if !function.arity().contains(&arguments.len()) {
            return Err(format!("`{name}` cannot take {} arguments", arguments.len()));
        }
        match function {
            Function::Parent => self.context = self.context.max(Context::EnclosingOps),
            Function::Constant | Function::IndexConstant | Function::DefinedBy => {
                let field = if let Ast::Name(operand) = &arguments[0] { fields.find_field(operand) } else { None };
                let Some(Field::Operand(group)) = field else {
                    return Err(format!("`{name}` takes the name of an operand"));
                };
                self.context = Context::Definitions;
                self.inspected_operands |= 1 << group;
            }
            _ => {}
        }
        let lowered = arguments.iter().enumerate().map(|(index, argument)| {
            let position = match function {
                Function::In if index == 1 => Position::Choices,
                Function::List => position,
                _ => Position::Value,
            };
            self.lower_expression(argument, fields, position)
        });
        Ok(Node::Call(function, lowered.collect::<Result<_>>()?))
    }
}

/// Replaces each `{parameter}` in `description` with its argument, if that is a name or a literal.
fn substitute_parameters(description: &str, arguments: &[(&String, Ast)]) -> String {
    arguments.iter().fold(description.to_owned(), |description, (parameter, argument)| {
        let replacement = match argument {
            Ast::Name(name) => format!("`{name}`"),
            Ast::String(text) => text.clone(),
            Ast::Int(value) => value.to_string(),
            _ => (*parameter).clone(),
        };
        description.replace(&format!("{{{parameter}}}"), &replacement)
    })
}
