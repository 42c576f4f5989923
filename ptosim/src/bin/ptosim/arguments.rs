//! Parses the kernel's arguments, from the command line or from a file of launches.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use ptobc::cli::{Failure, FileId};
use ptobc::ir::Module;
use ptosim::{Argument, ElementType, Launch};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchRecord {
    entry: Option<String>,
    #[serde(default)]
    subblock: u8,
    args: Vec<String>,
}

/// The launches of a run, and the files of their buffers.
#[derive(Default)]
pub struct Invocation {
    pub launches: Vec<Launch>,
    /// By buffer index. A file that is named twice, through any path, is one buffer.
    pub paths: Vec<PathBuf>,
}

impl Invocation {
    /// Relative paths in the file are relative to the working directory, as on the command line.
    pub fn read_launches(&mut self, path: &Path) -> Result<(), Failure> {
        let text = std::fs::read_to_string(path).map_err(|error| Failure::from_read_error(path.display(), &error))?;
        let records: Vec<LaunchRecord> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Failure::new(format!("{}: invalid list of launches: {error}", path.display())))?;
        if records.is_empty() {
            return Err(Failure::new(format!("{}: the list of launches is empty", path.display())));
        }
        for record in records {
            self.add_launch(
                record.entry,
                record.subblock,
                &Vec::from_iter(record.args.into_iter().map(OsString::from)),
            )?;
        }
        Ok(())
    }

    pub fn add_launch(&mut self, entry: Option<String>, subblock: u8, arguments: &[OsString]) -> Result<(), Failure> {
        let arguments = arguments.iter().map(|argument| self.parse_argument(argument)).collect::<Result<_, _>>()?;
        self.launches.push(Launch { entry, subblock, arguments });
        Ok(())
    }

    fn parse_argument(&mut self, argument: &OsStr) -> Result<Argument, Failure> {
        if let Some(number) = argument.to_str().and_then(parse_number) {
            return Ok(number);
        }
        let (path, offset) = match argument.to_str().and_then(split_offset) {
            Some((path, _)) if Path::new(argument).exists() && path.exists() => {
                let argument = argument.display();
                return Err(Failure::new(format!(
                    "`{argument}` is ambiguous: it is a file, and also an offset into {}; write `{argument}+0` for the file",
                    path.display()
                )));
            }
            Some(path_and_offset) if !Path::new(argument).exists() => path_and_offset,
            _ => (Path::new(argument), 0),
        };
        let buffer = self.find_buffer(path).unwrap_or_else(|| {
            self.paths.push(path.into());
            self.paths.len() - 1
        });
        Ok(Argument::Pointer { buffer, offset })
    }

    /// The index of the buffer whose file is `path`.
    pub fn find_buffer(&self, path: &Path) -> Option<usize> {
        let id = FileId::from_path(path);
        self.paths.iter().position(|other| other == path || id.is_some() && FileId::from_path(other) == id)
    }

    /// For each buffer, the type that the first parameter that receives it points to.
    pub fn collect_pointer_types(&self, module: &Module) -> Result<Vec<Option<ElementType>>, ptobc::Error> {
        let mut buffer_types = vec![None; self.paths.len()];
        for launch in &self.launches {
            for (argument, ty) in launch.arguments.iter().zip(ptosim::get_pointer_types(module, launch)?) {
                if let &Argument::Pointer { buffer, .. } = argument {
                    buffer_types[buffer] = buffer_types[buffer].or(ty);
                }
            }
        }
        Ok(buffer_types)
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| i128::from_str_radix(digits, 16).ok())
}

fn parse_number(text: &str) -> Option<Argument> {
    let integer = parse_integer(text).or_else(|| text.to_lowercase().parse::<bool>().ok().map(i128::from));
    integer.map(Argument::Integer).or_else(|| text.parse().ok().map(Argument::Float))
}

/// Splits `FILE+BYTES`.
fn split_offset(argument: &str) -> Option<(&Path, u64)> {
    let (path, offset) = argument.rsplit_once('+')?;
    Some((Path::new(path), parse_integer(offset)?.try_into().ok()?))
}
