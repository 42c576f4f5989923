//! `--expect`: compares buffers with reference files.

use std::path::{Path, PathBuf};

use ptobc::cli::Failure;
use ptosim::ElementType;
use ptosim::element::{read_bits, sign_extend, to_f64};

use crate::arguments::Invocation;
use crate::data_file::DataFile;

/// The number of mismatches that are listed for one buffer.
const MAX_LISTED_MISMATCHES: usize = 5;

#[derive(clap::Args)]
pub struct Expectations {
    /// Fail unless the buffer of the file BUFFER ends up with the elements of FILE
    #[arg(long, value_name = "BUFFER=FILE", value_parser = parse_expectation)]
    expect: Vec<(PathBuf, PathBuf)>,
    /// The relative tolerance of --expect: |actual - expected| <= atol + rtol * |expected|
    #[arg(long, default_value_t = 0.0, requires = "expect", value_parser = parse_tolerance)]
    rtol: f64,
    /// The absolute tolerance of --expect
    #[arg(long, default_value_t = 0.0, requires = "expect", value_parser = parse_tolerance)]
    atol: f64,
}

/// Splits at the first `=` that follows the name of a file, since a path may contain one.
fn parse_expectation(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let mut splits = text.match_indices('=').map(|(index, _)| (&text[..index], &text[index + 1..]));
    let split = splits.find(|(buffer, _)| Path::new(buffer).is_file()).or(text.split_once('='));
    split.map(|(buffer, file)| (buffer.into(), file.into())).ok_or("expected BUFFER=FILE")
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|tolerance| *tolerance >= 0.0).ok_or("expected a number that is not negative")
}

pub struct Comparison<'a> {
    tolerances: &'a Expectations,
    buffer: usize,
    actual_type: ElementType,
    pub expected: DataFile,
    expected_type: ElementType,
}

impl Expectations {
    /// Reads and validates the reference files before the run. `pointer_types` is indexed like `files`.
    pub fn read_comparisons(
        &self,
        invocation: &Invocation,
        files: &[DataFile],
        pointer_types: &[Option<ElementType>],
    ) -> Result<Vec<Comparison<'_>>, Failure> {
        let read_comparison = |(buffer_path, expected_path): &(PathBuf, PathBuf)| {
            let fail = |reason: String| Failure::new(format!("--expect {}: {reason}", buffer_path.display()));
            let buffer = invocation.find_buffer(buffer_path).ok_or_else(|| fail("no argument is this file".into()))?;
            let expected = DataFile::read(expected_path)?;
            // An array of integers may be the storage of a type that numpy lacks.
            let float_type = pointer_types[buffer].filter(|ty| !ty.is_integer());
            let actual_type = float_type.or(files[buffer].element_type).or(pointer_types[buffer]);
            let actual_type = actual_type.filter(|ty| ty.get_value_count() == 1).unwrap_or(ElementType::U8);
            let expected_type = expected.element_type.filter(|ty| !ty.is_integer() || float_type.is_none());
            let expected_type = expected_type.unwrap_or(actual_type);
            let actual_count = files[buffer].get_data().len() / actual_type.get_byte_size();
            if expected.get_data().len() != actual_count * expected_type.get_byte_size() {
                let expected_count = expected.get_data().len() as f64 / expected_type.get_byte_size() as f64;
                let expected_path = expected_path.display();
                return Err(fail(format!(
                    "it has {actual_count} {actual_type} elements, but {expected_path} has {expected_count} of {expected_type}"
                )));
            }
            Ok(Comparison { tolerances: self, buffer, actual_type, expected, expected_type })
        };
        self.expect.iter().map(read_comparison).collect()
    }
}

/// One element. An integer is kept exact, which an `f64` would not do beyond 53 bits.
#[derive(Clone, Copy)]
struct Number {
    value: f64,
    integer: Option<i128>,
    ty: ElementType,
}

impl Number {
    fn read(data: &[u8], ty: ElementType, index: usize) -> Self {
        let bits = read_bits(data, ty.get_byte_size(), index);
        let signed = sign_extend(bits, 8 * ty.get_byte_size() as u32);
        let integer = if ty.is_signed_integer() { signed.into() } else { bits.into() };
        Self { value: to_f64(ty, bits), integer: Some(integer).filter(|_| ty.is_integer()), ty }
    }

    fn format_value(self) -> String {
        match self.integer {
            Some(integer) => integer.to_string(),
            None if self.ty == ElementType::F64 => format!("{:?}", self.value),
            None => format!("{:?}", self.value as f32),
        }
    }
}

impl Comparison<'_> {
    /// NaN matches NaN, and an infinity only itself.
    fn is_match(&self, actual: Number, expected: Number) -> bool {
        let difference = match actual.integer.zip(expected.integer) {
            Some((actual, expected)) => (actual - expected).abs() as f64,
            None if actual.value.is_finite() && expected.value.is_finite() => (actual.value - expected.value).abs(),
            None => return actual.value == expected.value || actual.value.is_nan() && expected.value.is_nan(),
        };
        difference <= self.tolerances.atol + self.tolerances.rtol * expected.value.abs()
    }

    pub fn find_mismatches(&self, files: &[DataFile]) -> Option<Failure> {
        let file = &files[self.buffer];
        let element_count = file.get_data().len() / self.actual_type.get_byte_size();
        let shape = file.shape.as_deref().filter(|shape| shape.iter().product::<u64>() == element_count as u64);
        let mut mismatch_count = 0;
        let mut notes = Vec::new();
        for index in 0..element_count {
            let actual = Number::read(file.get_data(), self.actual_type, index);
            let expected = Number::read(self.expected.get_data(), self.expected_type, index);
            if self.is_match(actual, expected) {
                continue;
            }
            mismatch_count += 1;
            if mismatch_count <= MAX_LISTED_MISMATCHES {
                let position = unravel_index(index as u64, shape.unwrap_or(&[u64::MAX]));
                notes.push(format!("{position:?} is {}; expected {}", actual.format_value(), expected.format_value()));
            }
        }
        let [actual_path, expected_path] = [file, &self.expected].map(|file| file.get_path().display());
        let message =
            format!("{actual_path} differs from {expected_path} in {mismatch_count} of {element_count} elements");
        (mismatch_count > 0).then(|| Failure::new(message).with_notes(notes))
    }
}

/// The position of the element with the row-major `index` in an array of `shape`.
fn unravel_index(mut index: u64, shape: &[u64]) -> Vec<u64> {
    let mut position = vec![0; shape.len()];
    for (coordinate, size) in position.iter_mut().zip(shape).rev() {
        *coordinate = index % size;
        index /= size;
    }
    position
}
