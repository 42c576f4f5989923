//! Stores that combine their data with the contents of global memory.

use ptobc::schema::CaseEnum;
use ptobc::schema::cases::{AccStoreAtomicOp, AccStoreAtomicType};
use ptobc::target::control_words::ctrl;

use crate::element::{BinaryKernel, BinaryOp, ElementType};
use crate::machine::{Machine, Step};
use crate::memory::Region;

#[derive(Clone, Copy)]
pub struct AtomicStore {
    kernel: BinaryKernel,
    element: ElementType,
}

impl AtomicStore {
    pub fn new(ty: AccStoreAtomicType, op: AccStoreAtomicOp) -> Self {
        let element = match ty {
            AccStoreAtomicType::F32 => ElementType::F32,
            AccStoreAtomicType::F16 => ElementType::F16,
            AccStoreAtomicType::Bf16 => ElementType::Bf16,
            AccStoreAtomicType::S32 => ElementType::I32,
            AccStoreAtomicType::S16 => ElementType::I16,
            AccStoreAtomicType::S8 => ElementType::I8,
        };
        let op = match op {
            AccStoreAtomicOp::Add => BinaryOp::Add,
            AccStoreAtomicOp::Max => BinaryOp::Max,
            AccStoreAtomicOp::Min => BinaryOp::Min,
        };
        Self { kernel: BinaryKernel::resolve(op, element).expect("each atomic type has arithmetic"), element }
    }

    /// The mode that CTRL selects; `None` if stores overwrite.
    pub fn from_control_register(machine: &Machine) -> Step<Option<Self>> {
        let word = machine.core.control_register as i64;
        let [ty, op] = [ctrl::ATOMIC_TYPE, ctrl::ATOMIC_OPERATION].map(|field| field.unpack_value(word));
        match (AccStoreAtomicType::from_value(ty as _), AccStoreAtomicOp::from_value(op as _)) {
            _ if ty == 0 => Ok(None),
            (Some(ty), Some(op)) => Ok(Some(Self::new(ty, op))),
            _ => machine.fail(format_args!("CTRL selects the undefined atomic type {ty} or operation {op}")),
        }
    }
}

impl Machine<'_> {
    /// Writes `bytes`, the concatenated bursts of `region`, or combines them with its contents.
    pub fn store_region(&mut self, region: Region, bytes: &[u8], atomic: Option<AtomicStore>) -> Step {
        let Some(AtomicStore { kernel, element }) = atomic else { return self.write_region(region, bytes) };
        let element_bytes = element.get_byte_size();
        if !region.burst_bytes.is_multiple_of(element_bytes) {
            let burst_bytes = region.burst_bytes;
            return self.fail(format_args!("an atomic store of {element} has a burst of {burst_bytes} bytes"));
        }
        self.check_alignment(region.start, element_bytes as i64)?;
        self.update_atomically(region, &mut |contents, offset| {
            kernel.apply_in_place(contents, &bytes[offset..][..contents.len()]);
        })
    }
}
