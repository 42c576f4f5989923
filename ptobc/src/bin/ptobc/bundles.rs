//! `pack`, `list` and `unpack`.

use std::fmt::Write;
use std::path::PathBuf;

use ptobc::bundle::{KernelName, Listing, Metadata};
use ptobc::bytecode::{self, Format};
use ptobc::cli::{
    Batch, BundleFile, Failure, InputFile, KernelSelector, OpenedInput, Origin, Output, OutputDirectory,
    SignatureOptions, TargetOptions, create_value_parser, find_input_files, open_input,
};
use ptobc::{Keep, OptionValue};

use crate::storage::{StorageOptions, collect_kernels, has_debug_info, parse_metadata_entry, write_bundle};

#[derive(clap::Args)]
pub struct Pack {
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    output: Output,
    /// Keep locations and value names
    #[arg(long)]
    debug_info: bool,
    /// Store this entry in the bundle's metadata
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_metadata_entry)]
    metadata: Vec<(String, String)>,
    #[command(flatten)]
    storage: StorageOptions,
}

impl Pack {
    pub fn run_command(self) -> Result<(), Failure> {
        let mut files = find_input_files(&self.batch.paths)?;
        let replaced_bundle = self.open_replaced_bundle(&mut files)?;
        let outcomes = self.batch.map_files(&files, Keep::debug_info_if(self.debug_info), |kernel| {
            if replaced_bundle.is_some() && !self.debug_info && has_debug_info(&kernel.module) {
                self.output.check_overwrite(&kernel.file.path, false)?;
            }
            self.storage.encode_named_kernel(kernel, None, self.debug_info)
        });
        let kernels = collect_kernels(outcomes)?;
        let mut old_names = replaced_bundle.iter().flat_map(BundleFile::list_kernels).map(|kernel| kernel.name);
        if let Some(name) = old_names.find(|&name| !kernels.contains_key(name)) {
            return Err(Failure::new(format!(
                "the output bundle is among the inputs, and its kernel `{name}` would be lost; \
                 remove the bundle, or choose another output with `-o`"
            )));
        }
        let extended_bundle =
            replaced_bundle.as_ref().filter(|_| files.iter().any(|file| self.output.is_same_file(&file.path)));
        let mut metadata = extended_bundle.map_or_else(Metadata::new, |bundle| bundle.get_metadata().clone());
        metadata.extend(self.metadata);
        write_bundle(&self.output, &kernels, &metadata)
    }

    /// Returns the bundle among `files` that the output replaces, and rejects an output that is any other input.
    ///
    /// If that bundle was found in a directory, it is the output of an earlier run, and is removed from `files`.
    fn open_replaced_bundle(&self, files: &mut Vec<InputFile>) -> Result<Option<BundleFile>, Failure> {
        let mut replaced_bundle = None;
        for file in std::mem::take(files) {
            if !self.output.is_same_file(&file.path) {
                files.push(file);
                continue;
            }
            let is_from_directory = matches!(file.origin, Origin::Directory(_));
            // A damaged earlier output is replaced, and so is the empty file that the shell creates for `>`.
            match open_input(&file.path) {
                Ok(OpenedInput::Bundle(bundle)) => {
                    self.output.check_overwrite(&file.path, true)?;
                    replaced_bundle = Some(bundle);
                }
                _ if is_from_directory && !file.has_kernel_extension() => {}
                _ => self.output.check_overwrite(&file.path, false)?,
            }
            if !is_from_directory {
                files.push(file);
            }
        }
        if files.is_empty() {
            return Err(Failure::new("the only input is the output bundle itself"));
        }
        Ok(replaced_bundle)
    }
}

#[derive(clap::Args)]
pub struct List {
    /// A bundle, or `-` for standard input
    #[arg(value_name = "BUNDLE")]
    path: PathBuf,
    /// Show each kernel's size as bytecode and as it is stored
    #[arg(short, long)]
    long: bool,
    /// Print the manifest as JSON: the metadata, and each kernel's content id and requirements
    #[arg(long, conflicts_with = "long")]
    json: bool,
    #[command(flatten)]
    signature: SignatureOptions,
}

impl List {
    pub fn run_command(self) -> Result<(), Failure> {
        let bundle = self.signature.open_input(&self.path)?.into_bundle()?;
        if self.json {
            return Output::default().write_json(&bundle.read_manifest()?);
        }
        let mut text = String::new();
        // Indexed by content: the first kernel that has it.
        let mut first_names = Vec::new();
        if self.long {
            text += "     bytes     stored  name\n";
        }
        for Listing { name, bytes, stored_bytes, content } in bundle.list_kernels() {
            let _ = match first_names.get(content) {
                _ if !self.long => writeln!(text, "{name}"),
                Some(first_name) => writeln!(text, "{bytes:>10} {:>10}  {name} = {first_name}", 0),
                None => {
                    first_names.push(name);
                    writeln!(text, "{bytes:>10} {stored_bytes:>10}  {name}")
                }
            };
        }
        Output::default().write_text(&text)
    }
}

#[derive(clap::Args)]
pub struct Unpack {
    /// A bundle, or `-` for standard input
    #[arg(value_name = "BUNDLE")]
    path: PathBuf,
    /// Write the kernels below this directory
    #[arg(short = 'o', long = "output", value_name = "DIR", default_value = ".")]
    output_directory: PathBuf,
    #[command(flatten)]
    selector: KernelSelector,
    /// v1 is the kernels as they are stored; v0 is what upstream's ptoas reads
    #[arg(long, value_name = Format::USAGE, default_value_t, hide_possible_values = true)]
    #[arg(value_parser = create_value_parser::<Format>())]
    format: Format,
    #[command(flatten)]
    signature: SignatureOptions,
}

impl Unpack {
    pub fn run_command(self) -> Result<(), Failure> {
        let bundle = self.signature.open_input(&self.path)?.into_bundle()?;
        let names = match self.selector.kernel {
            Some(name) => vec![KernelName::new(name).map_err(Failure::new)?],
            None => bundle.list_kernels().map(|kernel| kernel.name.clone()).collect(),
        };
        let directory = OutputDirectory::new(&self.output_directory, [self.path.as_path()]);
        // Nothing is written unless every kernel verifies and converts. Reading twice keeps only one v1 file in memory.
        let mut v0_files = Vec::new();
        for name in &names {
            let source = bundle.read_kernel(name.as_str())?;
            let module = TargetOptions::default().read_module(&source, Keep::Nothing)?;
            if self.format == Format::V0 {
                let file = bytecode::encode(&module, Format::V0, has_debug_info(&module));
                v0_files.push(file.map_err(|error| Failure::from_source_error(&source, &error))?);
            }
            directory.check_writable(&name.to_relative_path())?;
        }
        for (index, name) in names.iter().enumerate() {
            let output = directory.create_output(&name.to_relative_path())?;
            match self.format {
                Format::V0 => output.write_binary(&v0_files[index])?,
                Format::V1 => output.write_binary(bundle.read_kernel(name.as_str())?.bytes())?,
            }
        }
        Ok(())
    }
}
