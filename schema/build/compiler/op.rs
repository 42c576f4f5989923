//! Compiles an op definition.

use super::attributes::{Attribute, format_type_literal, parse_cases};
use super::codegen::CodeGenerator;
use super::definitions::{InPlaceDefinition, OpDefinition, Schema};
use super::expression::{Ast, parse_rule};
use super::handles::format_handle;
use super::output::{Output, format_option};
use super::rules::{Context, RuleCompiler};
use super::traits::Trait;
use super::{Result, syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Variadic,
}

/// `name*: CLASS | CLASS =EXPRESSION`; regions and successors have only the name.
pub struct Group<'a> {
    pub name: &'a str,
    pub arity: Arity,
    constraint: &'a str,
}

impl<'a> Group<'a> {
    fn parse(declaration: &'a str) -> Self {
        let (name, constraint) = declaration.split_once(':').unwrap_or((declaration, ""));
        let arity = match name.chars().last() {
            Some('?') => Arity::Optional,
            Some('*') => Arity::Variadic,
            _ => Arity::One,
        };
        Self { name: name.trim_end_matches(['?', '*']), arity, constraint: constraint.trim() }
    }

    /// The classes that the type may belong to, and the expression that it must equal.
    fn split_constraint(&self) -> (Vec<&'a str>, Option<&'a str>) {
        let (classes, equal) = self.constraint.split_once('=').map_or((self.constraint, None), |(a, b)| (a, Some(b)));
        (classes.split('|').map(str::trim).filter(|class| !["", "any"].contains(class)).collect(), equal)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Field {
    Operand(usize),
    Result(usize),
    Attr(usize),
    Region(usize),
    Successor(usize),
}

#[derive(Default)]
pub struct Fields<'a> {
    pub operands: Vec<Group<'a>>,
    pub results: Vec<Group<'a>>,
    pub attributes: Vec<Attribute<'a>>,
    regions: Vec<Group<'a>>,
    successors: Vec<Group<'a>>,
}

impl<'a> Fields<'a> {
    pub fn from_definition(op: &'a OpDefinition) -> Result<Self> {
        let [operands, results, regions, successors] = [&op.operands, &op.results, &op.regions, &op.successors]
            .map(|declarations| declarations.iter().map(|declaration| Group::parse(declaration)).collect());
        let attributes =
            op.attributes.iter().map(|declaration| Attribute::parse(declaration)).collect::<Result<_>>()?;
        let fields = Self { operands, results, attributes, regions, successors };
        let repeated =
            fields.iter_fields().find(|(name, _)| fields.iter_fields().filter(|(other, _)| other == name).count() > 1);
        match repeated {
            Some((name, _)) => Err(format!("two fields are named `{name}`")),
            None if fields.attributes.len() > 64 => Err("more than 64 attributes".into()),
            None => Ok(fields),
        }
    }

    fn iter_fields(&self) -> impl Iterator<Item = (&'a str, Field)> {
        let groups = [
            (&self.operands, Field::Operand as fn(usize) -> Field),
            (&self.results, Field::Result),
            (&self.regions, Field::Region),
            (&self.successors, Field::Successor),
        ];
        let groups = groups.into_iter().flat_map(|(groups, field)| {
            groups.iter().enumerate().map(move |(index, group)| (group.name, field(index)))
        });
        groups.chain(self.attributes.iter().enumerate().map(|(slot, attribute)| (attribute.name, Field::Attr(slot))))
    }

    pub fn find_field(&self, name: &str) -> Option<Field> {
        self.iter_fields().find(|(candidate, _)| *candidate == name).map(|(_, field)| field)
    }

    pub fn find_operand(&self, name: &str) -> Result<usize> {
        self.operands.iter().position(|group| group.name == name).ok_or(format!("no operand `{name}`"))
    }
}

pub fn compile_op(schema: &Schema, out: &mut Output, (_, op): (&str, &OpDefinition)) -> Result<(usize, String)> {
    let id = op.id.ok_or("no `id`")?;
    if op.summary.is_empty() {
        return Err("no `summary`".into());
    }
    let fields = Fields::from_definition(op)?;
    op.reads.iter().chain(&op.writes).try_for_each(|name| fields.find_operand(name).map(drop))?;
    let mut compiler = RuleCompiler { schema, fields: &fields, out, context: Context::Target, inspected_operands: 0 };
    let operands = compile_groups(&mut compiler, op, &fields.operands)?;
    let results = compile_groups(&mut compiler, op, &fields.results)?;
    let custom_when = format_option(
        op.custom_when.as_ref().map(|source| compiler.compile_expression(&parse_rule(source)?)).transpose()?,
    );
    let pipe = format_option(op.pipe.as_ref().map(|source| compile_pipe(&mut compiler, source)).transpose()?);
    let (rules, context) = compile_rules(&mut compiler, id, op)?;
    let inspected_operands = compiler.inspected_operands;
    let [regions, successors] = [&fields.regions, &fields.successors].map(|slots| {
        let slots = slots.iter().map(|slot| {
            let field = format_handle(schema, slot.name);
            format!("Slot{{name:{},field:{field},arity:Arity::{:?}}}", out.intern_text(slot.name), slot.arity)
        });
        let slots = slots.collect();
        out.intern_list("Slot", slots)
    });
    let checks = op.checks.iter().map(|check| out.checks.intern_name(check).to_string()).collect();
    let only_on = match op.targets.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => "None",
        ["a5"] => "Some(Target::A5)",
        ["a2a3"] => "Some(Target::A2A3)",
        _ => return Err("`targets` must be [\"a5\"] or [\"a2a3\"]".into()),
    };
    let compiled = [
        ("summary", out.intern_text(&op.summary)),
        ("operands", operands),
        ("results", results),
        ("attributes", compile_attributes(schema, out, op, &fields)?),
        ("regions", regions),
        ("successors", successors),
        ("spellings", compile_syntax_strings(schema, out, op, &fields)?),
        ("rules", rules),
        ("context", format!("Context::{context:?}")),
        ("inspected_operands", inspected_operands.to_string()),
        ("checks", out.intern_list("u16", checks)),
        ("traits", compile_traits(op, &fields)?.to_string()),
        ("only_on", only_on.into()),
        ("custom_when", custom_when),
        ("pipe", pipe),
        ("view_of", compile_view_of(schema, op, &fields)?),
        ("in_place", compile_in_place(schema, op)?),
        ("old", compile_old_form(out, op, &fields)?),
    ];
    Ok((id.into(), compiled.map(|(key, value)| format!("{key}:{value}")).join(",")))
}

fn compile_groups(compiler: &mut RuleCompiler, op: &OpDefinition, groups: &[Group]) -> Result<String> {
    let mut compiled = Vec::new();
    for group in groups {
        let inferred = match group.split_constraint() {
            (_, Some(equal)) => Some(compiler.compile_expression(&parse_rule(equal)?)?),
            (classes, None) if classes.len() == 1 => {
                format_type_literal(compiler.schema, classes[0]).map(|literal| format!("Expr::Type({literal})"))
            }
            _ => None,
        };
        let [reads, writes] = [&op.reads, &op.writes].map(|names| names.iter().any(|name| name == group.name));
        compiled.push(format!(
            "Group{{name:{},field:{},arity:Arity::{:?},constraint:{},inferred:{},reads:{reads},writes:{writes}}}",
            compiler.out.intern_text(group.name),
            format_handle(compiler.schema, group.name),
            group.arity,
            compiler.out.intern_text(group.constraint),
            format_option(inferred),
        ));
    }
    Ok(compiler.out.intern_list("Group", compiled))
}

fn compile_pipe(compiler: &mut RuleCompiler, source: &str) -> Result<String> {
    let pipes = compiler.schema.enums.get("pipe").map_or(Ok(Vec::new()), |(_, op)| parse_cases(op))?;
    let is_case = pipes.iter().any(|(name, _)| *name == source);
    compiler.compile_expression(&if is_case { Ast::String(source.into()) } else { parse_rule(source)? })
}

/// The rules that the declarations imply, then the explicit ones.
fn compile_rules(compiler: &mut RuleCompiler, op_id: u16, op: &OpDefinition) -> Result<(String, Context)> {
    let mut memberships = Vec::new();
    let mut equalities = Vec::new();
    for group in compiler.fields.operands.iter().chain(&compiler.fields.results) {
        let name = group.name;
        let (classes, equal) = group.split_constraint();
        if !classes.is_empty() {
            memberships.push(format!("{name} in [{}]", classes.join(", ")));
        }
        if let Some(equal) = equal {
            equalities.push(format!("{name} == ({equal})"));
        }
    }
    let declared = memberships.iter().chain(&equalities).map(|source| (source, true));
    let mut compiled = Vec::new();
    let mut conditions = Vec::new();
    let mut max_context = Context::Target;
    for (source, declared) in declared.chain(op.rules.iter().map(|source| (source, false))) {
        compiler.context = Context::Target;
        let node =
            compiler.resolve_expression(&parse_rule(source)?).map_err(|error| format!("in `{source}`: {error}"))?;
        let condition = node.format_expr(compiler.out);
        conditions.push((node, compiler.context));
        compiled.push(format!(
            "Rule{{source:{},condition:{condition},declared:{declared},context:Context::{:?}}}",
            compiler.out.intern_text(&inline_keyword_list(compiler.schema, source)),
            compiler.context
        ));
        max_context = max_context.max(compiler.context);
    }
    CodeGenerator { schema: compiler.schema, fields: compiler.fields, out: compiler.out }
        .generate_op(op_id, &conditions);
    Ok((compiler.out.intern_list("Rule", compiled), max_context))
}

/// Replaces the keyword set in `FIELD in SET` with its strings, so that `ptobc ops` lists the accepted values.
fn inline_keyword_list(schema: &Schema, source: &str) -> String {
    let inlined = source.rsplit_once(" in ").and_then(|(subject, name)| {
        let (_, keywords) = schema.keywords.get(name)?;
        Some(format!("{subject} in {}", keywords.format_list()))
    });
    inlined.unwrap_or_else(|| source.to_owned())
}

fn compile_view_of(schema: &Schema, op: &OpDefinition, fields: &Fields) -> Result<String> {
    let Some(name) = &op.view_of else { return Ok(format_option(None)) };
    if fields.operands[fields.find_operand(name)?].arity != Arity::One {
        return Err(format!("`view_of` operand `{name}` must not be optional or variadic"));
    }
    if fields.results.len() != 1 {
        return Err(format!("`view_of` requires 1 result, but the op has {}", fields.results.len()));
    }
    Ok(format_option(Some(format_handle(schema, name))))
}

fn compile_in_place(schema: &Schema, op: &OpDefinition) -> Result<String> {
    let Some(InPlaceDefinition { written, read }) = &op.in_place else { return Ok(format_option(None)) };
    for (name, key, operands) in [(written, "writes", &op.writes), (read, "reads", &op.reads)] {
        if !operands.contains(name) {
            return Err(format!("`in_place` operand `{name}` is not in `{key}`"));
        }
    }
    Ok(format!("Some(InPlace{{written:{},read:{}}})", format_handle(schema, written), format_handle(schema, read)))
}

fn compile_attributes(schema: &Schema, out: &mut Output, op: &OpDefinition, fields: &Fields) -> Result<String> {
    let mut mentioned = op.old.defaults.keys().chain(op.old.dropped.keys());
    if let Some(name) = mentioned.find(|name| !matches!(fields.find_field(name), Some(Field::Attr(_)))) {
        return Err(format!("no attribute `{name}`"));
    }
    let compiled = fields.attributes.iter().map(|attribute| {
        let [default, dropped] =
            [&op.old.defaults, &op.old.dropped].map(|old| old.get(attribute.name).map(String::as_str));
        attribute.compile_declaration(schema, out, default, dropped)
    });
    let compiled = compiled.collect::<Result<_>>()?;
    Ok(out.intern_list("AttrDef", compiled))
}

fn compile_syntax_strings(schema: &Schema, out: &mut Output, op: &OpDefinition, fields: &Fields) -> Result<String> {
    if op.syntax.is_none() && !(op.also.is_empty() && op.old.syntax.is_empty()) {
        return Err("`also` and `old.syntax` require a `syntax`".into());
    }
    let current = op.syntax.iter().chain(&op.also).map(|source| (source, false));
    let all = current.chain(op.old.syntax.iter().map(|source| (source, true)));
    let compiled =
        all.map(|(source, old)| syntax::compile_syntax(schema, fields, out, source, old)).collect::<Result<_>>()?;
    Ok(out.intern_list("Spelling", compiled))
}

/// The bit set of the op's traits.
fn compile_traits(op: &OpDefinition, fields: &Fields) -> Result<u32> {
    let find_trait = |name: &String| {
        Trait::ALL.iter().find(|candidate| candidate.name() == name).ok_or(format!("no trait `{name}`"))
    };
    let mut traits = op.traits.iter().map(find_trait).collect::<Result<Vec<_>>>()?;
    let is_ambiguous = |groups: &[Group]| groups.iter().filter(|group| group.arity != Arity::One).count() > 1;
    if !traits.contains(&&Trait::EqualGroups) {
        if is_ambiguous(&fields.results) {
            return Err("two optional or variadic results need the trait `equal_groups`".into());
        }
        if is_ambiguous(&fields.operands) {
            traits.push(&Trait::Segments);
        }
    }
    Ok(traits.iter().fold(0, |bits, &&op_trait| bits | 1 << op_trait as u32))
}

fn compile_old_form(out: &mut Output, op: &OpDefinition, fields: &Fields) -> Result<String> {
    let format_group =
        |name: &String| Ok(format!("{:?}", (name != "_").then(|| fields.find_operand(name)).transpose()?));
    let operands =
        op.old.operands.as_ref().map(|names| names.iter().map(format_group).collect::<Result<_>>()).transpose()?;
    let operands = format_option(operands.map(|groups| out.intern_list("Option<u8>", groups)));
    let name = format_option(op.old.name.as_ref().map(|name| out.intern_text(name)));
    let is_syntax_replaced = !op.old.syntax.is_empty() && !op.old.shares_syntax;
    Ok(format!("OldSpelling{{name:{name},operands:{operands},is_syntax_replaced:{is_syntax_replaced}}}"))
}
