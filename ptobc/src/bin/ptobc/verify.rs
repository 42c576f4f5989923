use ptobc::cli::{Batch, Failure, InputFile, LintFlags, OpenedInput, SignatureOptions, find_input_files};
use ptobc::ir::Module;
use ptobc::signature::PublicKey;
use ptobc::{Keep, Source};

use crate::storage::RevisionLimit;

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    pub batch: Batch,
    #[command(flatten)]
    lint: LintFlags,
    #[command(flatten)]
    signature: SignatureOptions,
    #[command(flatten)]
    revision_limit: RevisionLimit,
}

impl Verify {
    pub fn run_command(mut self) -> Result<(), Failure> {
        self.batch.target.enable_lints(self.lint);
        let files = find_input_files(&self.batch.paths)?;
        let Some(public_key) = self.signature.read_public_key()? else { return self.verify_files(&files) };
        Failure::merge_all(files.iter().filter_map(|file| self.verify_signed_file(file, &public_key).err()))
    }

    fn verify_files(&self, files: &[InputFile]) -> Result<(), Failure> {
        let outcomes =
            self.batch.map_files(files, Keep::Nothing, |kernel| self.check_revision(&kernel.module, kernel.source));
        Failure::merge_all(outcomes.into_iter().filter_map(|outcome| outcome.result.err()))
    }

    fn verify_signed_file(&self, file: &InputFile, public_key: &PublicKey) -> Result<(), Failure> {
        match self.signature.open_signed_input(&file.path, public_key)? {
            OpenedInput::Bundle(bundle) => self.verify_files(&[InputFile::from_bundle(&file.path, bundle)]),
            kernel => {
                let source = kernel.select_kernel(&self.batch.selector)?;
                self.check_revision(&self.batch.target.read_module(&source, Keep::Nothing)?, &source)
            }
        }
    }

    fn check_revision(&self, module: &Module, source: &Source) -> Result<(), Failure> {
        let result = self.revision_limit.check_module(module, source.bytes());
        result.map_err(|error| Failure::from_source_error(source, &error))
    }
}
