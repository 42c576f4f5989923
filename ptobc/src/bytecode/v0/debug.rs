//! The debug section: value names, and a file position for ops within functions.

use super::tables::{TableReader, TableWriter, read_count};
use crate::Error;
use crate::bytecode::cursor::Cursor;
use crate::bytecode::sink::Sink;
use crate::interner::Interner;
use crate::ir::{Attr, Location, Module, Op, OpId, StrId, ValueId};

/// The ops and values of a function, indexed by their numbers in the file.
#[derive(Default)]
struct FunctionNumbering {
    ops: Vec<OpId>,
    values: Vec<ValueId>,
}

impl FunctionNumbering {
    fn number_functions(module: &Module) -> Vec<Self> {
        let number_function = |function| {
            let mut numbering = Self::default();
            numbering.number_nested_ops(function);
            numbering
        };
        module.root().children().map(number_function).collect()
    }

    fn number_nested_ops(&mut self, parent: Op) {
        for block in parent.blocks() {
            self.values.extend(parent.module().arguments(block));
            for op in parent.module().ops(block) {
                self.ops.push(op.id());
                self.values.extend(op.results());
                if !op.regions().is_empty() {
                    self.number_nested_ops(op);
                }
            }
        }
    }
}

/// A table whose entries are sequences of LEB128 numbers.
#[derive(Default)]
struct EncodedTable {
    entry_count: usize,
    bytes: Vec<u8>,
}

impl EncodedTable {
    fn add_entry(&mut self, entry: &[usize]) {
        self.entry_count += 1;
        for &field in entry {
            self.bytes.write_count(field);
        }
    }
}

/// Encodes the debug section. Returns `None` if the module has no value names or file locations.
pub fn write_debug_section(module: &Module, tables: &mut TableWriter) -> Option<Vec<u8>> {
    let mut paths = Interner::<StrId>::default();
    let mut files = EncodedTable::default();
    let mut names = EncodedTable::default();
    let mut locations = EncodedTable::default();
    let snippets = EncodedTable::default();
    for (function, numbering) in FunctionNumbering::number_functions(module).into_iter().enumerate() {
        for (index, op) in numbering.ops.into_iter().enumerate() {
            if let Some((path, line, column)) = module.location(op).and_then(|location| module.file_position(location))
            {
                let file = paths.intern_entry(path);
                let [line, column] = [line, column].map(|coordinate| coordinate as usize);
                locations.add_entry(&[function, index, file, line, column, line, column + 1]);
            }
        }
        for (index, value) in numbering.values.into_iter().enumerate() {
            if let Some(name) = module.value_name(value) {
                names.add_entry(&[function, index, tables.intern_string(&module[name])]);
            }
        }
    }
    for &path in paths.iter() {
        files.add_entry(&[tables.intern_string(&module[path]), NO_HASH.into()]);
    }
    if names.entry_count + locations.entry_count == 0 {
        return None;
    }
    let mut out = Vec::new();
    for table in [files, names, locations, snippets] {
        out.write_count(table.entry_count);
        out.extend(table.bytes);
    }
    Some(out)
}

/// The hash kind of a file without a hash.
const NO_HASH: u8 = 0;

/// Hashes, the ends of ranges and snippets are checked and dropped, as upstream drops them.
pub fn read_debug_section(cursor: &mut Cursor, tables: &TableReader, module: &mut Module) -> Result<(), Error> {
    let functions = FunctionNumbering::number_functions(module);
    let mut files = Vec::new();
    let read_function =
        |cursor: &mut Cursor| Ok::<_, Error>(&functions[cursor.read_index(functions.len(), "a function index")?]);
    let mut interned = foldhash::HashMap::default();
    let mut read_string = |cursor: &mut Cursor, module: &mut Module| {
        let index = tables.read_string(cursor)?;
        Ok::<_, Error>((index, *interned.entry(index).or_insert_with(|| module.intern_str(tables.get_string(index)))))
    };
    for index in 0..read_count(cursor, "files")? {
        let (text, path) = read_string(cursor, module)?;
        if cursor.read_byte("the kind of a hash")? != NO_HASH {
            cursor.read_counted_bytes("the length of a hash")?;
        }
        cursor.annotate_bytes(|| format!("file {index}: {}", tables.format_excerpt(text)));
        files.push(path);
    }
    for _ in 0..read_count(cursor, "value names")? {
        let values = &read_function(cursor)?.values;
        let index = cursor.read_index(values.len(), "a value number")?;
        let (text, name) = read_string(cursor, module)?;
        cursor.annotate_bytes(|| format!("%{index} is %{}", tables.format_excerpt(text)));
        module.set_value_name(values[index], name);
    }
    for _ in 0..read_count(cursor, "locations")? {
        let offset = cursor.get_offset();
        let ops = &read_function(cursor)?.ops;
        let op = cursor.read_table_entry(ops, "an op number")?;
        let file = cursor.read_index(files.len(), "a file index")?;
        let line = cursor.read_unsigned_32("a line")?;
        let column = cursor.read_unsigned_32("a column")?;
        cursor.read_unsigned("the end line")?;
        cursor.read_unsigned("the end column")?;
        cursor.annotate_bytes(|| format!("{:.200} is at {line}:{column} of file {file}", module.op(op).name()));
        let location = module.checked_attr(Attr::Location(Location::File { path: files[file], line, column }));
        module.set_location(op, location.map_err(|error| error.or_at(offset))?);
    }
    for _ in 0..read_count(cursor, "snippets")? {
        let ops = &read_function(cursor)?.ops;
        cursor.read_table_entry(ops, "an op number")?;
        let text = tables.read_string(cursor)?;
        cursor.annotate_bytes(|| format!("snippet: {}", tables.format_excerpt(text)));
    }
    Ok(())
}
