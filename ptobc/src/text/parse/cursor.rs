//! Token consumption, backtracking, and the tracking of expected tokens for syntax errors.

use std::fmt;

use super::tokens::{self, TokenResult};
use super::{ParseFailure, ParseResult, Parser, format_excerpt};
use crate::{Error, ErrorKind, limits};

#[derive(Clone, Copy)]
pub enum Expected {
    Token(&'static str),
    Description(&'static str),
    EnumCase(pto_schema::EnumKind),
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Token(token) => write!(f, "`{token}`"),
            Self::Description(description) => f.write_str(description),
            Self::EnumCase(kind) => write!(f, "one of {}", kind.case_names().join(", ")),
        }
    }
}

impl<'s> Parser<'s> {
    #[inline]
    pub(in crate::text) fn get_offset(&self) -> usize {
        self.input.len() - self.rest.len()
    }

    #[inline]
    pub(in crate::text) fn peek_byte(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    #[inline]
    pub(super) fn advance_to(&mut self, rest: &'s [u8]) {
        self.rest = tokens::skip_trivia(rest);
    }

    #[inline(never)]
    pub(super) fn record_expected(&mut self, expected: Expected) {
        let offset = self.get_offset();
        if offset > self.furthest_offset {
            self.furthest_offset = offset;
            self.expected.clear();
        }
        if offset == self.furthest_offset {
            self.expected.push(expected);
        }
    }

    pub(in crate::text) fn fail_expected<T>(&mut self, description: &'static str) -> ParseResult<T> {
        self.record_expected(Expected::Description(description));
        Err(ParseFailure::Mismatch)
    }

    pub(in crate::text) fn fail_at<T>(
        &self,
        kind: ErrorKind,
        offset: usize,
        message: impl Into<String>,
    ) -> ParseResult<T> {
        Err(ParseFailure::Error(Error::new(kind, offset, message)))
    }

    /// Consumes the next token if `lex` matches it.
    #[inline(always)]
    pub(in crate::text) fn try_parse_token<T>(
        &mut self,
        lex: impl FnOnce(&'s [u8]) -> TokenResult<'s, T>,
    ) -> Option<T> {
        let (rest, token) = lex(self.rest).ok()?;
        self.advance_to(rest);
        Some(token)
    }

    #[inline(always)]
    pub(in crate::text) fn parse_token<T>(
        &mut self,
        lex: impl FnOnce(&'s [u8]) -> TokenResult<'s, T>,
        description: &'static str,
    ) -> ParseResult<T> {
        self.try_parse_token(lex).map_or_else(|| self.fail_expected(description), Ok)
    }

    /// Consumes the punctuation or keyword `token` if it is next.
    #[inline(always)]
    pub(in crate::text) fn consume_token(&mut self, token: &'static str) -> bool {
        let is_keyword = token.bytes().next().is_some_and(tokens::is_identifier_byte);
        let continues_identifier =
            |rest: &[u8]| is_keyword && rest.first().is_some_and(|&next| tokens::is_identifier_byte(next));
        let rest = match token.as_bytes() {
            [byte] => self.rest.split_first().filter(|(first, _)| *first == byte).map(|(_, rest)| rest),
            // An inline loop is faster than a `memcmp` call for so few bytes.
            token => {
                let split = self.rest.split_at_checked(token.len());
                split.filter(|(start, _)| start.iter().zip(token).all(|(a, b)| a == b)).map(|(_, rest)| rest)
            }
        };
        match rest {
            Some(rest) if !continues_identifier(rest) => self.advance_to(rest),
            _ => {
                self.record_expected(Expected::Token(token));
                return false;
            }
        }
        true
    }

    #[inline(always)]
    pub(in crate::text) fn expect_token(&mut self, token: &'static str) -> ParseResult<()> {
        if self.consume_token(token) { Ok(()) } else { Err(ParseFailure::Mismatch) }
    }

    /// Returns `None`, and restores the input position, if `parse` does not match.
    #[inline]
    pub(in crate::text) fn parse_optional<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Option<T>> {
        let start = self.rest;
        match parse(self) {
            Err(ParseFailure::Mismatch) => {
                self.rest = start;
                Ok(None)
            }
            parsed => parsed.map(Some),
        }
    }

    /// If `token` is next, consumes it and runs `parse`.
    pub(in crate::text) fn parse_optional_after<T>(
        &mut self,
        token: &'static str,
        parse: impl FnOnce(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Option<T>> {
        if self.consume_token(token) { parse(self).map(Some) } else { Ok(None) }
    }

    pub(in crate::text) fn parse_delimited<T>(
        &mut self,
        open: &'static str,
        close: &'static str,
        parse: impl FnOnce(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<T> {
        self.expect_token(open)?;
        let parsed = parse(self)?;
        self.expect_token(close)?;
        Ok(parsed)
    }

    /// Parses zero or more comma-separated items between `open` and `close`.
    pub(in crate::text) fn parse_list<T>(
        &mut self,
        open: &'static str,
        close: &'static str,
        mut parse_item: impl FnMut(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        let mut items = Vec::new();
        self.expect_token(open)?;
        if !self.consume_token(close) {
            items.push(parse_item(self)?);
            while self.consume_token(",") {
                items.push(parse_item(self)?);
            }
            self.expect_token(close)?;
        }
        Ok(items)
    }

    /// `key =`
    pub(super) fn expect_key(&mut self, key: &'static str) -> ParseResult<()> {
        self.expect_token(key)?;
        self.expect_token("=")
    }

    /// Limits the recursion depth of types, attributes and locations.
    pub(super) fn parse_nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> ParseResult<T>) -> ParseResult<T> {
        // The module's depth limit is stricter, and is checked when each component is interned.
        attach_offset(self.get_offset(), limits::check_value_depth(self.value_depth.div_ceil(2)))?;
        self.value_depth += 1;
        let parsed = parse(self);
        self.value_depth -= 1;
        parsed
    }

    pub(super) fn convert_failure(&self, failure: ParseFailure) -> Error {
        let ParseFailure::Error(error) = failure else { return self.make_syntax_error() };
        error
    }

    fn make_syntax_error(&self) -> Error {
        let mut expected: Vec<String> = Vec::new();
        for alternative in self.expected.iter().map(Expected::to_string) {
            if !expected.contains(&alternative) {
                expected.push(alternative);
            }
        }
        let last = expected.pop().unwrap_or_else(|| "a different token".into());
        let expected = if expected.is_empty() { last } else { format!("{} or {last}", expected.join(", ")) };
        let rest = &self.input[self.furthest_offset..];
        let actual = match rest {
            [] => "the end of the input".into(),
            [b'"', ..] if tokens::lex_string(rest).is_err() => {
                "a string that is unterminated or has an invalid escape".into()
            }
            [b'"', ..] => "a string".into(),
            [first, suffix @ ..] if first.is_ascii_graphic() => {
                let starts_name = tokens::is_identifier_byte(*first) || b"%^!#@".contains(first);
                let suffix_len =
                    suffix.iter().take_while(|&&byte| starts_name && tokens::is_identifier_byte(byte)).count();
                format!("`{}`", format_excerpt(&rest[..=suffix_len]))
            }
            _ => match rest[..rest.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
                Some(character) => format!("the character U+{:04X}", u32::from(character)),
                None => format!("the byte {:#04x}, which is not UTF-8", rest[0]),
            },
        };
        Error::new(ErrorKind::Syntax, self.furthest_offset, format!("expected {expected}, found {actual}"))
    }
}

/// Sets the source position of an error that has none to `offset`.
pub(in crate::text) fn attach_offset<T>(offset: usize, result: Result<T, Error>) -> ParseResult<T> {
    result.map_err(|error| ParseFailure::Error(error.or_at(offset)))
}
