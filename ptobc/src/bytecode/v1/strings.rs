//! Strings: an index in a fixed list of common strings, or else inline at first use and a table index afterwards.

use super::{Reader, Writer};
use crate::Error;
use crate::bytecode::cursor::make_corruption_error_at;
use crate::bytecode::sink::Sink;
use crate::ir::StrId;

/// Part of the format, so it never changes.
#[rustfmt::skip]
const COMMON_STRINGS: [&str; 15] = [
    "private", "public", "PAT_ALL", "SAT", "NOSAT", "NORM", "EVEN", "ODD", "R", "vpto", "layout",
    "pto.backend", "pto.device-spec", "pto.persistent", "pto.unroll",
];

/// An even code is `ABSENT`, or twice a 1-based index into the common strings followed by the table.
const ABSENT: usize = 0;

/// An odd code is four times a length, plus one of these.
const FULL_STRING: usize = 1;
/// The string shares a prefix with the last table entry. The next byte is the prefix length.
const SHARED_PREFIX: usize = 3;

impl Writer<'_> {
    pub fn write_optional_string(&mut self, string: Option<StrId>) {
        match string {
            Some(string) => self.write_string(string),
            None => self.out.write_count(ABSENT),
        }
    }

    pub fn write_string(&mut self, string: StrId) {
        let module = self.module;
        let text = &module[string];
        let table_index = self.tables.strings.lookup_index(string.index()).map(|index| COMMON_STRINGS.len() + index);
        if let Some(index) = table_index.or_else(|| COMMON_STRINGS.iter().position(|common| common.as_bytes() == text))
        {
            return self.out.write_count((index + 1) << 1);
        }
        let previous = self.tables.strings.get_last_id().map_or(&[][..], |last| &module[StrId::from_index(last)]);
        let prefix_len =
            previous.iter().zip(text).take(u8::MAX.into()).take_while(|(left, right)| left == right).count();
        if prefix_len > 1 {
            self.out.write_count((text.len() - prefix_len) << 2 | SHARED_PREFIX);
            self.out.push(prefix_len as u8);
            self.out.extend(&text[prefix_len..]);
        } else {
            self.out.write_count(text.len() << 2 | FULL_STRING);
            self.out.extend(text);
        }
        self.tables.strings.define_entry(string.index());
    }
}

impl Reader<'_> {
    pub fn read_string(&mut self) -> Result<StrId, Error> {
        let offset = self.cursor.get_offset();
        self.read_optional_string()?
            .ok_or_else(|| make_corruption_error_at(offset, "expected a string, found the absent code 0"))
    }

    pub fn read_optional_string(&mut self) -> Result<Option<StrId>, Error> {
        let offset = self.cursor.get_offset();
        let code = self.cursor.read_index(usize::MAX, "a string")?;
        let string = match code & 3 {
            _ if code == ABSENT => return Ok(None),
            FULL_STRING => self.module.intern_str(self.cursor.read_bytes(code >> 2, "a string")?),
            SHARED_PREFIX => {
                let prefix_len = usize::from(self.cursor.read_byte("the length of a prefix")?);
                let previous = self.tables.strings.last().map(|&last| &self.module[last]);
                let prefix = previous.and_then(|previous| previous.get(..prefix_len)).ok_or_else(|| {
                    let actual = previous.map_or("the table is empty".into(), |text| format!("it has {}", text.len()));
                    make_corruption_error_at(
                        offset,
                        format!("expected a previous string of at least {prefix_len} bytes, but {actual}"),
                    )
                })?;
                let text = [prefix, self.cursor.read_bytes(code >> 2, "a string")?].concat();
                self.module.intern_str(text)
            }
            _ => {
                let index = (code >> 1) - 1;
                return Ok(Some(match COMMON_STRINGS.get(index) {
                    Some(common) => self.module.intern_str(common),
                    None => super::tables::get_table_entry(
                        &self.tables.strings,
                        index - COMMON_STRINGS.len(),
                        offset,
                        "string",
                    )?,
                }));
            }
        };
        self.tables.strings.push(string);
        Ok(Some(string))
    }
}
