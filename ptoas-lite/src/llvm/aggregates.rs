//! Structs and arrays. Each is a named type, so that a [`Type`] stays small and is formatted without a context.

use std::fmt::{self, Display, Formatter, Write};

use foldhash::HashMap;

use super::value::{CommaSeparated, Scalar, Type};

/// `Display` writes the type definitions.
#[derive(Default)]
pub struct Aggregates {
    types_by_body: HashMap<String, Type>,
    definitions: String,
}

impl Aggregates {
    /// Like [`Self::intern_struct`], returns `None` if the number of aggregates exceeds `u16::MAX`.
    pub fn intern_array(&mut self, length: u32, element: Type) -> Option<Type> {
        self.intern_body(format!("[{length} x {element}]"), element.get_alignment())
    }

    pub fn intern_struct(&mut self, members: &[Type], is_packed: bool) -> Option<Type> {
        let body = format!("{{ {} }}", CommaSeparated(members.iter()));
        let alignment = members.iter().map(|member| member.get_alignment()).fold(1, u32::max);
        if is_packed { self.intern_body(format!("<{body}>"), 1) } else { self.intern_body(body, alignment) }
    }

    fn intern_body(&mut self, body: String, alignment: u32) -> Option<Type> {
        let number = self.types_by_body.len().try_into().ok()?;
        Some(*self.types_by_body.entry(body).or_insert_with_key(|body| {
            let ty = Type::from_scalar(Scalar::Aggregate { number, alignment_log2: alignment.ilog2() as u8 });
            let _ = writeln!(self.definitions, "{ty} = type {body}");
            ty
        }))
    }
}

impl Display for Aggregates {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&self.definitions)
    }
}
