//! Compares the locations and value names of two structurally equal modules.

use super::equal::format_mismatch;
use super::translate::Translator;
use super::{Attr, AttrId, Difference, Location, Module, Op, ValueId};
use crate::text::parse::tokens;

/// The debug info that a serialized form preserves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DebugCoverage {
    /// Every location and name.
    V1,
    /// Within functions: names, and the innermost file position of each op.
    V0,
    /// Every location; an absent one becomes `loc(unknown)`. Values are renumbered.
    GenericSyntax,
    /// Op locations, the argument locations that the syntax prints, and names, with a suffix where two collide.
    CustomSyntax,
}

impl Module {
    /// The first location or name within `coverage` that `copy` lacks or changes. The modules must be
    /// [structurally equal](Self::first_difference).
    pub(crate) fn find_debug_difference(&self, copy: &Self, coverage: DebugCoverage) -> Option<Difference> {
        let mut comparator =
            DebugComparator { original: self, copy, translator: Translator::new(self, copy), coverage };
        comparator.compare_ops([self.root(), copy.root()], 0).err()
    }
}

/// The depth of the ops in a function's body, in a module that v0 can store.
const FUNCTION_BODY_DEPTH: usize = 2;

struct DebugComparator<'m> {
    original: &'m Module,
    copy: &'m Module,
    translator: Translator<'m, &'m Module>,
    coverage: DebugCoverage,
}

impl<'m> DebugComparator<'m> {
    fn compare_ops(&mut self, ops: [Op<'m>; 2], depth: usize) -> Result<(), Difference> {
        self.compare_debug_info(ops, depth).map_err(|detail| Difference::new(ops, &detail))?;
        if ops[0].regions().is_empty() {
            return Ok(());
        }
        let mut children = ops[0].children().zip(ops[1].children());
        children.try_for_each(|(original, copy)| self.compare_ops([original, copy], depth + 1))
    }

    /// Compares the op itself, its results and the arguments of its blocks.
    fn compare_debug_info(&mut self, [original, copy]: [Op<'m>; 2], depth: usize) -> Result<(), String> {
        if self.coverage != DebugCoverage::V0 || depth >= FUNCTION_BODY_DEPTH {
            let locations = [original, copy].map(|op| op.module().location(op.id()));
            self.compare_locations("its location", locations)?;
        }
        for (original_result, copy_result) in original.results().zip(copy.results()) {
            self.compare_names("the name of a result", original_result, copy_result)?;
        }
        if original.regions().is_empty() {
            return Ok(());
        }
        let get_arguments = |op: Op<'m>| op.blocks().flat_map(move |block| op.module().arguments(block));
        for (original_argument, copy_argument) in get_arguments(original).zip(get_arguments(copy)) {
            self.compare_names("the name of an argument", original_argument, copy_argument)?;
            let copy_location = self.copy.argument_location(copy_argument);
            let may_be_dropped = matches!(self.coverage, DebugCoverage::V0 | DebugCoverage::CustomSyntax);
            if copy_location.is_some() || !may_be_dropped {
                let locations = [self.original.argument_location(original_argument), copy_location];
                self.compare_locations("the location of an argument", locations)?;
            }
        }
        Ok(())
    }

    fn compare_locations(&mut self, subject: &str, [expected, actual]: [Option<AttrId>; 2]) -> Result<(), String> {
        let get_file_position = |module: &'m Module, location: Option<AttrId>| {
            module.file_position(location?).map(|(path, line, column)| (&module[path], line, column))
        };
        let is_preserved = match (self.coverage, expected) {
            (DebugCoverage::V0, _) => {
                get_file_position(self.original, expected) == get_file_position(self.copy, actual)
            }
            (_, Some(expected)) => actual.is_some() && self.translator.translate_attr(expected) == actual,
            (DebugCoverage::GenericSyntax, None) => {
                actual.is_none_or(|actual| self.copy[actual] == Attr::Location(Location::Unknown))
            }
            (_, None) => actual.is_none(),
        };
        if is_preserved {
            return Ok(());
        }
        let texts = [(self.original, expected), (self.copy, actual)]
            .map(|(module, location)| location.map_or("absent".into(), |location| module.show(location).to_string()));
        Err(format_mismatch(subject, texts))
    }

    fn compare_names(&self, subject: &str, original: ValueId, copy: ValueId) -> Result<(), String> {
        let expected = self.original.value_name(original).map(|name| &self.original[name]);
        let actual = self.copy.value_name(copy).map(|name| &self.copy[name]);
        let is_preserved = match (self.coverage, expected) {
            (DebugCoverage::V1 | DebugCoverage::V0, _) => expected == actual,
            (DebugCoverage::CustomSyntax, Some(expected)) => {
                actual.is_some_and(|actual| self.is_printed_name(expected, actual))
            }
            _ => true,
        };
        if is_preserved {
            return Ok(());
        }
        let format_name = |name| format!("%{}", String::from_utf8_lossy(name));
        Err(format_mismatch(subject, [expected, actual].map(|name| name.map_or("absent".into(), format_name))))
    }

    /// The printer renumbers a name that does not parse. It renames one that another value has: a number is
    /// renumbered, and any other name gets a suffix.
    fn is_printed_name(&self, expected: &[u8], actual: &[u8]) -> bool {
        if expected == actual || !tokens::is_single_token(expected, tokens::lex_suffix_id) {
            return true;
        }
        let has_suffix = actual.strip_prefix(expected).is_some_and(|suffix| suffix.starts_with(b"_"));
        self.copy.tables.strings.find_index(expected).is_some() && (has_suffix || expected[0].is_ascii_digit())
    }
}

#[cfg(test)]
mod tests {
    use super::DebugCoverage::{self, CustomSyntax, GenericSyntax, V0, V1};
    use crate::{Keep, ReadOptions, Source};

    const KERNEL: &str = r#"func.func @f(%x: i32 loc("a.py":1:1)) {
      %sum = arith.addi %x, %x : i32 loc("add"("a.py":2:3))
      return
    } loc("a.py":9:9)"#;

    /// The difference that each coverage reports after `old` is replaced with `new`.
    fn collect_differences(old: &str, new: &str) -> Vec<(DebugCoverage, String)> {
        let options = ReadOptions { keep: Keep::Names, ..ReadOptions::default() };
        let [original, copy] =
            [KERNEL, &KERNEL.replace(old, new)].map(|text| crate::read(&Source::new("k.pto", text), &options).unwrap());
        let compare = |coverage| Some((coverage, original.find_debug_difference(&copy, coverage)?.to_string()));
        [V1, V0, GenericSyntax, CustomSyntax].into_iter().filter_map(compare).collect()
    }

    #[test]
    fn each_form_detects_changes_to_the_debug_info_that_it_stores() {
        let cases: [(&str, &str, &[DebugCoverage]); 8] = [
            ("%sum", "%sum", &[]),
            ("%sum", "%total", &[V1, V0, CustomSyntax]),
            ("%sum", "%sum_1", &[V1, V0, CustomSyntax]),
            ("%x", "%y", &[V1, V0, CustomSyntax]),
            (":2:3", ":2:4", &[V1, V0, GenericSyntax, CustomSyntax]),
            ("\"add\"", "\"sum\"", &[V1, GenericSyntax, CustomSyntax]),
            (" loc(\"a.py\":9:9)", "", &[V1, GenericSyntax, CustomSyntax]),
            (" loc(\"a.py\":1:1)", "", &[V1, GenericSyntax]),
        ];
        for (old, new, expected) in cases {
            let actual: Vec<_> = collect_differences(old, new).into_iter().map(|difference| difference.0).collect();
            assert_eq!(actual, expected, "{old} -> {new}");
        }
    }

    #[test]
    fn a_difference_names_the_op_and_both_values() {
        assert_eq!(
            collect_differences("%sum", "%total")[0].1,
            "`arith.addi` (op 1 of @f): the name of a result is %sum in the first module and %total in the second"
        );
    }
}
