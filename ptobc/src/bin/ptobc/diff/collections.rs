//! Compares the kernels of two directories or bundles by name.

use std::collections::{BTreeMap, BTreeSet};

use ptobc::bundle::Metadata;
use ptobc::bytecode::{self, ContentId, Format};
use ptobc::cli::{Batch, BatchKernel, Failure, InputFile, Output};
use ptobc::ir::Module;
use ptobc::{Keep, Source, printable};

use super::format_unified_diff;

pub struct Collection {
    kernels: BTreeMap<String, Kernel>,
    /// `None` for a directory.
    metadata: Option<Metadata>,
}

struct Kernel {
    content_id: ContentId,
    /// The module as v1 with its value names, which takes less memory than a [`Module`].
    source: Source,
}

impl Kernel {
    fn decode_module(&self) -> Result<Module, Failure> {
        bytecode::decode(self.source.bytes(), None).map_err(|error| Failure::from_source_error(&self.source, &error))
    }
}

impl Collection {
    pub fn read_files(batch: &Batch, files: &[InputFile], metadata: Option<Metadata>) -> Result<Self, Failure> {
        let outcomes = batch.map_files(files, Keep::Names, |BatchKernel { module, source, relative_path, .. }| {
            let to_failure = |error| Failure::from_source_error(source, &error);
            let stem = relative_path.with_extension("");
            let components: Vec<_> = stem.iter().map(|component| component.to_string_lossy()).collect();
            let file = bytecode::encode(&module, Format::V1, true).map_err(to_failure)?;
            let content_id = ContentId::of(&module).map_err(to_failure)?;
            Ok((components.join("/"), Kernel { content_id, source: Source::new(source.name(), file) }))
        });
        let mut kernels = BTreeMap::<String, Kernel>::new();
        let mut add_kernel = |(name, kernel): (String, Kernel)| match kernels.get(&name) {
            Some(other) if other.content_id != kernel.content_id => Err(Failure::new(format!(
                "{} and {} are different kernels with the name `{name}`",
                other.source.name(),
                kernel.source.name()
            ))),
            _ => {
                kernels.entry(name).or_insert(kernel);
                Ok(())
            }
        };
        Failure::merge_all(outcomes.into_iter().filter_map(|outcome| outcome.result.and_then(&mut add_kernel).err()))?;
        Ok(Self { kernels, metadata })
    }

    /// Prints a line for each difference from `self` to `new`, and then the unified diffs unless `is_brief`. Returns a
    /// summary, or `None` if there is no difference.
    pub fn print_differences(&self, new: &Self, is_brief: bool) -> Result<Option<String>, Failure> {
        let mut lines = Vec::new();
        let mut unified_diffs = String::new();
        for (name, old_kernel, new_kernel) in join_by_key(&self.kernels, &new.kernels) {
            match (old_kernel, new_kernel) {
                (None, _) => lines.push(("added", name.to_owned())),
                (_, None) => lines.push(("removed", name.to_owned())),
                (Some(old), Some(new)) if old.content_id == new.content_id => {}
                (Some(old), Some(new)) => {
                    lines.push(("changed", name.to_owned()));
                    if !is_brief {
                        let names = [old.source.name(), new.source.name()];
                        unified_diffs += &format_unified_diff(old.decode_module()?, new.decode_module()?, names);
                    }
                }
            }
        }
        if let (Some(old_metadata), Some(new_metadata)) = (&self.metadata, &new.metadata) {
            let format_value = |value: Option<&String>| value.map_or("unset".into(), |value| format!("`{value}`"));
            for (key, old, new) in join_by_key(old_metadata, new_metadata).filter(|(_, old, new)| old != new) {
                lines.push(("metadata", format!("{key}: {} -> {}", format_value(old), format_value(new))));
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let listing: String = lines.iter().map(|(label, text)| format!("{label:9}{}\n", printable(text))).collect();
        Output::default().write_coloured(&(listing + &unified_diffs))?;
        let count_lines = |label| lines.iter().filter(|line| line.0 == label).count();
        let counts = ["added", "removed", "changed"].map(|label| format!("{} {label}", count_lines(label)));
        let metadata_note = if count_lines("metadata") > 0 { "; the metadata differs" } else { "" };
        Ok(Some(format!("the inputs differ: of the kernels, {}{metadata_note}", counts.join(", "))))
    }
}

/// Each key of either map in sorted order, with its value in each.
fn join_by_key<'a, Value>(
    old: &'a BTreeMap<String, Value>,
    new: &'a BTreeMap<String, Value>,
) -> impl Iterator<Item = (&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key.as_str(), old.get(key), new.get(key)))
}
