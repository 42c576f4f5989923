//! Compiles syntax strings to the steps that the parser and the printer interpret.

use super::definitions::Schema;
use super::op::{Arity, Field, Fields};
use super::output::Output;
use super::parsing::is_name_char;
use super::syntax_parser::{
    ALL_GROUPS, ATTR_DICT_OPTIONS, AnchorMarker, Element, ElementKind, GroupKind, parse_syntax,
};
use super::{Result, to_camel_case};

/// Returns the `Spelling` expression for `source`. `is_old` marks a syntax that only release 0.60 printed.
pub fn compile_syntax(
    schema: &Schema,
    fields: &Fields,
    out: &mut Output,
    source: &str,
    is_old: bool,
) -> Result<String> {
    let source = expand_phrases(schema, fields, source, 0)?.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut compiler = SyntaxCompiler { schema, fields, out, parsed_operands: Vec::new() };
    let steps = parse_syntax(fields, &source)
        .and_then(|elements| compiler.compile_sequence(&elements))
        .map_err(|error| format!("in syntax `{source}`: {error}"))?;
    let steps = steps.into_iter().map(|step| step.format_step(false, false)).collect();
    Ok(format!("Spelling{{source:{},steps:{},old:{is_old}}}", out.intern_text(&source), out.intern_list("Step", steps)))
}

/// Replaces each `%phrase` with its text, recursively.
fn expand_phrases(schema: &Schema, fields: &Fields, source: &str, depth: usize) -> Result<String> {
    if depth > schema.phrases.len() {
        return Err("its phrases form a cycle".into());
    }
    let mut chunks = source.split('%');
    let mut expanded = chunks.next().unwrap_or_default().to_owned();
    for chunk in chunks {
        let length = if chunk.starts_with(',') { 1 } else { chunk.find(|c| !is_name_char(c)).unwrap_or(chunk.len()) };
        let (name, rest) = chunk.split_at(length);
        expanded += &match (name, schema.phrases.get(name)) {
            ("operands", _) => format_operand_list(fields),
            (_, Some((_, phrase))) => expand_phrases(schema, fields, phrase, depth + 1)?,
            (_, None) => return Err(format!("no phrase `{name}`")),
        };
        expanded += rest;
    }
    Ok(expanded)
}

/// The expansion of `%operands`.
fn format_operand_list(fields: &Fields) -> String {
    let operands = fields.operands.iter().enumerate().map(|(index, group)| match (index, group.arity) {
        (0, _) => format!("${}", group.name),
        (_, Arity::One) => format!(", ${}", group.name),
        _ => format!("{{?, ${}?}}", group.name),
    });
    operands.collect()
}

/// A `Step` variant, with the properties that its enclosing group needs.
#[derive(Default)]
struct PendingStep {
    variant: String,
    /// Set if `variant` still lacks its `required` flag, which depends on the enclosing group.
    arity: Option<Arity>,
    /// The `Anchor` variant, if the step can anchor a branch.
    anchor: Option<String>,
    /// Whether the element is marked with `^`.
    is_explicit_anchor: bool,
}

impl PendingStep {
    fn new(variant: String) -> Self {
        Self { variant, ..Self::default() }
    }

    fn with_anchor(variant: String, anchor: String) -> Self {
        Self { variant, anchor: Some(anchor), ..Self::default() }
    }

    fn format_step(self, is_in_group: bool, is_anchor: bool) -> String {
        match self.arity {
            None => format!("Step::{}", self.variant),
            Some(arity) => {
                let required = arity == Arity::One || is_anchor || is_in_group && arity == Arity::Optional;
                format!("Step::{},required:{required}}}", self.variant)
            }
        }
    }
}

struct SyntaxCompiler<'a> {
    schema: &'a Schema,
    fields: &'a Fields<'a>,
    out: &'a mut Output,
    /// The operand groups that precede the current element.
    parsed_operands: Vec<usize>,
}

impl SyntaxCompiler<'_> {
    fn compile_sequence(&mut self, elements: &[Element]) -> Result<Vec<PendingStep>> {
        let mut steps = Vec::new();
        for element in elements {
            let mut step = self.compile_element(&element.kind)?;
            step.is_explicit_anchor = element.marker != AnchorMarker::None;
            if element.marker == AnchorMarker::Written {
                let slot = step.anchor.as_ref().and_then(|anchor| anchor.strip_prefix("Attr"));
                step.anchor = Some(format!("Written{}", slot.ok_or("`^written` must follow an attribute")?));
            }
            steps.push(step);
        }
        Ok(steps)
    }

    fn compile_element(&mut self, kind: &ElementKind) -> Result<PendingStep> {
        Ok(match *kind {
            ElementKind::Group(kind, ref branches) => self.compile_group(kind, branches)?,
            ElementKind::Operand(group) => {
                self.parsed_operands.push(group);
                let step = PendingStep::with_anchor(format!("Operand{{group:{group}"), format!("Operand({group})"));
                PendingStep { arity: Some(self.fields.operands[group].arity), ..step }
            }
            ElementKind::Region(index) => {
                PendingStep::with_anchor(format!("Region{{index:{index}}}"), format!("Region({index})"))
            }
            ElementKind::Successor(index) => PendingStep::new(format!("Successor{{index:{index}}}")),
            ElementKind::Attribute(slot, style) => {
                let style = to_camel_case(style.filter(|&style| style != "angled").unwrap_or("short"));
                PendingStep::with_anchor(format!("Attr{{slot:{slot},style:Style::{style}}}"), format!("Attr({slot})"))
            }
            ElementKind::FixedAttribute(slot, value) => {
                let literal = self.fields.attributes[slot].compile_literal(self.schema, self.out, value)?;
                self.compile_fixed_attribute(slot, &literal)
            }
            ElementKind::UnitAttribute(slot) => self.compile_fixed_attribute(slot, "Literal::Unit"),
            ElementKind::Types(field) => self.compile_types(field)?,
            ElementKind::Signature(Field::Operand(group)) => PendingStep::new(format!("Signature{{group:{group}}}")),
            ElementKind::Signature(_) => return Err("`signature` takes an operand".into()),
            ElementKind::AttrDict(ref options) => {
                let flags = ATTR_DICT_OPTIONS.map(|option| format!("{option}:{}", options.contains(&option)));
                PendingStep::new(format!("AttrDict{{{}}}", flags.join(",")))
            }
            ElementKind::Hook(path) => PendingStep::new(format!("Hook({})", self.out.hooks.intern_name(path))),
            ElementKind::Space => PendingStep::new("Space".into()),
            ElementKind::Keyword(text) => PendingStep::new(format!("Keyword({})", self.out.intern_text(text))),
            ElementKind::Punctuation(text) => PendingStep::new(format!("Punctuation({})", self.out.intern_text(text))),
        })
    }

    fn compile_group(&mut self, kind: GroupKind, branches: &[Vec<Element>]) -> Result<PendingStep> {
        let mut compiled = branches.iter().map(|branch| self.compile_branch(branch)).collect::<Result<Vec<_>>>()?;
        if kind == GroupKind::Optional {
            compiled.push(self.compile_branch(&[])?);
        }
        let (branches, anchors): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
        let branches = self.out.intern_list("Branch", branches);
        let variant = match kind {
            GroupKind::Optional | GroupKind::Alternatives => "Choice",
            GroupKind::AnyOrder => "AnyOrder",
            GroupKind::Repeat => "Repeat",
        };
        // Any anchored branch can cause the group to be printed, so the group has an anchor only if one branch does.
        let anchor = anchors[0].clone().filter(|_| anchors.iter().flatten().count() == 1);
        Ok(PendingStep { anchor, ..PendingStep::new(format!("{variant}({branches})")) })
    }

    /// Returns the `Branch` expression and its anchor.
    fn compile_branch(&mut self, elements: &[Element]) -> Result<(String, Option<String>)> {
        let steps = self.compile_sequence(elements)?;
        let anchor_index = (steps.iter().position(|step| step.is_explicit_anchor))
            .or_else(|| steps.iter().position(|step| step.anchor.is_some()));
        let anchor = anchor_index.and_then(|index| steps[index].anchor.clone());
        let steps =
            steps.into_iter().enumerate().map(|(index, step)| step.format_step(true, Some(index) == anchor_index));
        let steps = self.out.intern_list("Step", steps.collect());
        Ok((format!("Branch{{steps:{steps},anchor:Anchor::{}}}", anchor.as_deref().unwrap_or("Nothing")), anchor))
    }

    fn compile_fixed_attribute(&mut self, slot: usize, literal: &str) -> PendingStep {
        let pooled = self.out.intern_list("Literal", vec![literal.to_owned()]);
        PendingStep::with_anchor(format!("Fixed{{slot:{slot},value:{pooled}}}"), format!("Fixed({slot},{literal})"))
    }

    fn compile_types(&self, field: Field) -> Result<PendingStep> {
        let (side, group, declared) = match field {
            Field::Operand(group) if group == ALL_GROUPS || self.parsed_operands.contains(&group) => {
                ("Operand", group, &self.fields.operands)
            }
            Field::Result(group) => ("Result", group, &self.fields.results),
            _ => return Err("`type` takes a result, or an operand that precedes it".into()),
        };
        let step = PendingStep::with_anchor(format!("{side}Types{{group:{group}"), format!("{side}({group})"));
        Ok(PendingStep { arity: Some(declared.get(group).map_or(Arity::Variadic, |group| group.arity)), ..step })
    }
}
