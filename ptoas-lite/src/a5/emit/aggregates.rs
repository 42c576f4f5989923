//! Parses `!llvm.struct` and `!llvm.array`, which the IR stores as text, into named LLVM types.

use ptobc::limits::VALUE_DEPTH;

use crate::llvm::{Aggregates, Scalar, Type};

/// Parses a type of the `llvm` dialect; `None` if the A5 has no values of that type.
pub fn parse_llvm_type(text: &str, aggregates: &mut Aggregates) -> Option<Type> {
    if !text.starts_with("!llvm.") {
        return None;
    }
    let mut parser = TypeParser { remaining: text, aggregates };
    parser.parse_type(0).filter(|_| parser.remaining.is_empty())
}

struct TypeParser<'a> {
    remaining: &'a str,
    aggregates: &'a mut Aggregates,
}

impl<'a> TypeParser<'a> {
    fn parse_type(&mut self, depth: u32) -> Option<Type> {
        self.consume_token("!llvm.");
        let scalar = match self.take_while(char::is_ascii_alphanumeric) {
            _ if depth > VALUE_DEPTH => return None,
            "f16" => Scalar::Half,
            "bf16" => Scalar::BFloat,
            "f32" => Scalar::Float,
            "f64" => Scalar::Double,
            "ptr" if !self.remaining.starts_with('<') => Scalar::Ptr(0),
            name if self.consume_token("<").is_some() => {
                let ty = self.parse_parameters(name, depth + 1)?;
                self.consume_token(">")?;
                return Some(ty);
            }
            name => Scalar::Int(name.strip_prefix('i')?.parse().ok().filter(|bits| (1..=128).contains(bits))?),
        };
        Some(Type::from_scalar(scalar))
    }

    /// Parses the text between the angle brackets of the type `name`.
    fn parse_parameters(&mut self, name: &str, depth: u32) -> Option<Type> {
        if name == "struct" {
            return self.parse_struct_body(depth);
        }
        let number: u32 = self.take_while(char::is_ascii_digit).parse().ok()?;
        if name == "ptr" {
            return Some(Type::from_scalar(Scalar::Ptr(number.try_into().ok()?)));
        }
        self.consume_token("x")?;
        let element = self.parse_type(depth)?;
        match name {
            "array" => self.aggregates.intern_array(number, element),
            "vector" => element.to_vector(number.into()),
            _ => None,
        }
    }

    fn parse_struct_body(&mut self, depth: u32) -> Option<Type> {
        // A struct's name does not affect its layout.
        if self.consume_token("\"").is_some() {
            self.remaining = self.remaining.split_once('"')?.1;
            self.consume_token(",")?;
        }
        let is_packed = self.consume_token("packed").is_some();
        let mut members = Vec::new();
        self.consume_token("(")?;
        while self.consume_token(")").is_none() {
            members.push(self.parse_type(depth)?);
            self.consume_token(",");
        }
        self.aggregates.intern_struct(&members, is_packed)
    }

    fn consume_token(&mut self, token: &str) -> Option<()> {
        self.remaining = self.remaining.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn take_while(&mut self, predicate: fn(&char) -> bool) -> &'a str {
        let text = self.remaining.trim_start();
        self.remaining = text.trim_start_matches(|character| predicate(&character));
        &text[..text.len() - self.remaining.len()]
    }
}
