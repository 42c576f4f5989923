use std::path::{Path, PathBuf};

use ptobc::Keep;
use ptobc::cli::{Failure, OpenedInput, Output, TargetOptions, read_key_file, read_whole_input};
use ptobc::signature::{SecretKey, get_signature_path};

#[derive(clap::Args)]
pub struct Sign {
    /// A bundle or a kernel, or `-` for standard input
    #[arg(value_name = "IN")]
    path: PathBuf,
    /// The minisign secret key, which `minisign -G` makes
    #[arg(long, value_name = "FILE")]
    secret_key: PathBuf,
    /// Read the key's password from the first line of this file, or of standard input for `-` [default: prompt for it]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// A line of text that the signature also covers [default: the current time]
    #[arg(long, value_name = "TEXT")]
    trusted_comment: Option<String>,
    /// Write the signature to this file [default: IN with .minisig appended]
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    output_path: Option<PathBuf>,
}

impl Sign {
    pub fn run_command(self) -> Result<(), Failure> {
        let is_stdin = |path: &Path| path == Path::new("-");
        let input_paths: Vec<_> = [&self.path, &self.secret_key].into_iter().chain(&self.password_file).collect();
        if input_paths.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Failure::new("only one of IN, `--secret-key` and `--password-file` can be standard input"));
        }
        let default_path = if is_stdin(&self.path) { None } else { Some(get_signature_path(&self.path)) };
        let output = Output { path: self.output_path.or(default_path) };
        for path in input_paths {
            output.check_overwrite(path, false)?;
        }
        let source = read_whole_input(&self.path)?;
        let file = source.bytes().to_vec();
        verify_all_kernels(OpenedInput::from_source(source)?)?;

        let password_source = self.password_file.as_deref().map(read_whole_input).transpose()?;
        let get_password = || match &password_source {
            Some(source) => Ok(String::from_utf8_lossy(source.bytes()).lines().next().unwrap_or_default().into()),
            None => rpassword::prompt_password("Password: ").map_err(|error| {
                std::io::Error::other(format!("{error}; without a terminal, pass `--password-file FILE`"))
            }),
        };
        let secret_key = read_key_file(&self.secret_key, |content| SecretKey::parse(content, get_password))?;
        output.write_text(&secret_key.sign_file(&file, self.trusted_comment.as_deref()).map_err(Failure::new)?)
    }
}

fn verify_all_kernels(input: OpenedInput) -> Result<(), Failure> {
    let verify_kernel = |source| TargetOptions::default().read_module(&source, Keep::Nothing).map(drop);
    match input {
        OpenedInput::Kernel(source) => verify_kernel(source),
        OpenedInput::Bundle(bundle) => Failure::merge_all(
            bundle
                .list_kernels()
                .filter_map(|kernel| bundle.read_kernel(kernel.name.as_str()).and_then(verify_kernel).err()),
        ),
    }
}
