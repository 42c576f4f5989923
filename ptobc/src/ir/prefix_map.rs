//! Rewrites the file paths in locations, for `--debug-prefix-map`.

use std::str::FromStr;

use super::{Attr, AttrId, Location, Module};

/// Replaces the leading path components `old_prefix` by `new_prefix`. It is parsed from `OLD=NEW`, at the last `=`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrefixMapping {
    pub old_prefix: String,
    pub new_prefix: String,
}

impl FromStr for PrefixMapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let prefixes = text.rsplit_once('=').filter(|(old_prefix, _)| !old_prefix.is_empty());
        let (old_prefix, new_prefix) = prefixes.ok_or("expected OLD=NEW, where OLD is not empty")?;
        Ok(Self { old_prefix: old_prefix.into(), new_prefix: new_prefix.into() })
    }
}

/// A path may come from another operating system than this one.
const SEPARATORS: [char; 2] = ['/', '\\'];

impl PrefixMapping {
    /// `None` unless the prefix matches whole components of `path`.
    fn map_path(&self, path: &[u8]) -> Option<Vec<u8>> {
        let suffix = path.strip_prefix(self.old_prefix.trim_end_matches(SEPARATORS).as_bytes())?;
        match suffix.split_first() {
            None => Some(self.new_prefix.clone().into()),
            Some((&separator, _)) if !SEPARATORS.contains(&separator.into()) => None,
            Some((_, relative_path)) if self.new_prefix.is_empty() => Some(relative_path.into()),
            Some(_) => Some([self.new_prefix.trim_end_matches(SEPARATORS).as_bytes(), suffix].concat()),
        }
    }
}

impl Module {
    /// Rewrites each file path in the locations of ops and block arguments with the last of `mappings` that matches it.
    pub fn map_location_paths(&mut self, mappings: &[PrefixMapping]) {
        if mappings.is_empty() {
            return;
        }
        // An attribute is interned after its components, so their replacements are known when it is visited.
        let mut replacements = Vec::with_capacity(self.get_attr_count());
        for id in (0..self.get_attr_count()).map(AttrId::from_index) {
            let replacement = self.map_attr_paths(id, mappings, &replacements);
            replacements.push(replacement.map_or(id, |attr| self.intern_attr(attr)));
        }
        self.replace_locations(&replacements);
    }

    /// `None` if the attribute `id` stays the same. Arrays and dictionaries occur in the metadata of fused locations.
    fn map_attr_paths(&mut self, id: AttrId, mappings: &[PrefixMapping], replacements: &[AttrId]) -> Option<Attr> {
        let replace = |component: AttrId| replacements[component.index()];
        let location = match self[id] {
            Attr::Location(Location::File { path, line, column }) => {
                let path = mappings.iter().rev().find_map(|mapping| mapping.map_path(&self[path]))?;
                Location::File { path: self.intern_str(path), line, column }
            }
            Attr::Location(Location::Name { name, inner }) => Location::Name { name, inner: inner.map(replace) },
            Attr::Location(Location::CallSite { callee, caller }) => {
                Location::CallSite { callee: replace(callee), caller: replace(caller) }
            }
            Attr::Location(Location::Fused(ref fused)) => {
                let parts: Vec<_> = fused.parts.iter().copied().map(replace).collect();
                self.fuse_locations(fused.metadata.map(replace), &parts)
            }
            Attr::Array(ref values) => return Some(Attr::Array(values.iter().copied().map(replace).collect())),
            Attr::Dictionary(ref entries) => {
                return Some(Attr::Dictionary(entries.iter().map(|&(name, value)| (name, replace(value))).collect()));
            }
            _ => return None,
        };
        Some(Attr::Location(location))
    }
}
