//! The reader's cache of decoded ops, and the fast path that uses it. Most ops repeat a form or a constant, have no
//! regions, and use only values that are already defined.

use foldhash::HashMap;

use super::Reader;
use super::opcodes::OpcodeKind;
use crate::bytecode::cursor::read_short_unsigned;
use crate::ir::{OpId, OpPrototype};

/// Recently decoded constants, keyed by their encoded bytes. Other ops need no entry: the form table has their
/// prototypes.
#[derive(Default)]
pub struct DecodedOpCache(HashMap<u64, OpPrototype>);

const TYPICAL_CONSTANT_COUNT: usize = 28;
const MAX_CACHED_CONSTANTS: usize = 1 << 12;

/// Returns the opcode byte and the LEB128 number at the start of `bytes`, packed into a `u64`, and their length.
#[inline(always)]
fn peek_short_constant(bytes: &[u8]) -> Option<(u64, usize)> {
    let key = u64::from_le_bytes(*bytes.first_chunk()?);
    let last_bit = (!key & 0x8080_8080_8080_8000).trailing_zeros();
    Some((key & u64::MAX >> 63u32.checked_sub(last_bit)?, last_bit as usize / 8 + 1))
}

impl DecodedOpCache {
    /// Caches the constant that is encoded in the first `len` bytes of `remaining`.
    pub fn insert_constant(&mut self, remaining: &[u8], len: usize, prototype: OpPrototype) {
        if self.0.len() == MAX_CACHED_CONSTANTS {
            self.0.clear();
        } else if self.0.is_empty() {
            self.0.reserve(TYPICAL_CONSTANT_COUNT);
        }
        if let Some((key, key_len)) = peek_short_constant(remaining)
            && key_len == len
        {
            self.0.insert(key, prototype);
        }
    }
}

impl Reader<'_> {
    /// Reads up to `max_count` ops on the fast path, and returns their count. Stops before any op that needs the
    /// general path, which also reports all errors.
    #[inline(never)]
    pub fn read_cached_ops(&mut self, max_count: usize) -> usize {
        let Self { cursor, module, tables, op_cache, scope, open_ops, .. } = self;
        let first_op_index = module.get_op_count();
        let mut remaining = cursor.get_fast_path_bytes().iter();
        let end = cursor.get_offset() + remaining.len();
        while module.get_op_count() - first_op_index < max_count {
            let mut lookahead = remaining.clone();
            let prototype = match OpcodeKind::read_form_index(&mut lookahead) {
                Some(index) => tables.forms.get(index),
                None => peek_short_constant(remaining.as_slice()).and_then(|(key, len)| {
                    lookahead = remaining.as_slice()[len..].iter();
                    op_cache.0.get(&key)
                }),
            };
            let Some(prototype) = prototype else { break };
            let stack = &scope.stack[..];
            let read_operand = || stack.get(stack.len().wrapping_sub(read_short_unsigned(&mut lookahead)?)).copied();
            let Some((_, result)) = module.try_add_op(prototype, end - remaining.len(), read_operand) else { break };
            if let Some(result) = result {
                scope.stack.push(result);
            }
            remaining = lookahead;
        }
        let count = module.get_op_count() - first_op_index;
        if count > 0 {
            open_ops.extend((first_op_index..first_op_index + count).map(OpId::from_index));
            cursor.advance_to(remaining.as_slice());
        }
        count
    }
}
