//! Which release of PTOAS an input was written for. It decides the defaults that differ between releases.

use pto_schema::{AttrDef, Literal, OpKind, Target, ops};

use crate::ir::Module;
use crate::{Error, ErrorKind, Source};

/// A release of PTOAS, as named by `--input-release`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    V0_60,
    V0_80,
}

crate::option_values!(Release { V0_60 = "0.60", V0_80 = "0.80" });

impl Release {
    pub const ALL: [Self; 2] = [Self::V0_60, Self::V0_80];
}

/// An omitted attribute whose default differs between the releases.
#[derive(Clone, Copy)]
struct OmittedAttribute {
    op_offset: usize,
    op: OpKind,
    attribute: &'static AttrDef,
}

/// The release whose defaults a reader applies, and the evidence that it collects to infer one.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReleaseInference {
    /// `None` until it is inferred; the defaults of 0.80 apply meanwhile.
    release: Option<Release>,
    /// The offset of the op or alias that is being read.
    pub current_offset: usize,
    /// Indexed by [`Release`]: the offset of the first syntax that only that release has.
    syntax_offsets: [Option<usize>; 2],
    first_omitted: Option<OmittedAttribute>,
    /// The offset of the first syntax that was replaced before 0.60.
    early_syntax_offset: Option<usize>,
}

impl ReleaseInference {
    pub fn new(release: Option<Release>) -> Self {
        Self { release, ..Self::default() }
    }

    /// Records that the current op has syntax that only `release` has.
    pub fn record_syntax(&mut self, release: Release) {
        self.syntax_offsets[release as usize].get_or_insert(self.current_offset);
    }

    /// Records that the current op has syntax that was replaced before 0.60. The defaults were those of 0.60 then.
    pub fn record_early_syntax(&mut self) {
        self.record_syntax(Release::V0_60);
        self.early_syntax_offset.get_or_insert(self.current_offset);
    }

    /// The value of an omitted `attribute` of the current op, if it is not the schema's current default.
    pub fn resolve_omitted(&mut self, op: OpKind, attribute: &'static AttrDef) -> Option<Literal> {
        let old_default = attribute.old_default?;
        self.first_omitted.get_or_insert(OmittedAttribute { op_offset: self.current_offset, op, attribute });
        if self.release == Some(Release::V0_60) { Some(old_default) } else { None }
    }

    /// The same state without any evidence.
    pub fn without_evidence(&self) -> Self {
        Self { release: self.release, current_offset: self.current_offset, ..Self::default() }
    }

    pub fn has_evidence(&self) -> bool {
        self.syntax_offsets != [None; 2] || self.first_omitted.is_some()
    }

    /// Whether the input is specified to be of release 0.60, or has its syntax.
    pub fn involves_old_release(&self) -> bool {
        self.release == Some(Release::V0_60) || self.syntax_offsets[Release::V0_60 as usize].is_some()
    }

    /// Adds the evidence of one op, which was collected elsewhere, for an equal op at `offset`.
    pub fn merge_at(&mut self, evidence: &Self, offset: usize) {
        self.merge(&Self {
            syntax_offsets: evidence.syntax_offsets.map(|found| found.and(Some(offset))),
            first_omitted: evidence.first_omitted.map(|omitted| OmittedAttribute { op_offset: offset, ..omitted }),
            early_syntax_offset: evidence.early_syntax_offset.and(Some(offset)),
            ..*evidence
        });
    }

    /// Adds the evidence from a later chunk of the same input.
    pub fn merge(&mut self, later: &Self) {
        for (offset, later_offset) in self.syntax_offsets.iter_mut().zip(later.syntax_offsets) {
            *offset = offset.or(later_offset);
        }
        self.first_omitted = self.first_omitted.or(later.first_omitted);
        self.early_syntax_offset = self.early_syntax_offset.or(later.early_syntax_offset);
    }

    /// Call after the pass over the input that built `module`; `source` is `None` for bytecode. If 0.60 is inferred and
    /// that changes a default, returns the warning for it, and the input must be read again with `self`.
    pub fn infer_release(&mut self, module: &mut Module, source: Option<&Source>) -> Result<Option<Error>, Error> {
        if self.release.is_some() {
            return Ok(None);
        }
        let format_position = |offset| match source.and_then(|source| source.get_position(offset)) {
            Some(position) => format!("line {}", position.line),
            None => format!("byte {offset}"),
        };
        if let Some(offset) = self.early_syntax_offset {
            reject_early_core_signals(module, &format_position(offset))?;
        }
        let [Some(old_offset), new_offset] = self.syntax_offsets else { return Ok(None) };
        let Some(omitted) = self.first_omitted else { return Ok(None) };
        let OmittedAttribute { op_offset, op, attribute } = omitted;
        let mut format_default = |default: Option<Literal>| {
            let value = default.map(|default| module.intern_literal(attribute, default));
            value.map_or("none".into(), |value| module.show(value).to_string())
        };
        let old_default = format_default(attribute.old_default);
        let new_default = format_default(attribute.default);
        let make_diagnostic = |description: String| {
            let message = format!("`{}`: `{}` is omitted, and {description}", op.name(), attribute.name);
            Error::new(ErrorKind::Ambiguous, op_offset, message)
                .with_note(format!("its default is {old_default} in 0.60, and {new_default} in 0.80"))
                .with_note("write the attribute, or pass `--input-release 0.60` or `--input-release 0.80`".to_owned())
        };
        let old_position = format_position(old_offset);
        if let Some(new_position) = new_offset.map(format_position) {
            return Err(make_diagnostic(format!(
                "the file has syntax of both release 0.60 ({old_position}) and release 0.80 ({new_position})"
            )));
        }
        self.release = Some(Release::V0_60);
        Ok(Some(make_diagnostic(format!(
            "every such op takes the default of release 0.60, inferred from the syntax at {old_position}"
        ))))
    }
}

/// Before 0.60, `pto.sync.set` and `pto.sync.wait` were the intra-block signals on A5, with the syntax that they have now.
fn reject_early_core_signals(module: &Module, early_position: &str) -> Result<(), Error> {
    if module.target().or_else(|| module.declared_target()) != Some(Target::A5) {
        return Ok(());
    }
    let signal = module.root().find(&mut |op| matches!(op.kind(), ops::PTO_SYNC_SET | ops::PTO_SYNC_WAIT));
    let Some(signal) = signal else { return Ok(()) };
    let message =
        format!("it had another meaning on A5 before release 0.60, and the syntax at {early_position} is that old");
    let note = "replace `pto.sync.set` by `pto.set_intra_block` and `pto.sync.wait` by `pto.wait_intra_block`, or pass \
        `--input-release 0.60` for the current meaning";
    Err(signal.error(ErrorKind::Ambiguous, message).with_note(note.to_owned()))
}
