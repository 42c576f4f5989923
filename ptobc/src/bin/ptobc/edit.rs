//! `add`, `replace`, `remove` and `metadata`. They copy the other kernels' bytecode without decoding it.

use std::path::PathBuf;

use ptobc::bundle::{KernelName, Metadata};
use ptobc::cli::{Batch, BundleFile, Failure, Output, find_input_files, open_input};
use ptobc::{Keep, printable};

use crate::storage::{KernelMap, StorageOptions, collect_kernels, parse_metadata_entry, write_bundle};

#[derive(clap::Args)]
struct EditedBundle {
    /// A bundle, or `-` for standard input
    #[arg(value_name = "BUNDLE")]
    path: PathBuf,
    /// Write to this file [default: BUNDLE]
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    output_path: Option<PathBuf>,
}

impl EditedBundle {
    fn open_bundle(&self) -> Result<BundleFile, Failure> {
        open_input(&self.path)?.into_bundle()
    }

    fn get_output(&self) -> Output {
        Output { path: Some(self.output_path.as_ref().unwrap_or(&self.path).clone()) }
    }

    fn write_bundle(&self, kernels: &KernelMap, metadata: &Metadata) -> Result<(), Failure> {
        if self.output_path.is_none() && self.path.as_os_str() != "-" && !self.path.is_file() {
            let path = self.path.display();
            return Err(Failure::new(format!("{path} is not a regular file; name the output with `-o`")));
        }
        let output = self.get_output();
        output.check_overwrite(&self.path, true)?;
        write_bundle(&output, kernels, metadata)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum InsertMode {
    Add,
    Replace,
}

#[derive(clap::Args)]
pub struct Insert {
    #[command(flatten)]
    bundle: EditedBundle,
    #[command(flatten)]
    batch: Batch,
    /// The name of a single kernel in the bundle [default: its relative path without the extension]
    #[arg(long)]
    name: Option<String>,
    /// Keep the locations and value names of these kernels
    #[arg(long)]
    debug_info: bool,
    #[command(flatten)]
    storage: StorageOptions,
}

impl Insert {
    pub fn run_command(self, mode: InsertMode) -> Result<(), Failure> {
        let bundle = self.bundle.open_bundle()?;
        let mut kernels = bundle.read_all_kernels()?;
        let mut failures = Vec::new();
        for (name, bytes) in self.encode_inputs()? {
            match (mode, kernels.get(&name)) {
                (InsertMode::Add, Some(old_bytes)) if *old_bytes != bytes => failures.push(Failure::new(format!(
                    "the bundle already has a different kernel named `{name}`; use `ptobc replace`"
                ))),
                // Reading reports the missing name, with a suggestion.
                (InsertMode::Replace, None) => failures.extend(bundle.read_kernel(name.as_str()).err()),
                _ => drop(kernels.insert(name, bytes)),
            }
        }
        for (name, bytes) in &kernels {
            if let Err(error) = self.storage.revision_limit.check_file(bytes) {
                failures.push(Failure::from_source_error(&bundle.read_kernel(name.as_str())?, &error));
            }
        }
        Failure::merge_all(failures)?;
        self.bundle.write_bundle(&kernels, bundle.get_metadata())
    }

    fn encode_inputs(&self) -> Result<KernelMap, Failure> {
        let mut files = find_input_files(&self.batch.paths)?;
        // A directory may contain the bundle itself.
        let edited_file = Output { path: Some(self.bundle.path.clone()) };
        files.retain(|file| self.batch.paths.contains(&file.path) || !edited_file.is_same_file(&file.path));
        for file in files.iter().filter(|file| !edited_file.is_same_file(&file.path)) {
            self.bundle.get_output().check_overwrite(&file.path, false)?;
        }
        let outcomes = self.batch.map_files(&files, Keep::debug_info_if(self.debug_info), |kernel| {
            self.storage.encode_named_kernel(kernel, self.name.as_deref(), self.debug_info)
        });
        if self.name.is_some() && outcomes.len() != 1 {
            return Err(Failure::new(format!("`--name` applies to one kernel, but there are {}", outcomes.len())));
        }
        collect_kernels(outcomes)
    }
}

#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    bundle: EditedBundle,
    /// The kernels, as `ptobc list` shows them
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

impl Remove {
    /// The removed kernels are not read, so they may be damaged.
    pub fn run_command(self) -> Result<(), Failure> {
        let bundle = self.bundle.open_bundle()?;
        let mut kept_names: std::collections::BTreeSet<KernelName> =
            bundle.list_kernels().map(|kernel| kernel.name.clone()).collect();
        // Reading reports a missing name, with a suggestion.
        let missing_names = self.names.iter().filter(|name| !kept_names.contains(name.as_str()));
        Failure::merge_all(missing_names.filter_map(|name| bundle.read_kernel(name).err()))?;
        for name in &self.names {
            kept_names.remove(name.as_str());
        }
        let mut kernels = KernelMap::new();
        for name in kept_names {
            let source = bundle.read_kernel(name.as_str())?;
            kernels.insert(name, source.bytes().into());
        }
        self.bundle.write_bundle(&kernels, bundle.get_metadata())
    }
}

#[derive(clap::Args)]
pub struct EditMetadata {
    #[command(flatten)]
    bundle: EditedBundle,
    /// Add or replace an entry
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_metadata_entry)]
    new_entries: Vec<(String, String)>,
    /// Remove an entry
    #[arg(long = "unset", value_name = "KEY")]
    removed_keys: Vec<String>,
    /// Print only the value of this key
    #[arg(long = "get", value_name = "KEY", conflicts_with_all = ["new_entries", "removed_keys"])]
    requested_key: Option<String>,
}

impl EditMetadata {
    pub fn run_command(self) -> Result<(), Failure> {
        let bundle = self.bundle.open_bundle()?;
        let mut metadata = bundle.get_metadata().clone();
        if let Some(key) = self.removed_keys.iter().chain(&self.requested_key).find(|&key| !metadata.contains_key(key))
        {
            return Err(Failure::new(format!("the bundle's metadata has no key `{key}`")));
        }
        if self.new_entries.is_empty() && self.removed_keys.is_empty() {
            let lines: Vec<_> = match &self.requested_key {
                Some(key) => metadata[key].split('\n').map(String::from).collect(),
                None => metadata.iter().map(|(key, value)| format!("{key}={value}")).collect(),
            };
            let output = Output { path: self.bundle.output_path };
            output.check_overwrite(&self.bundle.path, false)?;
            return output.write_text(&lines.iter().map(|line| printable(line) + "\n").collect::<String>());
        }
        metadata.retain(|key, _| !self.removed_keys.contains(key));
        metadata.extend(self.new_entries);
        self.bundle.write_bundle(&bundle.read_all_kernels()?, &metadata)
    }
}
