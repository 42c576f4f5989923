//! The kernel summary that `ptobc inspect` prints.

use std::collections::BTreeMap;
use std::fmt;

use pto_schema::{Target, fields, ops};
use serde::{Deserialize, Serialize};

use crate::bytecode::{self, ContentId, Format};
use crate::ir::{Arch, Module, Op};
use crate::{Error, Source, printable};

/// A kernel's format, requirements, sizes and op counts. `Display` gives the output of `ptobc inspect`, and
/// `Serialize` that of `--json`.
///
/// ```
/// let source = ptobc::Source::new("f.pto", "func.func @f() { return }");
/// let summary = ptobc::summary::Summary::of(&ptobc::read(&source, &Default::default())?, &source)?;
/// assert_eq!((summary.format.as_str(), summary.ops["func.return"]), ("text", 1));
/// # Ok::<(), ptobc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// `text`, `v0` or `v1`.
    pub format: String,
    /// The size of the input.
    pub bytes: usize,
    /// As `pto.target_arch` records it, or `a5` if `pto.device-spec` selects that.
    pub target: Option<String>,
    /// The oldest schema revision that defines everything that the kernel uses.
    pub revision: u32,
    /// The hardware features that the kernel requires.
    pub features: Vec<String>,
    /// Its [`ContentId`], in hexadecimal.
    pub content_id: String,
    /// The sections of a bytecode file, in order.
    pub sections: Vec<Section>,
    /// In the order of the text.
    pub functions: Vec<Function>,
    /// How often each op occurs.
    pub ops: BTreeMap<String, usize>,
}

/// A section of a bytecode file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub name: String,
    pub bytes: usize,
}

/// A function or a declaration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub signature: String,
    /// The number of ops in its body, at any depth; 0 for a declaration.
    pub ops: usize,
}

impl Summary {
    /// Summarizes `module`, which must be the result of [`read`](crate::read()) on `source`.
    pub fn of(module: &Module, source: &Source) -> Result<Self, Error> {
        let file = if source.is_bytecode() { Some(source.bytes()) } else { None };
        let format = file.map(Format::of).transpose()?;
        // Only v1 records a module's requirements. Those in a v1 input may also cover its debug info.
        let canonical = bytecode::encode(module, Format::V1, false)?;
        let requirements = bytecode::needs(if format == Some(Format::V1) { source.bytes() } else { &canonical })?;
        let sections = file.map(bytecode::read_sections).transpose()?.unwrap_or_default();
        let mut functions = Vec::new();
        let mut op_counts = BTreeMap::new();
        module.root().walk(&mut |op| {
            *op_counts.entry(op.name()).or_default() += 1;
            if op.kind() == ops::FUNC_FUNC {
                functions.push(Function::from_op(op));
            }
        });
        let device_arch = (module.target() == Some(Target::A5)).then_some(Arch::A5);
        Ok(Self {
            format: format.map_or("text".into(), |format| format.to_string()),
            bytes: source.bytes().len(),
            target: module.recorded_arch().or(device_arch).map(|arch| arch.name().into()),
            revision: requirements.revision(),
            features: requirements.features.iter().map(|feature| feature.name().into()).collect(),
            content_id: ContentId::from_canonical_bytes(&canonical).to_string(),
            sections: sections.into_iter().map(|(name, bytes)| Section { name: name.into(), bytes }).collect(),
            functions,
            ops: op_counts.into_iter().map(|(name, count)| (name.into_owned(), count)).collect(),
        })
    }
}

impl Function {
    fn from_op(op: Op) -> Self {
        let mut op_count = 0;
        for child in op.children() {
            child.walk(&mut |_| op_count += 1);
        }
        Self {
            name: String::from_utf8_lossy(op.string(fields::SYM_NAME).unwrap_or_default()).into(),
            signature: op.attr_id(fields::FUNCTION_TYPE).map(|ty| op.module().show(ty).to_string()).unwrap_or_default(),
            ops: op_count,
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_requirements(f, &self.format, self.target.as_slice(), self.revision, &self.features)?;
        writeln!(f, "content id  {}", self.content_id)?;
        write_sections(f, self.bytes, &self.sections)?;
        writeln!(f, "\nfunctions, with the ops in each")?;
        for Function { name, signature, ops } in &self.functions {
            writeln!(f, "{ops:>10}  {}", printable(&format!("@{name}{signature}")))?;
        }
        write_op_counts(f, &self.ops)
    }
}

/// The first lines of every output of `ptobc inspect`.
pub(crate) fn write_requirements(
    f: &mut fmt::Formatter<'_>,
    format: &str,
    targets: &[String],
    revision: u32,
    features: &[String],
) -> fmt::Result {
    let format_list = |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
    writeln!(f, "format      {format}")?;
    writeln!(f, "target      {}", format_list(targets))?;
    writeln!(f, "revision    {revision}")?;
    writeln!(f, "features    {}", format_list(features))
}

pub(crate) fn write_sections(f: &mut fmt::Formatter<'_>, total_bytes: usize, sections: &[Section]) -> fmt::Result {
    writeln!(f, "\n{total_bytes} bytes")?;
    sections.iter().try_for_each(|Section { name, bytes }| writeln!(f, "{bytes:>10}  {name}"))
}

pub(crate) fn write_op_counts(f: &mut fmt::Formatter<'_>, op_counts: &BTreeMap<String, usize>) -> fmt::Result {
    writeln!(f, "\n{} ops", op_counts.values().sum::<usize>())?;
    let mut ops: Vec<_> = op_counts.iter().collect();
    ops.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    ops.into_iter().try_for_each(|(name, count)| writeln!(f, "{count:>10}  {}", printable(name)))
}
