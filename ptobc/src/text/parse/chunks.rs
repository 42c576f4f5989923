//! Parallel parsing of the functions of a large module.
//!
//! Each thread speculates on the start offset of a function, and parses a chunk from there into its own module. The
//! chunk is merged only if the main parser reaches exactly that offset, and the chunk has no error and no top-level
//! value or block name. Otherwise the main parser parses it again, so the result and any error equal those of a single
//! thread.

use std::thread;

use memchr::memmem;

use super::cursor::Expected;
use super::locations::DeferredLocation;
use super::{ParseResult, Parser, estimate_op_count};
use crate::ir::{Module, OpId};
use crate::parallel;
use crate::release::ReleaseInference;

/// Thresholds for splitting the rest of a module body among threads.
#[derive(Clone, Copy)]
pub(crate) struct ParallelConfig {
    /// The number of bytes that are parsed sequentially first. It doubles after each attempt, because an attempt may
    /// search half of the input.
    sample_bytes: usize,
    /// The minimum number of sample bytes per op or new attribute.
    min_entry_bytes: usize,
    min_chunk_bytes: usize,
    max_threads: fn() -> usize,
    /// Whether a small input uses the [cache of its thread](super::thread_cache).
    pub(super) uses_thread_cache: bool,
}

impl ParallelConfig {
    pub const DEFAULT: Self = Self {
        sample_bytes: 1 << 14,
        // A chunk's IR is in memory twice during the merge, which costs too much for denser text.
        min_entry_bytes: 48,
        min_chunk_bytes: 1 << 19,
        // Each thread clones the interned tables, and starts with an empty cache.
        max_threads: || parallel::get_core_count().min(8),
        uses_thread_cache: true,
    };
    pub const DISABLED: Self = Self { sample_bytes: usize::MAX, uses_thread_cache: false, ..Self::DEFAULT };
    /// For tests.
    #[cfg(feature = "fuzzing")]
    pub const EAGER: Self =
        Self { sample_bytes: 0, min_entry_bytes: 0, min_chunk_bytes: 1, max_threads: || 3, uses_thread_cache: false };
}

struct ParsedChunk {
    module: Module,
    ops: Vec<OpId>,
    end: usize,
    inference: ReleaseInference,
    deferred_locations: Vec<DeferredLocation>,
    max_depth_offset: Option<usize>,
    furthest_offset: usize,
    expected: Vec<Expected>,
}

impl<'s> Parser<'s> {
    /// Parses the remaining ops of a module body.
    pub(super) fn parse_module_statements(&mut self) -> ParseResult<()> {
        let count_entries = |module: &Module| module.get_op_count() + module.get_attr_count();
        let start = self.get_offset();
        let initial_entry_count = count_entries(self.module);
        while self.get_offset() - start < self.parallel_config.sample_bytes && self.is_at_statement() {
            self.parse_statement()?;
        }
        let is_sparse = self.get_offset() - start
            >= self.parallel_config.min_entry_bytes * (count_entries(self.module) - initial_entry_count);
        if is_sparse && self.is_at_statement() {
            // Modules nested in these ops are not split again.
            let starts = self.find_chunk_starts();
            let config = std::mem::replace(&mut self.parallel_config, ParallelConfig::DISABLED);
            self.parse_chunks_in_parallel(&starts)?;
            self.parallel_config = ParallelConfig { sample_bytes: config.sample_bytes.saturating_mul(2), ..config };
        }
        self.parse_statements_until(usize::MAX)
    }

    fn is_at_statement(&self) -> bool {
        !matches!(self.peek_byte(), Some(b'}' | b'^' | b'!' | b'#') | None)
    }

    fn parse_statements_until(&mut self, end: usize) -> ParseResult<()> {
        while self.get_offset() < end && self.is_at_statement() {
            self.parse_statement()?;
        }
        Ok(())
    }

    /// The offsets of evenly spaced lines that start with the same indentation and token as the current line.
    fn find_chunk_starts(&self) -> Vec<usize> {
        let thread_count = match self.rest.len() / self.parallel_config.min_chunk_bytes {
            0 | 1 => return Vec::new(),
            chunk_count => chunk_count.min((self.parallel_config.max_threads)()),
        };
        let indentation = self.input[..self.get_offset()].iter().rev().take_while(|byte| b" \t".contains(byte)).count();
        let token_len = self.rest.iter().take_while(|&&byte| byte.is_ascii_graphic() && byte != b'(').count();
        let marker = [b"\n", &self.input[self.get_offset() - indentation..self.get_offset() + token_len]].concat();
        let chunk_bytes = self.rest.len() / thread_count;
        let find_start = |index: usize| {
            let marker_offset = memmem::find(&self.rest[index * chunk_bytes..][..chunk_bytes], &marker)?;
            Some(self.get_offset() + index * chunk_bytes + marker_offset + "\n".len() + indentation)
        };
        (1..thread_count).filter_map(find_start).collect()
    }

    fn parse_chunks_in_parallel(&mut self, starts: &[usize]) -> ParseResult<()> {
        let ends = starts.iter().copied().skip(1).chain([self.input.len()]);
        thread::scope(|scope| {
            let threads = starts
                .iter()
                .zip(ends)
                .map(|(&start, end)| parallel::spawn_thread(scope, self.create_chunk_task(start, end)));
            for (&start, thread) in starts.iter().zip(threads.collect::<Vec<_>>()) {
                self.parse_statements_until(start)?;
                if let Some(chunk) = thread.and_then(parallel::join_thread)
                    && self.get_offset() == start
                {
                    self.merge_chunk(chunk);
                }
            }
            Ok(())
        })
    }

    fn merge_chunk(&mut self, chunk: ParsedChunk) {
        let id_offsets = self.module.append_module(chunk.module);
        self.open_ops.extend(chunk.ops.into_iter().map(|op| id_offsets.map_op(op)));
        self.locations
            .deferred
            .extend(chunk.deferred_locations.into_iter().map(|location| location.remap_ids(id_offsets)));
        self.inference.merge(&chunk.inference);
        self.max_depth_offset = self.max_depth_offset.or(chunk.max_depth_offset);
        self.rest = &self.input[chunk.end..];
        self.furthest_offset = chunk.furthest_offset;
        self.expected = chunk.expected;
    }

    /// Returns a task that parses the ops that start in `start..end`, with a copy of this parser's state.
    fn create_chunk_task(&self, start: usize, end: usize) -> impl FnOnce() -> Option<ParsedChunk> + Send + use<'s> {
        let mut module = self.module.clone_without_ops();
        let mut inference = *self.inference;
        let depth = self.scopes.get_depth();
        let input = self.input;
        let default_source = self.locations.default_source;
        let keep_names = self.keep_names;
        let type_aliases = self.type_aliases.clone();
        let attr_aliases = self.attr_aliases.clone();
        move || {
            module.reserve_for_ops(estimate_op_count(&input[start..end]));
            let mut parser = Parser::new(input, start, &mut module, &mut inference);
            parser.locations.default_source = default_source;
            parser.keep_names = keep_names;
            parser.type_aliases = type_aliases;
            parser.attr_aliases = attr_aliases;
            for _ in 0..depth {
                parser.scopes.open_scope(true);
            }
            parser.parse_statements_until(end).ok()?;
            if !parser.scopes.has_no_names() {
                return None;
            }
            parser.scopes.replace_placeholders(parser.module);
            let end = parser.get_offset();
            let Parser { open_ops: ops, locations, max_depth_offset, furthest_offset, expected, .. } = parser;
            let deferred_locations = locations.deferred;
            Some(ParsedChunk {
                module,
                ops,
                end,
                inference,
                deferred_locations,
                max_depth_offset,
                furthest_offset,
                expected,
            })
        }
    }
}
