//! Writes `testdata/frozen/revision-N/` for the schema's latest revision, from the kernels in `testdata/` that need it.
//! Once that revision is released, its directory must not be written again.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use ptobc::bundle::{self, KernelName};
use ptobc::bytecode::{self, Format};
use ptobc::schema::{EnumKind, EnumSpelling, HISTORY, NamedType};
use ptobc::text::{PrintOptions, print};
use ptobc::{Keep, ReadOptions, Source};

fn main() -> Result<(), Box<dyn Error>> {
    let testdata = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata");
    let mut files = BTreeMap::from([("schema.lock".to_owned(), HISTORY.at(HISTORY.latest).lock().into_bytes())]);
    let mut kernels = BTreeMap::new();
    for source in collect_sources(&testdata)? {
        let name = source.name().trim_end_matches(".pto");
        let module = ptobc::read(&source, &ReadOptions { keep: Keep::DebugInfo, ..ReadOptions::default() });
        let module = module.map_err(|error| error.render(&source))?;
        let stripped = bytecode::encode(&module, Format::V1, false)?;
        if bytecode::needs(&stripped)?.revision() < HISTORY.latest {
            continue;
        }
        files.insert(format!("{name}.generic"), print(&module, PrintOptions { generic: true, locations: true }).into());
        files.insert(format!("{name}.v1.ptobc"), bytecode::encode(&module, Format::V1, true)?);
        if let Ok(file) = bytecode::encode(&module, Format::V0, false) {
            files.insert(format!("{name}.v0.ptobc"), file);
        }
        kernels.insert(KernelName::new(name)?, stripped);
    }
    files.insert("kernels.ptobundle".into(), bundle::pack(&kernels)?);

    let directory = testdata.join(format!("frozen/revision-{}", HISTORY.latest));
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    for (name, bytes) in &files {
        fs::write(directory.join(name), bytes)?;
    }
    println!("wrote {} kernels to {}", kernels.len(), directory.canonicalize()?.display());
    Ok(())
}

fn collect_sources(testdata: &Path) -> Result<Vec<Source>, Box<dyn Error>> {
    let mut sources = vec![Source::new("every-name.pto", build_all_names_module())];
    for directory in ["generic", "a5-mx", "kernels"] {
        for entry in walkdir::WalkDir::new(testdata.join(directory)) {
            let path = entry?.into_path();
            if path.extension() == Some("pto".as_ref()) {
                let name = path.strip_prefix(testdata)?.to_string_lossy().replace(['/', '\\'], "-");
                sources.push(Source::new(name, fs::read(&path)?));
            }
        }
    }
    Ok(sources)
}

/// A module with each named type, and each case of each enum that is an attribute.
fn build_all_names_module() -> String {
    let mut names: Vec<_> = NamedType::all().iter().map(|def| def.spelling.to_string()).collect();
    for def in EnumKind::all() {
        let prefix = match def.spelling {
            EnumSpelling::Dotted { dialect, mnemonic } => format!("#{dialect}.{mnemonic}<"),
            EnumSpelling::Spaced { dialect, mnemonic } => format!("#{dialect}<{mnemonic} "),
            EnumSpelling::Integer(_) | EnumSpelling::Word => continue,
        };
        names.extend(def.cases.iter().map(|case| format!("{prefix}{}>", case.name)));
    }
    format!("module attributes {{test.names = [{}]}} {{}}", names.join(", "))
}
