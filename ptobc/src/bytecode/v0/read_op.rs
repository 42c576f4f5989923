//! Reads one record, without its regions. [`DecodedOpCache`] builds the signature of equal records only once.

use pto_schema::v0::{self, Count, Immediates, Record};
use pto_schema::{AttrKind, OpKind, Step, ops};

use super::read::{Reader, format_value_numbers};
use super::tables::{DictionaryText, make_unsupported_feature_error};
use super::{GENERIC_OPCODE, compute_operand_immediates, count_implied_operands};
use crate::bytecode::cursor::make_corruption_error_at;
use crate::interner::ListInterner;
use crate::ir::{Attr, FOREIGN_NAME, Region, SignatureId, TypeId};
use crate::text::operation_state::{OperandUse, find_op_kind};
use crate::text::upgrade::SplitOp;
use crate::{Error, ErrorKind, limits};

/// The signature of each distinct record decoded so far.
#[derive(Default)]
pub struct DecodedOpCache {
    /// See [`RecordFields::key`].
    keys: ListInterner<u32>,
    /// Parallel to `keys`.
    signatures: Vec<SignatureId>,
}

impl DecodedOpCache {
    /// On a miss, reserves an entry for `key`, which the caller must fill with [`Self::fill_reserved`].
    #[inline]
    fn find_or_reserve(&mut self, key: &[u32]) -> Option<SignatureId> {
        self.signatures.get(self.keys.intern_list(key)).copied()
    }

    fn fill_reserved(&mut self, signature: SignatureId) {
        self.signatures.push(signature);
        debug_assert_eq!(self.signatures.len(), self.keys.len());
    }
}

/// The lists of the record that is being read.
#[derive(Default)]
pub struct RecordFields {
    immediates: Vec<usize>,
    /// Value numbers, in stored order.
    operands: Vec<usize>,
    results: Vec<TypeId>,
    /// The cache key: everything that determines the signature.
    key: Vec<u32>,
}

/// The number of fixed fields at the start of every key.
const KEY_PREFIX_LEN: usize = 5;

#[derive(Clone, Copy)]
enum RecordHeader {
    Registered(&'static Record),
    /// The string index of the op's name, and its region count.
    Generic {
        name: usize,
        region_count: usize,
    },
}

/// Files from before May 2026 have the same version number, and different records for some opcodes.
const OPCODE_TABLE_HINT: &str = "the file is damaged, or older than release 0.60";

impl Reader<'_> {
    /// Appends the op's operands to `self.operands`.
    pub fn read_record(&mut self) -> Result<SignatureId, Error> {
        let opcode = self.cursor.read_u16("an opcode")?;
        let attributes = self.tables.read_dictionary(&mut self.cursor)?;
        let first_operand = self.operands.len();
        self.fields.immediates.clear();
        let header =
            if opcode == GENERIC_OPCODE { self.read_generic_record()? } else { self.read_registered_record(opcode)? };
        self.annotate_record(header, attributes);

        let RecordFields { immediates, results, key, .. } = &mut self.fields;
        let (variant, region_count) = match header {
            RecordHeader::Registered(record) => (record.variant.map_or(0, usize::from), 0),
            RecordHeader::Generic { name, region_count } => (name, region_count),
        };
        let dictionary = attributes.0.map_or(0, |text| text + 1);
        key.clear();
        let key_prefix: [_; KEY_PREFIX_LEN] = [opcode.into(), variant, region_count, dictionary, results.len()];
        key.extend(key_prefix.map(|number| number as u32));
        key.extend(immediates.iter().map(|&number| number as u32));
        key.extend(results.iter().map(|ty| ty.0));
        key.extend(self.operands[first_operand..].iter().map(|&value| self.module.type_id(value).0));
        let signature = match self.op_cache.find_or_reserve(key) {
            Some(signature) => signature,
            None => {
                let signature = self.build_signature(header, attributes, first_operand)?;
                self.op_cache.fill_reserved(signature);
                signature
            }
        };
        if let RecordHeader::Registered(Record { order, .. }) = header
            && !order.is_sorted()
        {
            let mut stored: Vec<_> = order.iter().zip(self.operands.drain(first_operand..)).collect();
            stored.sort_unstable();
            self.operands.extend(stored.into_iter().map(|(_, value)| value));
        }
        Ok(signature)
    }

    fn read_generic_record(&mut self) -> Result<RecordHeader, Error> {
        let name = self.tables.read_string(&mut self.cursor)?;
        self.read_result_types(Count::Counted)?;
        self.read_operands(Count::Counted, 0)?;
        Ok(RecordHeader::Generic { name, region_count: self.cursor.read_count("a count of regions")? })
    }

    fn read_registered_record(&mut self, opcode: u16) -> Result<RecordHeader, Error> {
        let record = match v0::with_opcode(opcode) {
            [] => return Err(make_unknown_opcode_error(opcode)),
            [record] if record.variant.is_none() => record,
            variants => {
                let variant = self.cursor.read_byte("a variant")?;
                let make_variant_error = || {
                    make_corruption_error(format!("opcode {opcode:#06x} has no variant {variant}; {OPCODE_TABLE_HINT}"))
                };
                variants.iter().find(|record| record.variant == Some(variant)).ok_or_else(make_variant_error)?
            }
        };
        let cursor = &mut self.cursor;
        let immediates = &mut self.fields.immediates;
        match record.immediates {
            Immediates::Bytes(cases) => {
                immediates.extend(cursor.read_bytes(cases.len(), "a case")?.iter().copied().map(usize::from))
            }
            Immediates::Constant(_) => immediates.push(cursor.read_index(self.constants.len(), "a constant index")?),
            Immediates::Mask(groups) => immediates.push(cursor.read_index(1 << groups.len(), "a mask of operands")?),
            Immediates::Lists(groups) => {
                let mode = cursor.read_byte("a list mode")?;
                if mode != 0 {
                    let feature = format!("a constant index list (list mode {mode} instead of 0)");
                    return Err(make_unsupported_feature_error(cursor.get_offset() - 1, &feature));
                }
                for _ in groups.iter() {
                    immediates.push(cursor.read_count("a list length")?);
                }
            }
        }
        self.read_operands(record.operands, count_implied_operands(record.immediates, &self.fields.immediates))?;
        self.read_result_types(record.results)?;
        Ok(RecordHeader::Registered(record))
    }

    #[inline]
    fn read_count(&mut self, count: Count) -> Result<usize, Error> {
        match count {
            Count::Exactly(count) => Ok(count),
            Count::Counted => self.cursor.read_count("a count"),
        }
    }

    fn read_operands(&mut self, count: Count, implied_count: usize) -> Result<(), Error> {
        self.fields.operands.clear();
        for _ in 0..self.read_count(count)? + implied_count {
            let offset = self.cursor.get_offset();
            let number = self.cursor.read_index(self.values.len(), "a value number")?;
            self.operands.push(self.values[number].ok_or_else(|| {
                make_corruption_error_at(offset, format!("value {number} is used within the op that defines it"))
            })?);
            self.fields.operands.push(number);
        }
        Ok(())
    }

    fn read_result_types(&mut self, count: Count) -> Result<(), Error> {
        self.fields.results.clear();
        for _ in 0..self.read_count(count)? {
            let ty = self.read_type()?;
            self.fields.results.push(ty);
        }
        Ok(())
    }

    #[inline]
    fn annotate_record(&mut self, header: RecordHeader, attributes: DictionaryText) {
        let RecordFields { immediates, operands, results, .. } = &self.fields;
        let first_result = self.values.len();
        self.cursor.annotate_bytes(|| {
            let name = match header {
                RecordHeader::Registered(record) if immediates.is_empty() => record.kind.name().into(),
                RecordHeader::Registered(record) => format!("{} {immediates:?} ", record.kind.name()),
                RecordHeader::Generic { name, .. } => format!("\"{}\"", self.tables.format_excerpt(name)),
            };
            let results = if results.is_empty() {
                String::new()
            } else {
                format_value_numbers(first_result..first_result + results.len()) + " = "
            };
            let attributes = attributes.0.map(|text| format!(" {}", self.tables.format_excerpt(text)));
            format!(
                "{results}{name}({}){}",
                format_value_numbers(operands.iter().copied()),
                attributes.unwrap_or_default()
            )
        });
    }

    #[cold]
    fn build_signature(
        &mut self,
        header: RecordHeader,
        attributes: DictionaryText,
        first_operand: usize,
    ) -> Result<SignatureId, Error> {
        let mut split_op = None;
        let order = match header {
            RecordHeader::Registered(record) => {
                self.start_op_state(record.kind, attributes, record.regions)?;
                self.set_immediates(record)?;
                record.order.as_slice()
            }
            RecordHeader::Generic { name, region_count } => {
                split_op = SplitOp::from_name(self.tables.get_string(name));
                let kind = match split_op {
                    Some(split_op) => split_op.get_provisional_kind(),
                    None => find_op_kind(self.tables.get_string(name), &mut self.inference)?,
                };
                self.start_op_state(kind, attributes, region_count)?;
                if kind == ops::FOREIGN {
                    self.set_string_attr(FOREIGN_NAME, name)?;
                }
                &[]
            }
        };
        let operands = &self.operands[first_operand..];
        let kind = self.state.kind;
        if !order.is_empty() && operands.len() > order.len() {
            return Err(make_corruption_error(format!(
                "expected at most {} operands for `{}`, found {}; {OPCODE_TABLE_HINT}",
                order.len(),
                kind.name(),
                operands.len()
            )));
        }
        let groups = order.iter().map(|&group| group as u8);
        let offset = self.cursor.get_offset() as u32;
        let groups = groups.chain(std::iter::repeat(Step::ALL));
        self.state.uses.extend(operands.iter().zip(groups).map(|(&value, group)| OperandUse { group, value, offset }));
        self.state.result_types.extend(self.fields.results.iter().map(|&ty| (Step::ALL, ty)));
        if let Some(split_op) = split_op {
            self.state.upgrade_split_op(split_op, &mut self.module, &mut self.inference)?;
        }
        let signature = self.finish_op_state()?;
        if let RecordHeader::Registered(&Record {
            immediates: sizes @ (Immediates::Lists(_) | Immediates::Mask(_)),
            ..
        }) = header
        {
            let computed = compute_operand_immediates(sizes, self.module.get_signature(signature));
            if computed != self.fields.immediates {
                return Err(make_corruption_error(format!(
                    "operand group mismatch in `{}`: immediates have {:?}, dictionary implies {computed:?}; \
                     {OPCODE_TABLE_HINT}",
                    kind.name(),
                    self.fields.immediates
                )));
            }
        }
        Ok(signature)
    }

    fn set_immediates(&mut self, record: &Record) -> Result<(), Error> {
        match (record.immediates, &self.fields.immediates[..]) {
            (Immediates::Constant(slot), &[number]) => {
                let constant = self.constants[number];
                let ty = self.tables.resolve_type(constant.ty, &mut self.module, &mut self.inference)?;
                self.state.attrs.push((slot as u8, constant.intern_attr(&mut self.module, ty)?));
            }
            (Immediates::Bytes(cases), bytes) => {
                for (declared, case) in cases.iter().zip(bytes.iter().map(|&byte| byte as u32)) {
                    let value = match declared.kind {
                        AttrKind::Enum(kind) if kind.def().holds(case) => self.module.enum_case(kind, case),
                        _ => return Err(make_corruption_error(format!("`{}` has no case {case}", declared.name))),
                    };
                    self.state.set_attr(&mut self.module, declared.name.as_bytes(), value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts an op as the generic text form would, which also upgrades the syntax of release 0.60.
    pub fn start_op_state(
        &mut self,
        kind: OpKind,
        attributes: DictionaryText,
        region_count: usize,
    ) -> Result<(), Error> {
        self.consume_text_budget(attributes.0.map_or(0, |text| self.tables.get_string(text).len()))?;
        let entries = self.tables.resolve_dictionary(attributes, &mut self.module, &mut self.inference)?;
        self.state.reset_state(kind);
        self.state.is_generic = true;
        self.state.regions.resize(region_count, Region::default());
        for &(name, value) in entries {
            match kind.def().attr_slot(&self.module[name]) {
                Some(slot) => self.state.attrs.push((slot as u8, value)),
                None => self.state.extra_attrs.push((name, value)),
            }
        }
        Ok(())
    }

    /// Sets the attribute `name` of the operation state to the entry `string` of the string table.
    pub fn set_string_attr(&mut self, name: &str, string: usize) -> Result<(), Error> {
        let text = self.tables.get_string(string);
        self.consume_text_budget(text.len())?;
        let text = self.module.intern_str(text);
        let value = self.module.checked_attr(Attr::String(text))?;
        self.state.set_attr(&mut self.module, name, value);
        Ok(())
    }

    pub fn finish_op_state(&mut self) -> Result<SignatureId, Error> {
        self.state.build_signature(&mut self.module, &mut self.inference)
    }

    /// Charges `bytes` to the text budget. Without it, a long dictionary shared by many distinct ops would take
    /// superlinear time.
    fn consume_text_budget(&mut self, bytes: usize) -> Result<(), Error> {
        self.text_budget = self.text_budget.checked_sub(bytes).ok_or_else(|| {
            let message = format!("the ops repeat more than {} bytes of shared attributes", limits::SHARED_TEXT_BYTES);
            Error::new(ErrorKind::Limit, None, message)
                .with_note(format!("this op needs {bytes} bytes, and {} remain", self.text_budget))
        })?;
        Ok(())
    }
}

/// The caller adds the offset of the record.
#[cold]
fn make_corruption_error(message: String) -> Error {
    Error::new(ErrorKind::Damaged, None, message)
}

#[cold]
fn make_unknown_opcode_error(opcode: u16) -> Error {
    match v0::retired(opcode) {
        Some(name) => Error::new(ErrorKind::Unsupported, None, format!("`{name}` is no longer an op of the dialect")),
        None => make_corruption_error(format!("unknown opcode {opcode:#06x}")),
    }
}
