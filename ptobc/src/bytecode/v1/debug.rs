//! The debug section: a location for each op and block argument, and a name for each value, in the module's order.

use pto_schema::ops;

use super::{Reader, Writer};
use crate::Error;
use crate::bytecode::cursor::{format_excerpt, make_corruption_error_at};
use crate::bytecode::sink::Sink;
use crate::ir::{Attr, AttrId, BlockId, Location, Op, OpId, StrId, ValueId};

/// The codes of a location.
mod code {
    pub const NONE: u64 = 0;
    pub const ATTRIBUTE: u64 = 1;
    /// A path, a line and a column follow.
    pub const NEW_FILE: u64 = 2;
    /// This code and higher: the previous path, with the zigzag-encoded line delta added to the code. A column follows.
    pub const SAME_FILE: u64 = 3;
}

/// The path and line of the previous file location. Each function body starts with `None`, and does not affect the
/// enclosing value.
type PreviousFileLine = Option<(StrId, u32)>;

impl<'m> Writer<'m> {
    pub fn write_debug_info(&mut self) -> Result<(), Error> {
        self.write_op_debug_info(self.module.root(), &mut None)
    }

    fn write_op_debug_info(&mut self, op: Op<'m>, previous: &mut PreviousFileLine) -> Result<(), Error> {
        self.write_location(self.module.location(op.id()), previous);
        for result in op.results() {
            self.write_optional_string(self.module.value_name(result));
        }
        match op.kind() {
            ops::FUNC_FUNC => self.write_skippable(|writer| writer.write_blocks_debug_info(op, &mut None)),
            _ if op.regions().is_empty() => Ok(()),
            _ => self.write_blocks_debug_info(op, previous),
        }
    }

    fn write_blocks_debug_info(&mut self, parent: Op<'m>, previous: &mut PreviousFileLine) -> Result<(), Error> {
        for block in parent.blocks() {
            for argument in self.module.arguments(block) {
                self.write_location(self.module.argument_location(argument), previous);
                self.write_optional_string(self.module.value_name(argument));
            }
            for op in self.module.ops(block) {
                self.write_op_debug_info(op, previous)?;
            }
        }
        Ok(())
    }

    fn write_location(&mut self, location: Option<AttrId>, previous: &mut PreviousFileLine) {
        let Some(location) = location else { return self.out.write_unsigned(code::NONE) };
        let Attr::Location(Location::File { path, line, column }) = self.module[location] else {
            self.out.write_unsigned(code::ATTRIBUTE);
            return self.write_attr(location);
        };
        match previous.replace((path, line)) {
            Some((previous_path, previous_line)) if previous_path == path => {
                let line_delta = i64::from(line) - i64::from(previous_line);
                self.out.write_unsigned(code::SAME_FILE + (line_delta << 1 ^ line_delta >> 63) as u64);
            }
            _ => {
                self.out.write_unsigned(code::NEW_FILE);
                self.write_string(path);
                self.out.write_unsigned(line.into());
            }
        }
        self.out.write_unsigned(column.into());
    }
}

impl Reader<'_> {
    pub fn read_debug_info(&mut self) -> Result<(), Error> {
        self.read_op_debug_info(self.module.root().id(), &mut None)
    }

    fn read_op_debug_info(&mut self, op: OpId, previous: &mut PreviousFileLine) -> Result<(), Error> {
        let location = self.read_location(previous)?;
        if let Some(location) = location {
            self.module.set_location(op, location);
        }
        self.cursor.annotate_bytes(|| {
            let text = location.map_or("has no location".into(), |location| self.module.show(location).to_string());
            format!("{} {text}", self.module.op(op).name())
        });
        for result in self.module.op(op).results() {
            self.read_value_name(result)?;
        }
        let has_regions = !self.module.op(op).regions().is_empty();
        if !has_regions && self.module.op(op).kind() != ops::FUNC_FUNC {
            return Ok(());
        }
        let blocks: Vec<_> = self.module.op(op).blocks().collect();
        match self.module.op(op).kind() {
            ops::FUNC_FUNC => {
                self.read_skippable(!blocks.is_empty(), |reader| reader.read_blocks_debug_info(&blocks, &mut None))
            }
            _ => self.read_blocks_debug_info(&blocks, previous),
        }
    }

    fn read_blocks_debug_info(&mut self, blocks: &[BlockId], previous: &mut PreviousFileLine) -> Result<(), Error> {
        for &block in blocks {
            self.cursor.enter_region()?;
            for argument in self.module.arguments(block) {
                let location = self.read_location(previous)?;
                if let Some(location) = location {
                    self.module.set_argument_location(argument, location);
                }
                self.cursor.annotate_bytes(|| match location {
                    Some(location) => format!("argument {}", self.module.show(location)),
                    None => "argument has no location".into(),
                });
                self.read_value_name(argument)?;
            }
            for index in 0..self.module.op_ids(block).len() {
                self.read_op_debug_info(self.module.op_ids(block)[index], previous)?;
            }
            self.cursor.leave_region();
        }
        Ok(())
    }

    fn read_value_name(&mut self, value: ValueId) -> Result<(), Error> {
        let name = self.read_optional_string()?;
        if let Some(name) = name {
            self.module.set_value_name(value, name);
        }
        self.cursor
            .annotate_bytes(|| name.map_or("  no name".into(), |name| format!("  named %{}", self.module.text(name))));
        Ok(())
    }

    fn read_location(&mut self, previous: &mut PreviousFileLine) -> Result<Option<AttrId>, Error> {
        let offset = self.cursor.get_offset();
        let (path, line) = match self.cursor.read_unsigned("a location")? {
            code::NONE => return Ok(None),
            code::ATTRIBUTE => {
                let attr = self.read_attr()?;
                if !matches!(self.module[attr], Attr::Location(_)) {
                    return Err(make_corruption_error_at(
                        offset,
                        format!("expected a location, found {}", format_excerpt(self.module.show(attr))),
                    ));
                }
                return Ok(Some(attr));
            }
            code::NEW_FILE => (self.read_string()?, self.cursor.read_unsigned_32("a line")?),
            code => {
                let zigzag = code - code::SAME_FILE;
                let line_delta = (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
                let Some((path, previous_line)) = *previous else {
                    return Err(make_corruption_error_at(
                        offset,
                        format!("found the line delta {line_delta} without a previous file location"),
                    ));
                };
                let line = line_delta.checked_add(previous_line.into()).and_then(|line| line.try_into().ok());
                let Some(line) = line else {
                    let message = format!("expected an unsigned 32-bit line, found {previous_line} plus {line_delta}");
                    return Err(make_corruption_error_at(offset, message));
                };
                (path, line)
            }
        };
        *previous = Some((path, line));
        let location = Location::File { path, line, column: self.cursor.read_unsigned_32("a column")? };
        self.module.checked_attr(Attr::Location(location)).map(Some).map_err(|error| error.or_at(offset))
    }
}
