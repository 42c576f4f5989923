//! A `.npy` or raw file with the contents of a buffer.

use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use ptobc::cli::{Failure, Output};
use ptosim::{Buffer, ElementType};

pub struct DataFile {
    path: PathBuf,
    /// The whole file, so that it is written back with its own header.
    contents: Vec<u8>,
    header_bytes: usize,
    /// From the header, if that has a type that a kernel can point to.
    pub element_type: Option<ElementType>,
    /// From the header.
    pub shape: Option<Vec<u64>>,
}

/// Reads the files in parallel.
pub fn read_files(paths: &[PathBuf]) -> Result<Vec<DataFile>, Failure> {
    use rayon::prelude::*;
    let files: Vec<_> = paths.par_iter().map(|path| DataFile::read(path)).collect();
    files.into_iter().collect()
}

impl DataFile {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let contents = std::fs::read(path).map_err(|error| Failure::from_read_error(path.display(), &error))?;
        let mut file = Self { path: path.into(), contents, header_bytes: 0, element_type: None, shape: None };
        let has_extension = |expected| path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(expected));
        let outcome = if has_extension("npy") || file.contents.starts_with(b"\x93NUMPY") {
            file.parse_header()
        } else if ["npz", "pt", "pth", "safetensors"].into_iter().any(has_extension) {
            Err("this format is an archive; save each array as a .npy or raw file".into())
        } else {
            Ok(())
        };
        outcome.map_err(|reason| Failure::new(format!("{}: {reason}", path.display())))?;
        Ok(file)
    }

    fn parse_header(&mut self) -> Result<(), String> {
        // `ml_dtypes` saves `float8_e5m2` with a type that numpy and `npyz` reject, and its other types as void.
        if let Some(descr) = self.contents.get_mut(10..25).filter(|descr| *descr == b"{'descr': '<f1'") {
            descr[12] = b'V';
        }
        let mut data = &self.contents[..];
        let header = NpyHeader::from_reader(&mut data).map_err(|error| format!("invalid .npy header: {error}"))?;
        let dtype = header.dtype();
        let element_bytes = dtype.num_bytes().ok_or("the array contains Python objects, not numbers")?;
        let expected_bytes =
            header.shape().iter().try_fold(element_bytes as u64, |count, &size| count.checked_mul(size));
        if expected_bytes != Some(data.len() as u64) {
            let (shape, descr) = (header.shape(), dtype.descr());
            return Err(format!(
                "the header has the shape {shape:?} of {descr}, but the data has {} bytes",
                data.len()
            ));
        }
        if header.order() == Order::Fortran && header.shape().iter().filter(|&&size| size > 1).count() > 1 {
            return Err("the array is in Fortran order; save `numpy.ascontiguousarray(array)`".into());
        }
        if let DType::Plain(ty) = dtype {
            if ty.endianness() == Endianness::Big && element_bytes > 1 {
                return Err("the array is big-endian; the chips are little-endian".into());
            }
            self.element_type = match (ty.type_char(), element_bytes) {
                (TypeChar::Float, 2) => Some(ElementType::F16),
                (TypeChar::Float, 4) => Some(ElementType::F32),
                (TypeChar::Float, 8) => Some(ElementType::F64),
                (TypeChar::Int, _) => ElementType::from_integer_format(element_bytes, true),
                (TypeChar::Uint, _) => ElementType::from_integer_format(element_bytes, false),
                _ => None,
            };
        }
        self.shape = Some(header.shape().into());
        self.header_bytes = self.contents.len() - data.len();
        Ok(())
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    pub fn get_data(&self) -> &[u8] {
        &self.contents[self.header_bytes..]
    }

    pub fn as_buffer(&mut self) -> Buffer<'_> {
        let data = &mut self.contents[self.header_bytes..];
        Buffer::new(self.path.display().to_string(), data).with_element_type(self.element_type)
    }

    pub fn write_to(&self, output: &Output) -> Result<(), Failure> {
        output.write_binary(&self.contents)
    }
}
