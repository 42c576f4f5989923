//! The error type and the combinators that the two nom parsers share.

use nom::bytes::complete::take_while;
use nom::error::{ErrorKind, ParseError};
use nom::{Err, Finish, IResult, Parser};

use super::Result;

pub enum SyntaxError {
    /// The parser does not apply here, and an alternative may.
    NoMatch,
    Message(String),
}

impl ParseError<&str> for SyntaxError {
    fn from_error_kind(_: &str, _: ErrorKind) -> Self {
        Self::NoMatch
    }

    fn append(_: &str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

pub type ParseResult<'a, T> = IResult<&'a str, T, SyntaxError>;

/// An error that stops backtracking.
pub fn make_failure(message: impl Into<String>) -> Err<SyntaxError> {
    Err::Failure(SyntaxError::Message(message.into()))
}

/// Applies `parser`. If it does not match, fails with a message that names `expected` and the remaining input.
pub fn require<'a, T>(
    expected: &'static str,
    mut parser: impl Parser<&'a str, Output = T, Error = SyntaxError>,
) -> impl FnMut(&'a str) -> ParseResult<'a, T> {
    move |input| match parser.parse(input) {
        Err(Err::Error(_)) if input.trim().is_empty() => Err(make_failure(format!("expected {expected} at the end"))),
        Err(Err::Error(_)) => Err(make_failure(format!("expected {expected} before `{}`", input.trim()))),
        result => result,
    }
}

/// Converts the result of a top-level parser.
pub fn finish_parse<T>(result: ParseResult<T>) -> Result<T> {
    match result.finish() {
        Ok((_, value)) => Ok(value),
        Err(SyntaxError::Message(message)) => Err(message),
        Err(SyntaxError::NoMatch) => Err("invalid syntax".into()),
    }
}

pub fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Parses a possibly empty run of name characters.
pub fn parse_name(input: &str) -> ParseResult<'_, &str> {
    take_while(is_name_char).parse(input)
}
