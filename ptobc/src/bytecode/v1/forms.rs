//! Forms: a pattern with the types of its operands and results, which is an op's whole signature.
//!
//! Most ops repeat a form, and are encoded as its index and their operands. The reader then interns nothing.

use pto_schema::ops;

use super::numbers::ScalarEncoding;
use super::opcodes::OpcodeKind;
use super::patterns::FieldCounts;
use super::{Reader, Writer, tables, types};
use crate::Error;
use crate::bytecode::cursor::make_corruption_error_at;
use crate::interner::HashIndex;
use crate::ir::{Attr, AttrId, Module, OpPrototype, Signature, SignatureBuf, SignatureId, Types, ValueId};

/// Assigns an id to each distinct pattern.
#[derive(Default)]
pub struct PatternIds {
    /// The first signature with each pattern.
    representatives: Vec<SignatureId>,
    index: HashIndex,
}

#[derive(PartialEq, Eq, Hash)]
struct Pattern<'m>(Signature<'m>, FieldCounts);

impl PatternIds {
    fn intern_pattern(&mut self, module: &Module, id: SignatureId) -> usize {
        let get_pattern = |id| {
            let signature = module.get_signature(id);
            Pattern(Signature { operand_types: &[], result_types: &[], ..signature }, signature.get_counts())
        };
        self.index.find_or_add(get_pattern(id), |index| get_pattern(self.representatives[index])).unwrap_or_else(|| {
            self.representatives.push(id);
            self.representatives.len() - 1
        })
    }
}

/// The maximum result count of a form in the table. One byte can repeat a form, so this bounds the module's size
/// relative to the file's.
const MAX_FORM_RESULTS: usize = 8;

/// Functions differ by name, so their patterns and forms would never be reused.
fn is_pattern_table_candidate(signature: Signature) -> bool {
    signature.kind != ops::FUNC_FUNC
}

fn is_form_table_candidate(signature: Signature) -> bool {
    is_pattern_table_candidate(signature) && signature.result_types.len() <= MAX_FORM_RESULTS
}

impl<'m> Writer<'m> {
    /// Writes an op, without its successors and regions.
    #[inline(always)]
    pub fn write_form(&mut self, id: SignatureId, operands: &[ValueId]) -> Result<(), Error> {
        if let Some(index) = self.tables.forms.lookup_index(id.index()) {
            OpcodeKind::Form.write_opcode(&mut self.out, index);
            self.write_operands(operands);
            return Ok(());
        }
        self.write_uncached_form(id, operands)
    }

    #[inline(never)]
    fn write_uncached_form(&mut self, id: SignatureId, operands: &[ValueId]) -> Result<(), Error> {
        if let Some((common_type, value)) = self.match_short_constant(self.module.get_signature(id)) {
            OpcodeKind::Constant.write_opcode(&mut self.out, common_type);
            self.write_typed_value(value);
        } else {
            self.write_new_form(id, |writer| writer.write_operands(operands))?;
        }
        Ok(())
    }

    /// Writes a form in the prelude, with operand types instead of operands.
    pub fn write_shared_form(&mut self, id: SignatureId) -> Result<(), Error> {
        self.write_new_form(id, |writer| {
            for &ty in writer.module.get_signature(id).operand_types {
                writer.write_type(ty);
            }
        })
    }

    /// The common type index and the value, if `signature` has the short encoding of a constant.
    fn match_short_constant(&self, signature: Signature) -> Option<(usize, AttrId)> {
        if signature.kind != ops::ARITH_CONSTANT || signature.extra.is_some() || signature.get_counts() != [0, 1, 0, 0]
        {
            return None;
        }
        let [Some(value), ref other_attrs @ ..] = signature.attrs[..] else { return None };
        let (Attr::Int { ty, .. } | Attr::Float { ty, .. }) = self.module[value] else { return None };
        let common_type = types::COMMON_TYPES.iter().position(|common| *common == self.module[ty])?;
        (signature.result_types[..] == [ty] && other_attrs.iter().all(Option::is_none)).then_some((common_type, value))
    }

    fn write_new_form(&mut self, id: SignatureId, write_operands: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let signature: Signature<'m> = self.module.get_signature(id);
        if is_pattern_table_candidate(signature) {
            let pattern = self.pattern_ids.intern_pattern(self.module, id);
            match self.tables.patterns.get_live_index(pattern) {
                Some(index) => OpcodeKind::Pattern.write_opcode(&mut self.out, index),
                None => {
                    self.write_pattern(signature)?;
                    self.tables.patterns.define_entry(pattern);
                }
            }
        } else {
            self.write_pattern(signature)?;
        }
        write_operands(self);
        for &ty in signature.result_types {
            self.write_type(ty);
        }
        if is_form_table_candidate(signature) {
            self.tables.forms.define_entry(id.index());
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// Reads an op, without its successors and regions. Appends its operands to `scope.operands`.
    pub fn read_form(&mut self) -> Result<SignatureId, Error> {
        let offset = self.cursor.get_offset();
        match OpcodeKind::read_opcode(&mut self.cursor)? {
            (OpcodeKind::Form, index) => {
                let id = tables::get_table_entry(&self.tables.forms, index, offset, "form")?.signature;
                self.cursor.annotate_bytes(|| format!("{}: form {index}", self.module.get_signature(id).kind.name()));
                self.read_typed_operands(id)?;
                Ok(id)
            }
            (OpcodeKind::Constant, common_type) => self.read_constant(common_type, offset),
            (opcode_kind, number) => self.read_new_form(opcode_kind, number, offset, Self::read_untyped_operands),
        }
    }

    pub fn read_shared_form(&mut self) -> Result<(), Error> {
        let offset = self.cursor.get_offset();
        let read_operand_types =
            |reader: &mut Self, count, types: &mut Types| reader.read_types_into(count, types, "takes");
        match OpcodeKind::read_opcode(&mut self.cursor)? {
            (OpcodeKind::Form | OpcodeKind::Constant, _) => Err(make_corruption_error_at(
                offset,
                format!("expected the opcode byte of a new form, found {:#04x}", self.file[offset]),
            )),
            (opcode_kind, number) => self.read_new_form(opcode_kind, number, offset, read_operand_types).map(drop),
        }
    }

    #[inline]
    fn read_constant(&mut self, common_type: usize, offset: usize) -> Result<SignatureId, Error> {
        let ty = tables::get_table_entry(
            &self.tables.types[..types::COMMON_TYPES.len()],
            common_type,
            offset,
            "common type",
        )?;
        let value = self.read_scalar(ty, ScalarEncoding::from_type(&self.module[ty]).unwrap_or(ScalarEncoding::Int))?;
        let value = self.module.checked_attr(value).map_err(|error| error.or_at(offset))?;
        let mut signature = self.take_scratch_signature();
        signature.reset(ops::ARITH_CONSTANT);
        signature.attrs[0] = Some(value);
        signature.result_types.push(ty);
        let id = self.module.intern_signature(&mut signature);
        self.scratch_signature = Some(signature);
        self.op_cache.insert_constant(
            &self.file[offset..],
            self.cursor.get_offset() - offset,
            OpPrototype::from_signature(&self.module, id),
        );
        let format_value =
            |id: SignatureId| self.module.get_signature(id).attrs[0].map(|value| self.module.show(value).to_string());
        self.cursor.annotate_bytes(|| format!("arith.constant {}", format_value(id).unwrap_or_default()));
        Ok(id)
    }

    fn read_new_form(
        &mut self,
        opcode_kind: OpcodeKind,
        number: usize,
        offset: usize,
        read_operand_types: impl FnOnce(&mut Self, usize, &mut Types) -> Result<(), Error>,
    ) -> Result<SignatureId, Error> {
        let mut signature = self.take_scratch_signature();
        let [operand_count, result_count, ..] = if opcode_kind == OpcodeKind::Pattern {
            let representative =
                self.module.get_signature(tables::get_table_entry(&self.tables.patterns, number, offset, "pattern")?);
            self.cursor.annotate_bytes(|| format!("{}: pattern {number}", representative.kind.name()));
            signature.reset(representative.kind);
            signature.attrs.copy_from_slice(representative.attrs);
            for &segment in representative.segments {
                signature.segments.push(segment);
            }
            signature.extra = representative.extra;
            signature.region_count = representative.region_count;
            signature.successor_count = representative.successor_count;
            representative.get_counts()
        } else {
            self.read_pattern(&mut signature, number, opcode_kind == OpcodeKind::Masked, offset)?
        };
        read_operand_types(self, operand_count, &mut signature.operand_types)?;
        self.read_types_into(result_count, &mut signature.result_types, "returns")?;
        let id = self.module.intern_signature(&mut signature);
        if opcode_kind != OpcodeKind::Pattern && is_pattern_table_candidate(signature.view()) {
            self.tables.patterns.push(id);
        }
        if is_form_table_candidate(signature.view()) {
            self.tables.forms.push(OpPrototype::from_signature(&self.module, id));
        }
        self.scratch_signature = Some(signature);
        Ok(id)
    }

    fn take_scratch_signature(&mut self) -> Box<SignatureBuf> {
        self.scratch_signature.take().unwrap_or_else(|| Box::new(SignatureBuf::new(ops::FOREIGN)))
    }

    /// Appends `count` types to `types`. `verb` starts the annotation of each.
    pub fn read_types_into(&mut self, count: usize, types: &mut Types, verb: &str) -> Result<(), Error> {
        for _ in 0..count {
            let ty = self.read_type()?;
            self.cursor.annotate_bytes(|| format!("  {verb} {}", self.module.show(ty)));
            types.push(ty);
        }
        Ok(())
    }
}
