//! The text parser: recursive descent with backtracking, over the nom lexers in `tokens`.

mod attrs;
mod cache;
mod chunks;
mod cursor;
mod dense;
mod dialect_attrs;
mod locations;
mod names;
mod numbers;
mod older_ops;
mod op;
mod pto_types;
mod regions;
mod scopes;
mod syntax;
mod thread_cache;
pub(crate) mod tokens;
mod types;

use foldhash::HashMap;
use pto_schema::{Target, ops};

#[cfg(feature = "fuzzing")]
pub(crate) use self::cache::MIN_LINE_CACHE_INPUT_BYTES;
use self::cache::ParseCache;
pub(crate) use self::chunks::ParallelConfig;
use self::cursor::Expected;
pub(super) use self::cursor::attach_offset;
use self::locations::LocationState;
pub(super) use self::regions::{Argument, RegionSyntax};
use self::scopes::Scopes;
use super::operation_state::OperationState;
use crate::ir::{Arch, AttrId, Entry, Module, OpId, TARGET_ATTR, TypeId};
use crate::release::ReleaseInference;
use crate::verify::UnverifiedModule;
use crate::{Error, ErrorKind, Keep, ReadOptions, Source, limits};

const TYPICAL_BLOCK_OPS: usize = 128;

/// Why a parser did not match.
pub(super) enum ParseFailure {
    /// The caller may backtrack and try another alternative. `Parser::expected` lists the expected tokens.
    Mismatch,
    Error(Error),
}

pub(super) type ParseResult<T> = Result<T, ParseFailure>;

pub(crate) struct Parser<'s> {
    input: &'s [u8],
    /// The unparsed input. It starts at a token, because whitespace and comments are skipped after each one.
    rest: &'s [u8],
    /// The largest offset of any mismatch. `expected` lists the alternatives at that offset.
    furthest_offset: usize,
    expected: Vec<Expected>,
    pub(super) module: &'s mut Module,
    inference: &'s mut ReleaseInference,
    scopes: Scopes<'s>,
    locations: LocationState<'s>,
    keep_names: bool,
    value_depth: u32,
    /// The offset of the first region at the maximum depth, which rules out an implicit top-level module.
    max_depth_offset: Option<usize>,
    type_aliases: HashMap<&'s [u8], TypeId>,
    attr_aliases: HashMap<&'s [u8], AttrId>,
    cache: ParseCache,
    /// Reused to avoid allocations.
    #[expect(clippy::vec_box, reason = "a state is large, and is moved out of the pool and back for each op")]
    state_pool: Vec<Box<OperationState>>,
    /// A stack of the ops of all blocks being parsed, with the innermost block last.
    open_ops: Vec<OpId>,
    parallel_config: ParallelConfig,
}

/// Parses a module without verifying it.
pub(crate) fn parse_module(
    source: &Source,
    options: &ReadOptions,
    parallel_config: ParallelConfig,
) -> Result<UnverifiedModule, Error> {
    if source.bytes().starts_with(b"\xFF\xFE") || source.bytes().starts_with(b"\xFE\xFF") {
        return Err(Error::new(ErrorKind::Syntax, None, "the file is UTF-16; save it as UTF-8"));
    }
    // The target and the release affect how text is parsed, but may be evident only later in the input. Parse
    // speculatively, and parse again if either assumption was wrong.
    let guessed_target = options.arch.or_else(|| detect_arch(source.bytes())).map(Arch::family);
    let mut inference = ReleaseInference::new(options.release);
    let mut parsed = parse_with_inference(source, options, parallel_config, guessed_target, &mut inference)?;
    let target = options.arch.map(Arch::family).or_else(|| parsed.module.declared_target());
    let warning = inference.infer_release(&mut parsed.module, Some(source))?;
    if target == guessed_target && warning.is_none() {
        return Ok(parsed);
    }
    drop(parsed);
    let mut parsed = parse_with_inference(source, options, parallel_config, target, &mut inference)?;
    if let Some(warning) = warning {
        parsed.module.add_warning(warning);
    }
    Ok(parsed)
}

/// Like [`parse_module`], but left tiles have the layout of `target`, regardless of the declared target.
pub(crate) fn parse_for_target(source: &Source, keep: Keep, target: Option<Target>) -> Result<UnverifiedModule, Error> {
    parse_with_inference(
        source,
        &ReadOptions { keep, ..ReadOptions::default() },
        ParallelConfig::DEFAULT,
        target,
        &mut ReleaseInference::default(),
    )
}

/// Estimates 1.25 ops per line, from the line count of evenly spaced samples.
fn estimate_op_count(text: &[u8]) -> usize {
    const SAMPLE_BYTES: usize = 1 << 10;
    let samples = text.chunks(SAMPLE_BYTES);
    let step = (text.len() / SAMPLE_BYTES / 64).max(if text.len() > 8 * SAMPLE_BYTES { 4 } else { 1 });
    let line_count: usize = samples.step_by(step).map(|sample| memchr::memchr_iter(b'\n', sample).count()).sum();
    line_count * step * 5 / 4
}

fn detect_arch(text: &[u8]) -> Option<Arch> {
    memchr::memmem::find_iter(text, TARGET_ATTR)
        .find_map(|offset| Arch::from_name(tokens::lex_assigned_string(&text[offset + TARGET_ATTR.len()..])?))
}

fn parse_with_inference(
    source: &Source,
    options: &ReadOptions,
    parallel_config: ParallelConfig,
    target: Option<Target>,
    inference: &mut ReleaseInference,
) -> Result<UnverifiedModule, Error> {
    let parse_with_cache = |cache, inference: &mut ReleaseInference| {
        let mut module = Module::new(target);
        module.reserve_for_ops(estimate_op_count(source.bytes()));
        let mut parser = Parser::new(source.bytes(), source.get_text_start(), &mut module, inference);
        parser.keep_names = options.keep >= Keep::Names;
        parser.parallel_config = parallel_config;
        if let Some(cache) = cache {
            parser.cache = cache;
        }
        if options.keep == Keep::DebugInfo {
            parser.locations.default_source = Some(source);
        }
        let result = parser.parse_to_end(Parser::parse_file);
        thread_cache::store_cache(parser.into_cache());
        result.map(|()| UnverifiedModule::new(module))
    };
    if parallel_config.uses_thread_cache
        && !inference.involves_old_release()
        && let Some(cache) = thread_cache::take_cache(source.bytes().len())
    {
        // The tokens that an error lists as expected depend on which lines were cached, so it is found again below.
        let mut new_inference = *inference;
        if let Ok(parsed) = parse_with_cache(Some(cache), &mut new_inference) {
            *inference = new_inference;
            return Ok(parsed);
        }
    }
    parse_with_cache(None, inference)
}

/// Parses `text` as one type. Error positions are offsets into `text`.
pub(crate) fn parse_type(module: &mut Module, text: &[u8], inference: &mut ReleaseInference) -> Result<TypeId, Error> {
    Parser::new(text, 0, module, inference).parse_to_end(Parser::parse_type)
}

/// Like [`parse_type`], for one attribute.
pub(crate) fn parse_attr(module: &mut Module, text: &[u8], inference: &mut ReleaseInference) -> Result<AttrId, Error> {
    Parser::new(text, 0, module, inference).parse_to_end(Parser::parse_attr)
}

/// Like [`parse_type`], for an op's attribute dictionary.
pub(crate) fn parse_entries(
    module: &mut Module,
    text: &[u8],
    inference: &mut ReleaseInference,
) -> Result<Vec<Entry>, Error> {
    let make_entry = |parser: &mut Parser, name: &[u8], value| (parser.module.intern_str(name), value);
    Parser::new(text, 0, module, inference).parse_to_end(|parser| parser.parse_entries(make_entry))
}

impl<'s> Parser<'s> {
    fn new(input: &'s [u8], start: usize, module: &'s mut Module, inference: &'s mut ReleaseInference) -> Self {
        Self {
            input,
            rest: tokens::skip_trivia(&input[start..]),
            furthest_offset: 0,
            expected: Vec::new(),
            module,
            inference,
            scopes: Scopes::new(input),
            locations: LocationState::default(),
            keep_names: false,
            value_depth: 0,
            max_depth_offset: None,
            type_aliases: HashMap::default(),
            attr_aliases: HashMap::default(),
            cache: ParseCache::new(input.len()),
            state_pool: Vec::new(),
            open_ops: Vec::new(),
            parallel_config: ParallelConfig::DISABLED,
        }
    }

    fn into_cache(self) -> ParseCache {
        self.cache
    }

    fn parse_to_end<T>(&mut self, parse: impl FnOnce(&mut Self) -> ParseResult<T>) -> Result<T, Error> {
        let parsed = parse(self)
            .and_then(|parsed| if self.rest.is_empty() { Ok(parsed) } else { self.fail_expected("the end") });
        parsed.map_err(|failure| self.convert_failure(failure))
    }

    /// Parses top-level aliases and ops. Unless there is a single module op, the ops are wrapped in an implicit module.
    fn parse_file(&mut self) -> ParseResult<()> {
        let start = self.get_offset();
        self.open_ops.reserve(TYPICAL_BLOCK_OPS);
        self.scopes.open_scope(true);
        while let Some(next) = self.peek_byte() {
            match next {
                b'!' | b'#' => self.parse_alias_definition()?,
                _ => {
                    self.parse_statement()?;
                    self.parse_module_statements()?;
                }
            }
        }
        self.close_scope()?;
        let root = match self.open_ops[..] {
            // As in MLIR, a file of only comments is an empty module. A blank file is more likely a failed write.
            [] if self.input.trim_ascii().is_empty() => {
                return self.fail_at(ErrorKind::Syntax, start, "the input is empty");
            }
            [op] if self.module.op(op).kind() == ops::BUILTIN_MODULE => op,
            _ => {
                if let Some(offset) = self.max_depth_offset {
                    attach_offset(offset, limits::check_region_depth(limits::REGION_DEPTH + 1))?;
                }
                let body = self.module.add_block(&[]);
                self.module.set_ops(body, &self.open_ops);
                let root = self.module.build(ops::BUILTIN_MODULE).region(&[body]).finish();
                self.set_op_position(root, start, None);
                root
            }
        };
        self.module.set_root(root);
        self.scopes.replace_placeholders(self.module);
        self.resolve_location_aliases()
    }

    fn parse_alias_definition(&mut self) -> ParseResult<()> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_sigil_name, "the name of an alias")?;
        if name.contains(&b'.') {
            return self.fail_at(ErrorKind::Syntax, offset, "expected an op, or an alias without a `.` in its name");
        }
        self.expect_token("=")?;
        self.cache.stop_exporting();
        self.inference.current_offset = offset;
        let is_new = if name[0] == b'!' {
            let ty = self.parse_type()?;
            self.type_aliases.insert(name, ty).is_none()
        } else {
            let attr = self.parse_attr()?;
            self.attr_aliases.insert(name, attr).is_none()
        };
        if is_new {
            Ok(())
        } else {
            self.fail_at(ErrorKind::Invalid, offset, format!("`{}` is defined twice", format_excerpt(name)))
        }
    }
}

/// Truncates `text` for use in a diagnostic.
fn format_excerpt(text: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(&text[..text.len().min(80)])
}
