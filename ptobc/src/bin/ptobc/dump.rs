use std::io::{self, BufWriter, Write};

use ptobc::bytecode::{self, ByteAnnotation};
use ptobc::cli::{Failure, Input, Output};
use ptobc::{Keep, printable};

const BYTES_PER_LINE: usize = 12;

/// The maximum number of bytes listed after the last annotation of a corrupt file.
const MAX_UNDECODED_BYTES: usize = 4 * BYTES_PER_LINE;

#[derive(clap::Args)]
pub struct Dump {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

impl Dump {
    /// The listing is written even if the file is corrupt or invalid, since diagnosing such files is its purpose.
    pub fn run_command(self) -> Result<(), Failure> {
        self.input.check_output(&self.output)?;
        let source = self.input.read_source()?;
        let file = source.bytes();
        let arch = self.input.target.arch;
        let mut decode_result = Ok(());
        let to_failure = |error| Failure::from_source_error(&source, &error);
        bytecode::Format::of(file).map_err(to_failure)?;
        self.output.write(|sink| {
            let mut writer = BufWriter::new(sink);
            let mut write_result = Ok(());
            let mut decoded_end = 0;
            let module = bytecode::decode_annotated(file, arch, &mut |annotation| {
                decoded_end = annotation.bytes.end;
                if write_result.is_ok() {
                    write_result = write_annotation(&mut writer, file, &annotation);
                }
            });
            decode_result = module.map(drop);
            write_result?;
            if decoded_end < file.len() {
                let bytes = decoded_end..file.len().min(decoded_end + MAX_UNDECODED_BYTES);
                write_annotation(
                    &mut writer,
                    file,
                    &ByteAnnotation { bytes, depth: 0, description: "not decoded".into() },
                )?;
            }
            writer.flush()
        })?;
        decode_result.map_err(to_failure)?;
        self.input.target.read_module(&source, Keep::Nothing).map(drop)
    }
}

/// Writes lines of offset and bytes, with the description on the first. Offsets are decimal, as in errors.
fn write_annotation(writer: &mut impl Write, file: &[u8], annotation: &ByteAnnotation) -> io::Result<()> {
    let format_hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ");
    let mut lines =
        file[annotation.bytes.clone()].chunks(BYTES_PER_LINE).zip(annotation.bytes.clone().step_by(BYTES_PER_LINE));
    let (bytes, offset) =
        lines.next().map_or_else(Default::default, |(bytes, offset)| (format_hex(bytes), offset.to_string()));
    let width = 3 * BYTES_PER_LINE;
    let indent = 2 * annotation.depth;
    writeln!(writer, "{offset:>6}  {bytes:width$} {:indent$}{}", "", printable(&annotation.description))?;
    for (bytes, offset) in lines {
        writeln!(writer, "{offset:>6}  {}", format_hex(bytes))?;
    }
    Ok(())
}
