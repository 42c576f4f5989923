//! Reads of an accumulator through the fixpipe, which converts, scales and applies ReLU.

use ptobc::schema::cases::{ReluPreMode, StPhase};
use ptobc::schema::{Pipe, fields};

use super::{Matrix, Tile, TileOperand};
use crate::element::ElementType;
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::ops::cube::{FixpipeConversion, Quantization, Relu};
use crate::program::{OpContext, Result, Scalar};

/// The source of the fixpipe's scales.
#[derive(Clone, Copy)]
pub enum Scales {
    None,
    Word(u64),
    /// The address of a word for each column.
    Table(Address),
}

#[derive(Clone, Copy)]
pub struct Epilogue {
    pub result_type: ElementType,
    pub scales: Scales,
    pub has_relu: bool,
    pub has_unit_flag: bool,
}

/// The fixpipe operands and attributes of a move or store.
#[derive(Clone, Copy)]
pub struct EpilogueOperands {
    result_type: ElementType,
    word: Option<Scalar>,
    table: Option<TileOperand>,
    has_relu: bool,
    has_unit_flag: bool,
}

impl EpilogueOperands {
    pub fn resolve(context: &mut OpContext, source_type: ElementType, result_type: ElementType) -> Result<Self> {
        let has_unit_flag =
            context.find_case(fields::ST_PHASE)?.is_some_and(|phase: StPhase| phase != StPhase::Unspecified);
        let word = context.get_optional(fields::PRE_QUANT_SCALAR, OpContext::get_scalar)?;
        let table = context.get_optional(fields::FP, OpContext::get_tile)?;
        let has_relu = match context.find_case(fields::RELU_PRE_MODE)? {
            None | Some(ReluPreMode::NoRelu) => false,
            Some(ReluPreMode::NormalRelu) => true,
            Some(_) => {
                return context.reject("its `reluPreMode` must be `no_relu` or `normal_relu`: it has no slope operand");
            }
        };
        let is_scaled = word.is_some() || table.is_some();
        if !FixpipeConversion::supports_types(source_type, result_type, is_scaled) {
            let preposition = if is_scaled { "with" } else { "without" };
            return context.reject(format_args!(
                "the simulator does not convert {source_type} to {result_type} {preposition} a scale"
            ));
        }
        Ok(Self { result_type, word, table, has_relu, has_unit_flag })
    }

    pub fn get_epilogue(&self, machine: &Machine) -> Epilogue {
        let scales = match (self.word, self.table) {
            (Some(word), _) => Scales::Word(machine.get_bits(word)),
            (_, Some(table)) => Scales::Table(machine.get_tile(table).address),
            _ => Scales::None,
        };
        Epilogue { result_type: self.result_type, scales, has_relu: self.has_relu, has_unit_flag: self.has_unit_flag }
    }
}

impl Machine<'_> {
    /// The converted `shape` rows and columns of `tile` that start at `origin`.
    pub fn read_accumulator(
        &mut self,
        tile: &Tile,
        origin: [usize; 2],
        shape: [usize; 2],
        epilogue: Epilogue,
    ) -> Step<Matrix> {
        if shape.contains(&0) {
            return Ok(Matrix::new_zeroed(epilogue.result_type, shape));
        }
        if epilogue.has_unit_flag {
            self.synchronize_unit_flag(Pipe::Fix);
        }
        let matrix = self.read_window(tile, origin, shape)?;
        let quantization = match epilogue.scales {
            Scales::None => Quantization::None,
            Scales::Word(word) => Quantization::Scalar(word),
            Scales::Table(address) => {
                let bytes = self.read_region(Region::new_contiguous(address, shape[1] * size_of::<u64>()))?;
                Quantization::PerColumn(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
            }
        };
        let conversion = FixpipeConversion {
            result_type: epilogue.result_type,
            quantization,
            relu: if epilogue.has_relu { Relu::Normal } else { Relu::None },
            clip_bits: None,
            control_register: self.core.control_register,
        };
        conversion.convert_matrix(self, matrix)
    }

    /// Writes the first half of `matrix` along `axis` to `tile` of vector core 0, and the second to that of core 1.
    pub fn write_halves(&mut self, tile: &Tile, origin: [usize; 2], matrix: &Matrix, axis: usize) -> Step {
        let mut shape = matrix.shape;
        if !shape[axis].is_multiple_of(2) {
            return self.fail(format_args!("it cannot split {} {} evenly", shape[axis], ["rows", "columns"][axis]));
        }
        shape[axis] /= 2;
        let chunk_bytes = [matrix.bytes.len(), matrix.get_row_bytes()][axis] / 2;
        for subblock in 0..crate::machine::SUBBLOCK_COUNT {
            let chunks: Vec<_> = matrix.bytes.chunks(chunk_bytes.max(1)).skip(subblock.into()).step_by(2).collect();
            let half = Matrix { element: matrix.element, shape, bytes: chunks.concat() };
            self.write_window(&tile.to_subblock(subblock), origin, &half)?;
        }
        Ok(())
    }
}

impl Tile {
    /// The tile at the same address in the vector buffer of `subblock`.
    #[must_use]
    pub fn to_subblock(mut self, subblock: u8) -> Self {
        self.address.memory = crate::memory::MemoryId::Vector(subblock);
        self
    }
}
