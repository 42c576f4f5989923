//! Keeps the parser's cache from one input to the next on the same thread.
//!
//! The kernels of a model repeat each other's lines far more than their own. An id is valid only in its module, so an
//! entry also has an exported id, in a module that the cache owns. A later input imports it instead of parsing the text.

use std::cell::Cell;

use pto_schema::Target;

use super::cache::{CacheEntry, ParseCache};
use crate::ir::{AttrId, Module, OpPrototype, SignatureId, TranslationMemo, TypeId};

/// A longer input repeats enough of its own lines.
const MAX_INPUT_BYTES: usize = 1 << 19;
/// After an input that takes it over either limit, the cache is dropped.
const MAX_KEY_BYTES: usize = 1 << 21;
const MAX_EXPORTED_ITEMS: usize = 1 << 15;

thread_local! {
    /// A thread's first input exports nothing, since most processes have only one.
    static HAS_PARSED_INPUT: Cell<bool> = const { Cell::new(false) };
    static CACHE: Cell<Option<ParseCache>> = const { Cell::new(None) };
}

/// The types, attributes and signatures that outlive the input that they were parsed from.
pub struct Exports {
    module: Module,
    import_memo: TranslationMemo,
    export_memo: TranslationMemo,
    /// False once the text of the current input may have a meaning that it lacks in other inputs.
    pub is_exporting: bool,
}

#[derive(Clone, Copy)]
pub struct ExportedEntry {
    id: ExportedId,
    /// The target determines the layout of a left tile.
    target: Option<Target>,
}

#[derive(Clone, Copy)]
enum ExportedId {
    Type(TypeId),
    Attr(AttrId),
    Signature(SignatureId),
}

/// The thread's cache, if an input of `input_len` bytes should use it.
pub fn take_cache(input_len: usize) -> Option<ParseCache> {
    if input_len > MAX_INPUT_BYTES || !HAS_PARSED_INPUT.replace(true) {
        return None;
    }
    let mut cache = CACHE.try_with(Cell::take).ok()?.unwrap_or_default();
    cache.start_input();
    Some(cache)
}

/// Keeps `cache` for the thread's next input, unless it is too large.
pub fn store_cache(cache: ParseCache) {
    let Some(Exports { module, .. }) = cache.exports.as_deref() else { return };
    let item_count = module.get_type_count() + module.get_attr_count() + module.get_signature_count();
    if cache.get_key_bytes() <= MAX_KEY_BYTES && item_count <= MAX_EXPORTED_ITEMS {
        CACHE.set(Some(cache));
    }
}

impl Default for Exports {
    fn default() -> Self {
        Self {
            module: Module::new(None),
            import_memo: TranslationMemo::default(),
            export_memo: TranslationMemo::default(),
            is_exporting: true,
        }
    }
}

impl Exports {
    pub fn start_input(&mut self) {
        self.import_memo.clear();
        self.export_memo.clear();
        self.is_exporting = true;
    }

    /// Copies the value of `entry` out of `module`.
    pub fn export_entry(&mut self, entry: &CacheEntry, module: &Module) -> Option<ExportedEntry> {
        if !self.is_exporting {
            return None;
        }
        let id = self.export_memo.with_translator(module, &mut self.module, |translator| match entry {
            CacheEntry::Type(ty) => translator.translate_type(*ty).map(ExportedId::Type),
            CacheEntry::Attr(attr) => translator.translate_attr(*attr).map(ExportedId::Attr),
            CacheEntry::Line(line) => translator.copy_signature(line.prototype.signature).map(ExportedId::Signature),
            CacheEntry::OpName(_) => None,
        })?;
        Some(ExportedEntry { id, target: module.target() })
    }

    /// Copies `exported` into `module`, and gives `entry` the resulting id.
    pub fn import_entry(&mut self, exported: ExportedEntry, entry: &mut CacheEntry, module: &mut Module) -> Option<()> {
        if exported.target != module.target() {
            return None;
        }
        let id = self.import_memo.with_translator(&self.module, module, |translator| match exported.id {
            ExportedId::Type(ty) => translator.translate_type(ty).map(ExportedId::Type),
            ExportedId::Attr(attr) => translator.translate_attr(attr).map(ExportedId::Attr),
            ExportedId::Signature(signature) => translator.copy_signature(signature).map(ExportedId::Signature),
        })?;
        match (entry, id) {
            (CacheEntry::Type(ty), ExportedId::Type(id)) => *ty = id,
            (CacheEntry::Attr(attr), ExportedId::Attr(id)) => *attr = id,
            (CacheEntry::Line(line), ExportedId::Signature(id)) => {
                line.prototype = OpPrototype::from_signature(module, id)
            }
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{PrintOptions, print};
    use crate::{Fault, Keep, ReadOptions, Release, Source};

    fn read_constants(values: std::ops::Range<usize>) {
        let lines = String::from_iter(values.map(|value| format!("%c{value} = arith.constant {value} : i32\n")));
        let source =
            Source::new("k.pto", format!("func.func @f() {{\n{lines}func.return\n}} // The end of the input."));
        crate::read(&source, &ReadOptions::default()).unwrap();
    }

    fn count_exported_signatures() -> usize {
        let cache = CACHE.take();
        let exports = cache.as_ref().and_then(|cache| cache.exports.as_ref());
        let count = exports.map_or(0, |exports| exports.module.get_signature_count());
        CACHE.set(cache);
        count
    }

    /// The printed module and its warnings, or the errors.
    fn read_and_print(text: &str, options: &ReadOptions) -> Result<(String, Vec<String>), String> {
        let source = Source::new("k.pto", text);
        let module = crate::read(&source, options).map_err(|error| error.render(&source))?;
        Ok((print(&module, PrintOptions::default()), module.warnings(&source).iter().map(Fault::to_string).collect()))
    }

    #[test]
    fn no_result_depends_on_an_earlier_input() {
        let conversion = "pto.tcvt ins(%x : !pto.tile_buf<vec, 8x64xf32>) outs(%y : !pto.tile_buf<vec, 8x64xf16>)";
        let explicit_default = conversion.replace("%x", "%x {satmode = #pto<saturation_mode ON>}");
        let old_load = "%a = pto.load_scalar %p[%i] : !pto.ptr<f32, gm> -> f32";
        let new_load = "%b = pto.load %p[%i] : !pto.ptr<f32, gm>, index -> f32";
        let new_case = r#""x.op"() {precision = #pto<div_precision intrinsic>} : () -> ()"#;
        let left_tile = "%t = pto.alloc_tile : !pto.tile_buf<left, 16x16xf16, slayout=row_major>";
        let aliased = r#""x.op"() {type = !pto.ptr<!element, gm>} : () -> ()"#;
        let cases: [(&str, &str, &[&str]); 14] = [
            ("", "a5", &[conversion, new_load, new_case]),
            ("", "a5", &[conversion, old_load]),
            ("", "a5", &[new_load, old_load, conversion]),
            ("", "a5", &[old_load, conversion, new_case]),
            ("", "a5", &[&explicit_default]),
            ("", "a5", &[left_tile]),
            ("", "a3", &[left_tile]),
            ("!element = f32", "a5", &[aliased]),
            ("!element = f16", "a5", &[aliased]),
            ("", "a5", &[aliased]),
            ("", "a5", &[new_load, "%c = arith.addf %b, %b : f32"]),
            ("", "a5", &["%b = arith.constant 1 : i32", "%c = arith.addf %b, %b : f32"]),
            ("", "a5", &["%b = arith.constant 1 : i32", "^ unexpected"]),
            ("", "a5", &["%c = arith.addf %b, %b : f32"]),
        ];
        let texts = cases.map(|(aliases, arch, lines)| {
            format!(
                "{aliases}\nmodule attributes {{pto.target_arch = \"{arch}\"}} {{\nfunc.func @f(%x: !pto.tile_buf<vec, 8x64xf32>, \
                 %y: !pto.tile_buf<vec, 8x64xf16>, %p: !pto.ptr<f32, gm>, %i: index) {{\n{}\nfunc.return\n}}\n}} // The end of the input.",
                lines.join("\n")
            )
        });
        let options = [(Keep::Nothing, None), (Keep::Names, None), (Keep::Names, Some(Release::V0_60))]
            .map(|(keep, release)| ReadOptions { keep, release, arch: None });
        let inputs = Vec::from_iter(texts.iter().flat_map(|text| options.iter().map(move |options| (text, options))));
        let read_on_new_thread = |&(text, options): &(&String, &ReadOptions)| {
            std::thread::scope(|scope| scope.spawn(|| read_and_print(text, options)).join().unwrap())
        };
        let expected_results = Vec::from_iter(inputs.iter().map(read_on_new_thread));
        assert!(expected_results.iter().flatten().count() >= inputs.len() / 2);
        for (earlier_text, earlier_options) in &inputs {
            for ((text, options), expected) in inputs.iter().zip(&expected_results) {
                HAS_PARSED_INPUT.set(true);
                CACHE.set(None);
                drop(read_and_print(earlier_text, earlier_options));
                assert_eq!(&read_and_print(text, options), expected, "after {earlier_text}");
            }
        }
    }

    #[test]
    fn exports_start_at_the_second_input_and_are_bounded() {
        HAS_PARSED_INPUT.set(false);
        CACHE.set(None);
        let counts = [0..10, 0..10, 5..15, 0..12_000, 12_000..24_000].map(|values| {
            read_constants(values);
            count_exported_signatures()
        });
        // `func.return` is one more.
        assert_eq!(counts, [0, 11, 16, 12_001, 0]);
    }
}
