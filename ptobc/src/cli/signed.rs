//! Opening an input that must have a valid signature.

use std::path::{Path, PathBuf};

use super::open::get_input_name;
use super::{Failure, OpenedInput, open_input, read_whole_input};
use crate::signature::{PublicKey, get_signature_path};
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub struct SignatureOptions {
    /// Require a signature by the minisign public key in this file
    #[arg(long, value_name = "FILE")]
    public_key: Option<PathBuf>,
    /// The file of the signature [default: the input's path with .minisig appended]
    #[arg(long, value_name = "FILE", requires = "public_key")]
    signature: Option<PathBuf>,
}

/// Reads the file at `path`, and passes its content to `parse_key`.
pub fn read_key_file<Key>(path: &Path, parse_key: impl FnOnce(&[u8]) -> Result<Key, Error>) -> Result<Key, Failure> {
    let source = read_whole_input(path)?;
    parse_key(source.bytes()).map_err(|error| Failure::from_file_error(source.name(), &error))
}

impl SignatureOptions {
    /// `None` if no signature is required.
    pub fn read_public_key(&self) -> Result<Option<PublicKey>, Failure> {
        self.public_key.as_ref().map(|path| read_key_file(path, PublicKey::parse)).transpose()
    }

    /// Like [`open_input`], after checking the signature if one is required.
    pub fn open_input(&self, path: &Path) -> Result<OpenedInput, Failure> {
        match self.read_public_key()? {
            Some(public_key) => self.open_signed_input(path, &public_key),
            None => open_input(path),
        }
    }

    /// The input is read once, so the bytes that are opened are those that were checked.
    pub fn open_signed_input(&self, path: &Path, public_key: &PublicKey) -> Result<OpenedInput, Failure> {
        let to_failure = |error| Failure::from_file_error(get_input_name(path), &error);
        let report_missing = |reason: String| {
            to_failure(Error::new(ErrorKind::Signature, None, format!("a signature is required, but {reason}")))
        };
        let source = read_whole_input(path)?;
        let signature_path = match &self.signature {
            Some(signature_path) => signature_path.clone(),
            None if path == Path::new("-") => {
                return Err(report_missing("`--signature` does not name its file".into()));
            }
            None => get_signature_path(path),
        };
        if self.signature.is_none() && !signature_path.exists() {
            return Err(report_missing(format!("{} does not exist", signature_path.display())));
        }
        public_key.verify_signature(source.bytes(), read_whole_input(&signature_path)?.bytes()).map_err(to_failure)?;
        OpenedInput::from_source(source)
    }
}
