//! Parses a syntax string, after phrase expansion, and resolves its field names.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_while, take_while1};
use nom::character::complete::{char, satisfy};
use nom::combinator::{eof, not, opt, peek, recognize, success, value};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

use super::Result;
use super::op::{Field, Fields};
use super::parsing::{ParseResult, finish_parse, is_name_char, make_failure, parse_name, require};

/// The group index that selects all operands or all results. Mirrors the library's `Step::ALL`.
pub const ALL_GROUPS: usize = u8::MAX as usize;
pub const ATTR_DICT_OPTIONS: [&str; 4] = ["defaults", "segments", "keyword", "unsorted"];

pub struct Element<'a> {
    pub kind: ElementKind<'a>,
    pub marker: AnchorMarker,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AnchorMarker {
    None,
    /// `^`
    Present,
    /// `^written`
    Written,
}

pub enum ElementKind<'a> {
    /// The kind of a group, and its branches.
    Group(GroupKind, Vec<Vec<Element<'a>>>),
    Operand(usize),
    Region(usize),
    Successor(usize),
    /// An attribute's slot, and its `:STYLE` if it has one.
    Attribute(usize, Option<&'a str>),
    /// `$name=VALUE`
    FixedAttribute(usize, &'a str),
    UnitAttribute(usize),
    Types(Field),
    Signature(Field),
    /// `attr-dict`, with its options.
    AttrDict(Vec<&'a str>),
    Hook(&'a str),
    Space,
    Keyword(&'a str),
    Punctuation(&'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GroupKind {
    Optional,
    Alternatives,
    AnyOrder,
    Repeat,
}

pub fn parse_syntax<'a>(fields: &Fields, source: &'a str) -> Result<Vec<Element<'a>>> {
    let elements = many0(|input| parse_element(fields, input));
    finish_parse(terminated(elements, require("an ASCII character", eof)).parse(source))
}

fn parse_element<'a>(fields: &Fields, input: &'a str) -> ParseResult<'a, Element<'a>> {
    let kind = alt((
        char(' ').map(|_| ElementKind::Space),
        |input| parse_group(fields, input),
        preceded(char('$'), |input| parse_field(fields, input)),
        preceded(tag("type("), |input| parse_type_argument(fields, input)).map(ElementKind::Types),
        preceded(tag("signature("), |input| parse_type_argument(fields, input)).map(ElementKind::Signature),
        preceded(tag("attr-dict"), parse_attr_dict_options).map(ElementKind::AttrDict),
        preceded(char('@'), take_while(|character| is_name_char(character) || character == ':')).map(ElementKind::Hook),
        take_while1(is_name_char).map(ElementKind::Keyword),
        alt((tag("->"), recognize(satisfy(|character| character.is_ascii())))).map(ElementKind::Punctuation),
    ));
    let marker = alt((
        value(AnchorMarker::Written, tag("^written")),
        value(AnchorMarker::Present, char('^')),
        success(AnchorMarker::None),
    ));
    (kind, marker).map(|(kind, marker)| Element { kind, marker }).parse(input)
}

fn parse_group<'a>(fields: &Fields, input: &'a str) -> ParseResult<'a, ElementKind<'a>> {
    let delimiters = alt((
        value((GroupKind::Optional, "?}"), char('?')),
        value((GroupKind::Alternatives, "|}"), char('|')),
        value((GroupKind::AnyOrder, "&}"), char('&')),
        value((GroupKind::Repeat, "*}"), char('*')),
    ));
    let (input, (kind, close)) = preceded(char('{'), delimiters).parse(input)?;
    let branch = many0(preceded(not(alt((tag(close), tag("|")))), |input| parse_element(fields, input)));
    let (input, branches) = separated_list1((not(tag(close)), char('|')), branch).parse(input)?;
    let input = input.strip_prefix(close).ok_or_else(|| make_failure(format!("`{close}` is missing")))?;
    Ok((input, ElementKind::Group(kind, branches)))
}

fn parse_field_name<'a>(fields: &Fields, input: &'a str) -> ParseResult<'a, Field> {
    let (input, name) = parse_name(input)?;
    Ok((input, fields.find_field(name).ok_or_else(|| make_failure(format!("no field `{name}`")))?))
}

/// Parses what follows `$`. Only an attribute takes a suffix.
fn parse_field<'a>(fields: &Fields, input: &'a str) -> ParseResult<'a, ElementKind<'a>> {
    let (input, field) = parse_field_name(fields, input)?;
    match field {
        Field::Operand(group) => Ok((input, ElementKind::Operand(group))),
        Field::Result(_) => Err(make_failure("a result may appear only in `type(...)`")),
        Field::Region(index) => Ok((input, ElementKind::Region(index))),
        Field::Successor(index) => Ok((input, ElementKind::Successor(index))),
        Field::Attr(slot) => parse_attribute_suffix(fields, slot, input),
    }
}

/// Parses the optional `=VALUE` or `:STYLE` of the attribute in `slot`.
fn parse_attribute_suffix<'a>(fields: &Fields, slot: usize, input: &'a str) -> ParseResult<'a, ElementKind<'a>> {
    let literal = take_while(|character| is_name_char(character) || character == '\'' || character == '-');
    if let (input, Some(literal)) = opt(preceded(char('='), literal)).parse(input)? {
        return Ok((input, ElementKind::FixedAttribute(slot, literal)));
    }
    if fields.attributes[slot].kind == "unit" {
        return Ok((input, ElementKind::UnitAttribute(slot)));
    }
    let style = preceded(char(':'), alt(["word", "quoted", "angled", "full", "list"].map(tag)));
    opt(style).map(|style| ElementKind::Attribute(slot, style)).parse(input)
}

/// Parses the argument of `type(...)` or `signature(...)`, and the closing parenthesis.
fn parse_type_argument<'a>(fields: &Fields, input: &'a str) -> ParseResult<'a, Field> {
    let field = alt((
        value(Field::Operand(ALL_GROUPS), tag("operands")),
        value(Field::Result(ALL_GROUPS), tag("results")),
        preceded(char('$'), |input| parse_field_name(fields, input)),
    ));
    terminated(require("a field", field), require("`)`", char(')'))).parse(input)
}

/// A parenthesis after `attr-dict` is a literal token unless an option follows it.
fn parse_attr_dict_options(input: &str) -> ParseResult<'_, Vec<&str>> {
    let open = (char('('), peek(alt(ATTR_DICT_OPTIONS.map(tag))));
    let option = take_till(|character| character == ' ' || character == ')');
    let list = delimited(open, separated_list1(char(' '), option), require("`)`", char(')')));
    let (input, options) = opt(list).map(Option::unwrap_or_default).parse(input)?;
    match options.iter().find(|option| !ATTR_DICT_OPTIONS.contains(option)) {
        Some(unknown) => Err(make_failure(format!("`attr-dict` has no option `{unknown}`"))),
        None => Ok((input, options)),
    }
}
