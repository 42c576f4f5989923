//! Parses the rule language. There is one function for each precedence level, from lowest to highest.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::take_till;
use nom::character::complete::{char, multispace0};
use nom::combinator::{eof, map_opt, opt, verify};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

use super::Result;
use super::parsing::{ParseResult, SyntaxError, finish_parse, is_name_char, parse_name, require};

#[derive(Clone, Debug)]
pub enum Ast {
    Int(i64),
    String(String),
    Name(String),
    /// A function, a macro or an operator.
    Call(String, Vec<Ast>),
    /// An expression with the description that replaces it in diagnostics.
    Described(String, Box<Ast>),
}

/// Parses `EXPRESSION` or `EXPRESSION # DESCRIPTION`.
pub fn parse_rule(source: &str) -> Result<Ast> {
    let (code, description) = source.split_once(" # ").map_or((source, None), |(code, text)| (code, Some(text.trim())));
    let result = terminated(parse_expression, require("an operator", (multispace0, eof))).parse(code);
    let ast = finish_parse(result).map_err(|error| format!("in `{source}`: {error}"))?;
    Ok(match description {
        Some(description) => Ast::Described(description.to_owned(), Box::new(ast)),
        None => ast,
    })
}

/// Matches the first of `tokens` that follows optional whitespace, unless it is only the prefix of a longer name.
fn match_token<'a>(tokens: &'static [&'static str]) -> impl Fn(&'a str) -> ParseResult<'a, &'static str> {
    move |input| {
        let matched = tokens.iter().find_map(|&token| {
            let rest = input.trim_ascii_start().strip_prefix(token)?;
            let splits_name = token.ends_with(is_name_char) && rest.starts_with(is_name_char);
            (!splits_name).then_some((rest, token))
        });
        matched.ok_or(nom::Err::Error(SyntaxError::NoMatch))
    }
}

fn build_binary(operator: &str, left: Ast, right: Ast) -> Ast {
    match operator {
        "not in" => build_negation(build_binary("in", left, right)),
        _ => Ast::Call(operator.into(), vec![left, right]),
    }
}

fn build_negation(operand: Ast) -> Ast {
    Ast::Call("not".into(), vec![operand])
}

fn parse_left_associative<'a>(
    input: &'a str,
    operators: &'static [&'static str],
    parse_operand: fn(&str) -> ParseResult<Ast>,
) -> ParseResult<'a, Ast> {
    let (input, (first, others)) = (parse_operand, many0((match_token(operators), parse_operand))).parse(input)?;
    Ok((input, others.into_iter().fold(first, |left, (operator, right)| build_binary(operator, left, right))))
}

/// Parses an implication, which is right-associative.
fn parse_expression(input: &str) -> ParseResult<'_, Ast> {
    let (input, premise) = parse_disjunction(input)?;
    Ok(match opt((match_token(&["=>"]), parse_expression)).parse(input)? {
        (input, Some((operator, conclusion))) => (input, build_binary(operator, premise, conclusion)),
        (input, None) => (input, premise),
    })
}

fn parse_disjunction(input: &str) -> ParseResult<'_, Ast> {
    parse_left_associative(input, &["or"], parse_conjunction)
}

fn parse_conjunction(input: &str) -> ParseResult<'_, Ast> {
    parse_left_associative(input, &["and"], parse_negation)
}

fn parse_negation(input: &str) -> ParseResult<'_, Ast> {
    alt((preceded(match_token(&["not"]), parse_negation).map(build_negation), parse_comparison)).parse(input)
}

fn parse_comparison(input: &str) -> ParseResult<'_, Ast> {
    parse_left_associative(input, &["==", "!=", "<=", ">=", "<", ">", "in", "not in"], parse_sum)
}

fn parse_sum(input: &str) -> ParseResult<'_, Ast> {
    parse_left_associative(input, &["+", "-"], parse_product)
}

fn parse_product(input: &str) -> ParseResult<'_, Ast> {
    parse_left_associative(input, &["*", "/", "%"], parse_indexing)
}

fn parse_indexing(input: &str) -> ParseResult<'_, Ast> {
    let subscript = delimited(match_token(&["["]), parse_expression, require("`]`", match_token(&["]"])));
    let (input, (list, indices)) = (parse_primary, many0(subscript)).parse(input)?;
    Ok((input, indices.into_iter().fold(list, |list, index| build_binary("[index]", list, index))))
}

fn parse_primary(input: &str) -> ParseResult<'_, Ast> {
    let parenthesized = delimited(char('('), parse_expression, require("`)`", match_token(&[")"])));
    let list = preceded(char('['), |input| parse_items(input, &["]"], "`,` or `]`"));
    let string =
        delimited(char('\''), take_till(|character| character == '\''), require("a closing quote", char('\'')));
    let alternatives = alt((
        parse_integer.map(Ast::Int),
        parse_name_or_call,
        string.map(|text: &str| Ast::String(text.into())),
        list.map(|items| Ast::Call("[list]".into(), items)),
        parenthesized,
    ));
    require("a value", alternatives)(input.trim_ascii_start())
}

/// Parses a decimal or hexadecimal integer, with an optional minus sign.
fn parse_integer(input: &str) -> ParseResult<'_, i64> {
    let magnitude = map_opt(parse_name, |digits| {
        digits.strip_prefix("0x").map_or(digits.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
    });
    let (input, (minus, magnitude)) = (opt((char('-'), multispace0)), magnitude).parse(input)?;
    Ok((input, if minus.is_some() { -magnitude } else { magnitude }))
}

fn parse_name_or_call(input: &str) -> ParseResult<'_, Ast> {
    let (input, name) = verify(parse_name, |name: &str| !name.is_empty()).parse(input)?;
    let arguments = preceded(match_token(&["("]), |input| parse_items(input, &[")"], "`,` or `)`"));
    Ok(match opt(arguments).parse(input)? {
        (input, Some(arguments)) => (input, Ast::Call(name.into(), arguments)),
        (input, None) => (input, Ast::Name(name.into())),
    })
}

/// Parses comma-separated expressions and the delimiter `close`. `expected` describes what may follow an item.
fn parse_items<'a>(
    input: &'a str,
    close: &'static [&'static str; 1],
    expected: &'static str,
) -> ParseResult<'a, Vec<Ast>> {
    let items = separated_list1(match_token(&[","]), parse_expression);
    alt((match_token(close).map(|_| Vec::new()), terminated(items, require(expected, match_token(close))))).parse(input)
}
