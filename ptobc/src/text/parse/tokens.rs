//! MLIR's tokens, as nom parsers on bytes.

use std::borrow::Cow;

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_until, take_while, take_while_m_n, take_while1};
use nom::character::complete::{char, digit0, digit1, hex_digit1, multispace0, one_of};
use nom::combinator::{opt, recognize, value, verify};
use nom::multi::fold_many0;
use nom::sequence::{delimited, preceded};
use nom::{AsChar, Parser};
use wide::u8x16;

pub type TokenResult<'s, T = &'s [u8]> = nom::IResult<&'s [u8], T, ()>;

const IN_IDENTIFIER: u8 = 1;
const IN_NAME: u8 = 2;
const IN_NUMBER: u8 = 4;

/// For each byte, flags for whether it is valid in an identifier, in a name after a sigil, and in a numeric name.
static BYTE_CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'.' => IN_IDENTIFIER | IN_NAME,
            b'0'..=b'9' => IN_IDENTIFIER | IN_NAME | IN_NUMBER,
            b'-' => IN_NAME,
            _ => 0,
        };
        byte += 1u8;
    }
    classes
};

#[inline]
pub fn is_identifier_byte(byte: u8) -> bool {
    BYTE_CLASSES[usize::from(byte)] & IN_IDENTIFIER != 0
}

#[inline(always)]
fn match_byte_range(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    bytes.max(u8x16::splat(first)).min(u8x16::splat(last)).cmp_eq(bytes)
}

/// Counts the leading bytes that satisfy `predicate`, up to 16, with SIMD and so without branch mispredictions. Returns
/// 0 if `input` has fewer than 16 bytes.
#[inline(always)]
fn count_matching_prefix(input: &[u8], predicate: impl Fn(u8x16) -> u8x16) -> usize {
    input.first_chunk().map_or(0, |&bytes| (predicate(u8x16::new(bytes)).move_mask() as u16).trailing_ones() as usize)
}

/// Skips whitespace and comments.
#[inline]
pub fn skip_trivia(mut input: &[u8]) -> &[u8] {
    loop {
        input = match input {
            [b'\n', rest @ ..] => &rest[count_matching_prefix(rest, |bytes| match_byte_range(bytes, b' ', b' '))..],
            [b' ' | b'\t' | b'\r', rest @ ..] => rest,
            [b'/', b'/', rest @ ..] => &rest[memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..],
            _ => return input,
        };
    }
}

#[inline]
pub fn lex_identifier(input: &[u8]) -> TokenResult<'_> {
    verify(take_while1(is_identifier_byte), |identifier: &[u8]| {
        identifier[0].is_ascii_alphabetic() || identifier[0] == b'_'
    })
    .parse(input)
}

/// The name after `%`, `^`, `!` or `#`: a number, or an identifier that may contain `-`.
#[inline(always)]
pub fn lex_suffix_id(input: &[u8]) -> TokenResult<'_> {
    let class = if input.first().is_some_and(u8::is_ascii_digit) { IN_NUMBER } else { IN_NAME };
    let letter_mask = u8x16::splat(if class == IN_NAME { u8::MAX } else { 0 });
    let match_common_bytes = |bytes| {
        let letters = match_byte_range(bytes | u8x16::splat(b'a' - b'A'), b'a', b'z');
        match_byte_range(bytes, b'0', b'9') | (letters | bytes.cmp_eq(u8x16::splat(b'_'))) & letter_mask
    };
    let mut len = count_matching_prefix(input, match_common_bytes);
    while input.get(len).is_some_and(|&byte| BYTE_CLASSES[usize::from(byte)] & class != 0) {
        len += 1 + count_matching_prefix(&input[len + 1..], match_common_bytes);
    }
    if len == 0 { Err(nom::Err::Error(())) } else { Ok((&input[len..], &input[..len])) }
}

/// Whether `lex` matches all of `text`.
pub fn is_single_token<'s>(text: &'s [u8], lex: impl Fn(&'s [u8]) -> TokenResult<'s>) -> bool {
    lex(text).is_ok_and(|(rest, _)| rest.is_empty())
}

/// `%name`, without the sigil.
#[inline(always)]
pub fn lex_value_name(input: &[u8]) -> TokenResult<'_> {
    preceded(char('%'), lex_suffix_id).parse(input)
}

pub fn lex_block_name(input: &[u8]) -> TokenResult<'_> {
    preceded(char('^'), lex_suffix_id).parse(input)
}

/// The `#1` of `%pair#1`.
#[inline]
pub fn lex_result_number(input: &[u8]) -> TokenResult<'_, u32> {
    preceded(char('#'), nom::character::complete::u32).parse(input)
}

/// `!name` or `#name`, with the sigil.
pub fn lex_sigil_name(input: &[u8]) -> TokenResult<'_> {
    recognize((one_of("!#"), lex_suffix_id)).parse(input)
}

#[derive(Clone, Copy)]
pub struct Number<'s> {
    pub is_negative: bool,
    pub form: NumberForm,
    /// Without the sign or `0x`.
    pub digits: &'s [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum NumberForm {
    Decimal,
    Hex,
    Float,
}

#[inline]
pub fn lex_number(input: &[u8]) -> TokenResult<'_, Number<'_>> {
    match input.split_at(input.iter().take_while(|byte| byte.is_ascii_digit()).count()) {
        ([], _) | (_, [b'.', ..]) | (b"0", [b'x', ..]) => lex_any_number(input),
        (digits, rest) => Ok((rest, Number { is_negative: false, form: NumberForm::Decimal, digits })),
    }
}

fn lex_any_number(input: &[u8]) -> TokenResult<'_, Number<'_>> {
    let exponent = (one_of("eE"), opt(one_of("+-")), digit1);
    let magnitude = alt((
        preceded(tag("0x"), hex_digit1).map(|digits| (NumberForm::Hex, digits)),
        recognize((digit1, char('.'), digit0, opt(exponent))).map(|digits| (NumberForm::Float, digits)),
        digit1.map(|digits| (NumberForm::Decimal, digits)),
    ));
    (opt((char('-'), multispace0)), magnitude)
        .map(|(sign, (form, digits))| Number { is_negative: sign.is_some(), form, digits })
        .parse(input)
}

/// The unescaped bytes of a string literal.
pub fn lex_string(input: &[u8]) -> TokenResult<'_, Cow<'_, [u8]>> {
    let unescaped = take_while(|byte| !b"\"\\\n\r".contains(&byte));
    let fragment = alt((is_not("\"\\\n\r").map(|run| (run, None)), lex_escape.map(|byte| (&[][..], Some(byte)))));
    let escaped = fold_many0(fragment, Vec::new, |mut bytes: Vec<u8>, (run, byte): (&[u8], _)| {
        bytes.extend(run.iter().copied().chain(byte));
        bytes
    });
    alt((
        delimited(char('"'), unescaped, char('"')).map(Cow::Borrowed),
        delimited(char('"'), escaped, char('"')).map(Cow::Owned),
    ))
    .parse(input)
}

fn lex_escape(input: &[u8]) -> TokenResult<'_, u8> {
    let named_escape = alt((value(b'\n', char('n')), value(b'\t', char('t')), one_of("\"\\").map(|c| c as u8)));
    preceded(char('\\'), alt((lex_hex_byte, named_escape))).parse(input)
}

pub fn lex_hex_byte(input: &[u8]) -> TokenResult<'_, u8> {
    take_while_m_n(2, 2, AsChar::is_hex_digit)
        .map_opt(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok())
        .parse(input)
}

/// An identifier or a string literal: the syntax of attribute and symbol names.
pub fn lex_identifier_or_string(input: &[u8]) -> TokenResult<'_, Cow<'_, [u8]>> {
    alt((lex_identifier.map(Cow::Borrowed), lex_string)).parse(input)
}

pub fn lex_symbol(input: &[u8]) -> TokenResult<'_, Cow<'_, [u8]>> {
    preceded(char('@'), lex_identifier_or_string).parse(input)
}

/// The string in ` = "..."`, which may follow the closing quote of a name.
pub fn lex_assigned_string(input: &[u8]) -> Option<&[u8]> {
    let assigned: TokenResult =
        preceded((opt(char('"')), multispace0, char('='), multispace0, char('"')), take_until("\""))
            .parse(&input[..input.len().min(64)]);
    assigned.ok().map(|(_, text)| text)
}

/// `<...>` with balanced brackets: the body of another dialect's type or attribute. Whitespace is collapsed to single
/// spaces, so that the result does not depend on line endings or indentation.
pub fn lex_angle_bracket_body(input: &[u8]) -> TokenResult<'_, Vec<u8>> {
    let mut rest = input;
    let mut closing_brackets = Vec::new();
    let mut body = Vec::new();
    char('<')(input)?;
    loop {
        let (remaining, fragment) =
            alt((recognize(lex_string), tag("->"), tag(" >="), recognize(nom::number::complete::u8))).parse(rest)?;
        match fragment {
            b"<" | b"[" | b"{" => closing_brackets.push(fragment[0] + 2),
            b"(" => closing_brackets.push(b')'),
            b">" | b"]" | b"}" | b")" if closing_brackets.pop() != Some(fragment[0]) => {
                return Err(nom::Err::Error(()));
            }
            b"\"" => return Err(nom::Err::Error(())),
            _ => {}
        }
        if fragment[0].is_ascii_whitespace() {
            if body.last() != Some(&b' ') {
                body.push(b' ');
            }
            body.extend(fragment[1..].iter());
        } else {
            body.extend(fragment);
        }
        rest = remaining;
        if closing_brackets.is_empty() {
            return Ok((rest, body));
        }
    }
}

/// The input up to the `>` that closes its first `<`, if that is within 512 bytes. This is the likely text of one type
/// or attribute, and serves as its cache key.
#[inline]
pub fn slice_to_closing_angle(input: &[u8]) -> Option<&[u8]> {
    let mut depth = 0;
    let window = &input[..input.len().min(512)];
    let end = memchr::memchr2_iter(b'<', b'>', window).find(|&offset| {
        depth += if window[offset] == b'<' { 1 } else { -1 };
        depth <= 0
    });
    Some(&input[..=end?])
}
