//! The arrays that are passed to a kernel, and their grouping into memories that do not overlap.

use std::ops::Range;

use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDeviceType};
use dlpark::{AllocationDeleter, DlpackFlags};
use ptosim::{Argument, ElementType};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::foreign::ForeignMemory;

/// The name of each type in numpy, ml_dtypes or torch, and its DLPack code.
const ELEMENT_TYPES: [(&str, DLDataTypeCode, ElementType); 17] = [
    ("bool", DLDataTypeCode::BOOL, ElementType::U8),
    ("int8", DLDataTypeCode::INT, ElementType::I8),
    ("int16", DLDataTypeCode::INT, ElementType::I16),
    ("int32", DLDataTypeCode::INT, ElementType::I32),
    ("int64", DLDataTypeCode::INT, ElementType::I64),
    ("uint8", DLDataTypeCode::UINT, ElementType::U8),
    ("uint16", DLDataTypeCode::UINT, ElementType::U16),
    ("uint32", DLDataTypeCode::UINT, ElementType::U32),
    ("uint64", DLDataTypeCode::UINT, ElementType::U64),
    ("float16", DLDataTypeCode::FLOAT, ElementType::F16),
    ("float32", DLDataTypeCode::FLOAT, ElementType::F32),
    ("float64", DLDataTypeCode::FLOAT, ElementType::F64),
    ("bfloat16", DLDataTypeCode::BFLOAT, ElementType::Bf16),
    ("float8_e4m3fn", DLDataTypeCode::FLOAT8_E4M3FN, ElementType::F8E4M3),
    ("float8_e5m2", DLDataTypeCode::FLOAT8_E5M2, ElementType::F8E5M2),
    ("float8_e8m0fnu", DLDataTypeCode::FLOAT8_E8M0FNU, ElementType::F8E8M0),
    ("float4_e2m1fn_x2", DLDataTypeCode::FLOAT4_E2M1FN, ElementType::F4E2M1x2),
];

/// A contiguous array. It has the fields of `Array` in `_arrays.py`.
#[derive(FromPyObject)]
pub struct Array {
    name: String,
    address: usize,
    byte_count: usize,
    dtype: String,
    is_writable: bool,
}

impl Array {
    pub fn get_element_type(&self) -> PyResult<ElementType> {
        let entry = ELEMENT_TYPES.iter().find(|entry| entry.0 == self.dtype);
        let Self { name, dtype, .. } = self;
        entry.map(|entry| entry.2).ok_or_else(|| {
            PyTypeError::new_err(format!("{name}: no kernel type matches the dtype {dtype:?}; pass its bytes as uint8"))
        })
    }

    fn get_addresses(&self) -> PyResult<Range<usize>> {
        let end = self.address.checked_add(self.byte_count).filter(|_| self.address != 0 || self.byte_count == 0);
        let end = end.ok_or_else(|| PyValueError::new_err(format!("{}: the array has no memory", self.name)))?;
        Ok(self.address..end)
    }
}

/// Merges `arrays` that overlap. Returns the memories in ascending order, and the pointer for each array.
pub fn merge_arrays(arrays: &[&Array]) -> PyResult<(Vec<ForeignMemory>, Vec<Argument>)> {
    let mut order = Vec::from_iter(0..arrays.len());
    // Empty arrays come last, and overlap nothing.
    order.sort_by_key(|&index| (arrays[index].byte_count == 0, arrays[index].address));
    let mut groups: Vec<(Range<usize>, Vec<usize>)> = Vec::new();
    for index in order {
        let addresses = arrays[index].get_addresses()?;
        match groups.last_mut() {
            Some((merged, members)) if !addresses.is_empty() && addresses.start < merged.end => {
                merged.end = merged.end.max(addresses.end);
                members.push(index);
            }
            _ => groups.push((addresses, vec![index])),
        }
    }
    let mut memories = Vec::new();
    let mut pointers = vec![Argument::Integer(0); arrays.len()];
    for (buffer, (addresses, mut members)) in groups.into_iter().enumerate() {
        let mut is_writable = false;
        let mut writable_end = addresses.start;
        for &index in &members {
            let array = arrays[index];
            pointers[index] = Argument::Pointer { buffer, offset: (array.address - addresses.start) as u64 };
            is_writable |= array.is_writable;
            if array.is_writable && array.address <= writable_end {
                writable_end = writable_end.max(array.address + array.byte_count);
            }
        }
        members.sort_unstable();
        let name = Vec::from_iter(members.iter().map(|&index| arrays[index].name.as_str())).join(" and ");
        if is_writable && writable_end < addresses.end {
            let message = format!("{name} overlap, and only a part of their memory is writable; pass a copy of one");
            return Err(PyValueError::new_err(message));
        }
        memories.push(ForeignMemory { name, addresses, is_writable });
    }
    Ok((memories, pointers))
}

/// A DLPack tensor, whose memory stays valid as long as this object.
#[pyclass(frozen)]
pub struct Tensor {
    #[pyo3(get)]
    address: usize,
    #[pyo3(get)]
    byte_count: usize,
    #[pyo3(get)]
    shape: Vec<i64>,
    /// In elements.
    #[pyo3(get)]
    strides: Option<Vec<i64>>,
    #[pyo3(get)]
    dtype: String,
    #[pyo3(get)]
    is_writable: bool,
    _deleter: AllocationDeleter,
}

#[pymethods]
impl Tensor {
    /// Consumes the result of `__dlpack__`.
    #[new]
    fn new(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        let imported = dlpark::python::from_dlpack(capsule.as_any().as_borrowed(), None, None)?;
        let tensor = imported.validate().map_err(|error| PyValueError::new_err(error.to_string()))?;
        if tensor.device().device_type != DLDeviceType::CPU {
            return Err(PyValueError::new_err("the tensor is not in CPU memory"));
        }
        let DLDataType { code, bits, lanes } = tensor.dtype();
        let entry = ELEMENT_TYPES.iter().find(|&&(_, entry_code, ty)| {
            let value_count = ty.get_value_count();
            (entry_code, 8 * ty.get_byte_size() / value_count, value_count) == (code, bits.into(), lanes.into())
        });
        Ok(Self {
            address: tensor.data_ptr().expose_provenance().saturating_add(tensor.byte_offset() as usize),
            byte_count: tensor.num_bytes(),
            shape: tensor.shape().into(),
            strides: tensor.strides().map(Vec::from),
            dtype: entry.map_or_else(|| format!("DLPack code {}, {lanes}x{bits} bits", code.0), |entry| entry.0.into()),
            // A write to a copy would be lost.
            is_writable: !imported.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED),
            _deleter: imported.into_deleter(),
        })
    }
}
