//! A directory that receives one output file for each kernel.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

use super::file_id::FileId;
use super::{Failure, Output};

/// Its methods take paths relative to the directory. None of them changes an input, or a file outside the directory.
pub struct OutputDirectory<'a> {
    root: &'a Path,
    inputs: HashMap<FileId, &'a Path>,
}

impl<'a> OutputDirectory<'a> {
    pub fn new(root: &'a Path, input_paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let inputs = input_paths.into_iter().filter_map(|path| Some((FileId::from_input(path)?, path)));
        Self { root, inputs: inputs.collect() }
    }

    /// Rejects a `file` that is one of the inputs.
    pub fn check_not_input(&self, file: &Path) -> Result<(), Failure> {
        let path = self.root.join(file);
        match FileId::from_path(&path).and_then(|id| self.inputs.get(&id)) {
            Some(input_path) => Err(Failure::from_overwritten_input(input_path, &path)),
            None => Ok(()),
        }
    }

    /// Also rejects symbolic links and special files among the components of `file`: a link could leave the directory.
    pub fn check_writable(&self, file: &Path) -> Result<(), Failure> {
        if !file.components().all(|component| matches!(component, Component::Normal(_))) {
            return Err(Failure::new(format!("{} is outside the output directory", file.display())));
        }
        let mut is_new_file = false;
        for ancestor in file.ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty()) {
            let path = self.root.join(ancestor);
            let Ok(metadata) = path.symlink_metadata() else {
                is_new_file |= ancestor == file;
                continue;
            };
            let expected = match ancestor == file {
                true if !metadata.is_file() => "regular file",
                false if !metadata.is_dir() => "directory",
                _ => continue,
            };
            let path = path.display();
            return Err(Failure::new(format!("cannot write to {path}: it is a symbolic link, or not a {expected}")));
        }
        if is_new_file { Ok(()) } else { self.check_not_input(file) }
    }

    /// Creates the parent directories of `file`, and returns the output that writes it.
    pub fn create_output(&self, file: &Path) -> Result<Output, Failure> {
        self.check_writable(file)?;
        let path = self.root.join(file);
        let parent = path.parent().unwrap_or(self.root);
        if !parent.is_dir() {
            fs::create_dir_all(parent).map_err(|error| Failure::from_write_error(parent.display(), &error))?;
        }
        Ok(Output { path: Some(path) })
    }

    /// Removes `file` if it exists and [`Self::create_output`] would have replaced it.
    pub fn remove_stale_output(&self, file: &Path) -> Result<(), Failure> {
        let path = self.root.join(file);
        if !path.is_file() || self.check_writable(file).is_err() {
            return Ok(());
        }
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Failure::from_io_error(path.display(), "remove the stale output", &error))
            }
            _ => Ok(()),
        }
    }
}
