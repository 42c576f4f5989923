//! Cube kernels: matmuls with loops over K. The operands are small integers, so every sum is exact.

use super::ElementType::{self, *};
use super::generator::Generator;
use super::range::Range;
use super::scalars::Index;
use super::tensors::{Access, Tensor};
use super::tiles::round_up;
use super::writer::Value;
use crate::target::FRACTAL_ROWS;

const OPERAND_RANGE: Range = Range::from_magnitude(3);
const BIAS_RANGE: Range = Range::from_magnitude(100);
const STEPS_PER_MATMUL: usize = 8;

const NZ_LAYOUT: &str = ", blayout=col_major, slayout=row_major";
const ZN_LAYOUT: &str = ", slayout=col_major";
const ACCUMULATOR_LAYOUT: &str = ", blayout=col_major, slayout=row_major, fractal=1024";

/// The memory and layout of the left and right operands. The K axis of operand `side` is `1 - side`.
const OPERAND_MEMORIES: [(&str, &str); 2] = [("left", NZ_LAYOUT), ("right", ZN_LAYOUT)];

/// The type of a tile whose shape is `valid`, rounded up to whole fractals.
fn format_type(memory: &str, element: ElementType, valid: [i64; 2], layout: &str) -> String {
    let [rows, columns] = valid.map(|size| round_up(size, FRACTAL_ROWS));
    format!("!pto.tile_buf<{memory}, {rows}x{columns}x{element}, valid={}x{}{layout}>", valid[0], valid[1])
}

/// Where the K loop takes the chunks of an operand from.
#[derive(Clone, Copy)]
enum OperandSource {
    /// A `mat` tile with all chunks.
    Resident(Value),
    /// A tensor, through a `mat` tile for one chunk.
    Streamed(Tensor, Value),
    /// A tensor, through two slots of a multi-tile buffer in `mat`.
    DoubleBuffered(Tensor, Value),
}

/// The left operand of a matmul that uses the result of an earlier one.
#[derive(Clone, Copy)]
struct Intermediate {
    source: OperandSource,
    element: ElementType,
    shape: [i64; 2],
}

struct Matmul {
    /// `tmatmul` or `tgemv`.
    op_name: &'static str,
    element: ElementType,
    /// The shape of one chunk of each operand.
    chunk_shapes: [[i64; 2]; 2],
    sources: [OperandSource; 2],
    /// The `left` and `right` tiles, unless each chunk allocates its own.
    operand_tiles: Option<[Value; 2]>,
    bias: Option<Value>,
    accumulator: Value,
}

impl Generator<'_, '_> {
    fn allocate_cube_tile(&mut self, ty: String) -> Value {
        self.writer.define_value("pto.alloc_tile :", ty)
    }

    fn allocate_operand_tiles(&mut self, element: ElementType, shapes: [[i64; 2]; 2]) -> [Value; 2] {
        [0, 1].map(|side| {
            let (memory, layout) = OPERAND_MEMORIES[side];
            self.allocate_cube_tile(format_type(memory, element, shapes[side], layout))
        })
    }

    fn create_operand_source(&mut self, element: ElementType, shape: [i64; 2], chunk_shape: [i64; 2]) -> OperandSource {
        let access = Access::Input(OPERAND_RANGE);
        let chunk_type = format_type("mat", element, chunk_shape, NZ_LAYOUT);
        match self.choices.choose_integer(0..=2) {
            0 => {
                let tensor = self.create_tensor(element, [shape[0] + 3, shape[1]], access);
                let sizes = shape.map(|size| self.get_index(size));
                let window = self.choose_window(&tensor, sizes);
                let tile = self.allocate_cube_tile(format_type("mat", element, shape, NZ_LAYOUT));
                self.writer.write_tile_op("tload", &[window], tile);
                OperandSource::Resident(tile)
            }
            1 => {
                OperandSource::Streamed(self.create_tensor(element, shape, access), self.allocate_cube_tile(chunk_type))
            }
            _ => OperandSource::DoubleBuffered(
                self.create_tensor(element, shape, access),
                self.emit_multi_tile(&chunk_type, "", 2),
            ),
        }
    }

    /// Loads a row of `length` elements into the bias table.
    fn load_bias(&mut self, element: ElementType, length: i64) -> Value {
        let sizes = [1, length].map(|size| self.get_index(size));
        let (_, window) = self.create_iteration_window(element, sizes, Access::Input(BIAS_RANGE));
        let [staged, bias] = ["mat", "bias"]
            .map(|memory| self.allocate_cube_tile(format!("!pto.tile_buf<{memory}, 1x{length}x{element}>")));
        self.writer.write_tile_op("tload", &[window], staged);
        self.writer.write_tile_op("tmov", &[staged], bias);
        bias
    }

    /// Moves chunk number `chunk` of both operands to `left` and `right` tiles.
    fn move_chunk(&mut self, matmul: &Matmul, chunk: Index) -> [Value; 2] {
        let tiles =
            matmul.operand_tiles.unwrap_or_else(|| self.allocate_operand_tiles(matmul.element, matmul.chunk_shapes));
        for (side, tile) in tiles.into_iter().enumerate() {
            let shape = matmul.chunk_shapes[side];
            let mut offsets = [self.get_index(0); 2];
            offsets[1 - side] = self.scale_index(chunk, shape[1 - side]);
            let (tensor, staged) = match matmul.sources[side] {
                OperandSource::Resident(source) => {
                    self.writer.write_tile_op("textract", &[source, offsets[0].value, offsets[1].value], tile);
                    continue;
                }
                OperandSource::Streamed(tensor, staged) => (tensor, staged),
                OperandSource::DoubleBuffered(tensor, buffer) => {
                    let slot = self.wrap_index(chunk, 2);
                    (tensor, self.emit_slot(buffer, slot, &format_type("mat", matmul.element, shape, NZ_LAYOUT)))
                }
            };
            let sizes = shape.map(|size| self.get_index(size));
            let window = self.emit_window(&tensor, offsets, sizes);
            self.writer.write_tile_op("tload", &[window], staged);
            self.writer.write_tile_op("tmov", &[staged], tile);
        }
        tiles
    }

    fn emit_first_matmul(&mut self, matmul: &Matmul, [left, right]: [Value; 2]) {
        match matmul.bias {
            Some(bias) => {
                self.writer.write_tile_op(&format!("{}.bias", matmul.op_name), &[left, right, bias], matmul.accumulator)
            }
            None => self.writer.write_tile_op(matmul.op_name, &[left, right], matmul.accumulator),
        }
    }

    /// Multiplies `chunk_count` chunks. The first is either peeled from the loop, or a branch within it. Returns the
    /// accumulator, which the loop may carry.
    fn emit_chunk_loop(&mut self, matmul: &Matmul, chunk_count: i64) -> Option<Value> {
        let is_peeled = !self.choices.choose_one_in(2);
        let zero = self.get_index(0);
        if is_peeled {
            let operands = self.move_chunk(matmul, zero);
            self.emit_first_matmul(matmul, operands);
        }
        let count = chunk_count - i64::from(is_peeled);
        let trip_count =
            if self.choices.choose_one_in(3) { self.create_index_parameter(count) } else { self.get_index(count) };
        let header = self.create_loop(trip_count)?;
        let initial_values: &[Value] =
            if is_peeled && self.choices.choose_one_in(2) { &[matmul.accumulator] } else { &[] };
        let results = self.emit_for(&header, initial_values, &mut |generator, counter, carried| {
            // A loop without iterations stays within the operands too.
            let chunk = generator.offset_index(counter, i64::from(is_peeled && count > 0));
            let [left, right] = generator.move_chunk(matmul, chunk);
            let accumulator = carried.first().copied().unwrap_or(matmul.accumulator);
            if !is_peeled {
                let is_first = generator.emit_comparison("cmpi eq", counter.value, zero.value);
                generator.writer.write_line(format_args!("scf.if {is_first} {{"));
                generator.emit_first_matmul(matmul, [left, right]);
                generator.writer.write_line("} else {");
            }
            generator.writer.write_tile_op(
                &format!("{}.acc", matmul.op_name),
                &[accumulator, left, right],
                accumulator,
            );
            if !is_peeled {
                generator.writer.write_line("}");
            }
            carried.to_vec()
        });
        Some(results.first().copied().unwrap_or(matmul.accumulator))
    }

    /// Stores an accumulator: as it is, narrowed, through a ReLU, or added to a tensor.
    fn store_accumulator(&mut self, accumulator: Value, element: ElementType, shape: [i64; 2]) {
        let (element, access, attributes) = match self.choices.choose_integer(0..=3) {
            1 if element == F32 => (Bf16, Access::Output, ""),
            2 => (element, Access::Output, "reluPreMode = #pto<relu_pre_mode normal_relu>"),
            3 => (element, Access::InputOutput(BIAS_RANGE), "atomicType = #pto<atomic_type atomic_add>"),
            _ => (element, Access::Output, ""),
        };
        let sizes = shape.map(|size| self.get_index(size));
        let (_, window) = self.create_iteration_window(element, sizes, access);
        self.writer.write_attributed_op("tstore", &[accumulator], window, ["", attributes]);
    }

    /// Narrows an `f32` accumulator to the left operand of another matmul, directly in `mat` or through global memory.
    /// Rounding leaves integers.
    fn create_intermediate(&mut self, accumulator: Value, shape: [i64; 2]) -> Intermediate {
        let element = self.choices.choose_item(&[F16, Bf16]);
        let tile = self.allocate_cube_tile(format_type("mat", element, shape, NZ_LAYOUT));
        if self.choices.choose_one_in(2) {
            let sizes = shape.map(|size| self.get_index(size));
            let (_, window) = self.create_iteration_window(element, sizes, Access::Output);
            self.writer.write_tile_op("tstore", &[accumulator], window);
            self.writer.write_tile_op("tload", &[window], tile);
        } else {
            self.writer.write_tile_op("tmov", &[accumulator], tile);
        }
        Intermediate { source: OperandSource::Resident(tile), element, shape }
    }

    /// Emits a matmul and its store. Unless `left` is given, a second matmul may use the result.
    fn emit_matmul(&mut self, left: Option<Intermediate>) -> Option<()> {
        let element = left.map_or_else(|| self.choices.choose_item(&[F16, Bf16, F32, I8]), |left| left.element);
        let sum_element = if element == I8 { I32 } else { F32 };
        let unit = element.get_block_length().max(FRACTAL_ROWS);
        let n = unit * self.choices.choose_integer(1..=3);
        let (m, chunk_length, chunk_count) = match left {
            Some(left) => (left.shape[0], unit, left.shape[1] / unit),
            None => {
                let m = self.choices.choose_item(&[16, 32, 48, 5, 23, 1]);
                (m, unit * self.choices.choose_integer(1..=2), self.choices.choose_integer(1..=4))
            }
        };
        let k = chunk_length * chunk_count;
        let chunk_shapes = [[m, chunk_length], [chunk_length, n]];
        let left_source =
            left.map_or_else(|| self.create_operand_source(element, [m, k], chunk_shapes[0]), |left| left.source);
        let sources = [left_source, self.create_operand_source(element, [k, n], chunk_shapes[1])];
        let operand_tiles =
            (!self.choices.choose_one_in(3)).then(|| self.allocate_operand_tiles(element, chunk_shapes));
        let bias = self.choices.choose_one_in(3).then(|| self.load_bias(sum_element, n));
        let accumulator = self.allocate_cube_tile(format_type("acc", sum_element, [m, n], ACCUMULATOR_LAYOUT));
        let op_name = if m == 1 && !self.choices.choose_one_in(3) { "tgemv" } else { "tmatmul" };
        let matmul = Matmul { op_name, element, chunk_shapes, sources, operand_tiles, bias, accumulator };
        let result = self.emit_chunk_loop(&matmul, chunk_count)?;
        self.store_accumulator(result, sum_element, [m, n]);
        if left.is_none() && sum_element == F32 && self.choices.choose_one_in(3) {
            let intermediate = self.create_intermediate(result, [m, n]);
            self.emit_matmul(Some(intermediate))?;
        }
        Some(())
    }
}

/// Emits at least one matmul. Each may be in a loop of its own.
pub fn generate_matmuls(generator: &mut Generator) {
    generator.consume_steps(STEPS_PER_MATMUL);
    generator.emit_matmul(None);
    while generator.consume_steps(STEPS_PER_MATMUL) {
        let trip_count = generator.choose_trip_count();
        if let Some(header) = generator.create_loop(trip_count)
            && generator.choices.choose_one_in(2)
        {
            generator.emit_for(&header, &[], &mut |generator, _, _| {
                generator.emit_matmul(None);
                Vec::new()
            });
        } else {
            generator.emit_matmul(None);
        }
    }
}
