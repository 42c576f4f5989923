//! Global memory: buffers, the tensors within them, and loads and stores of vector tiles.

use super::generator::Generator;
use super::range::Range;
use super::scalars::{Index, PARAMETER_BUDGET};
use super::tiles::{Tile, TileType};
use super::writer::Value;
use super::{Argument, Buffer, ElementType};

/// Every element type represents these.
const INPUT_MAGNITUDES: &[i64] = &[3, 7, 15, 100];
/// The initial value of each byte of an output.
const OUTPUT_FILL_BYTE: u8 = 0x5A;

pub struct Pointer {
    value: Value,
    element: ElementType,
    argument_index: usize,
}

/// How a kernel uses a tensor, with the range of all values that the tensor ever contains.
#[derive(Clone, Copy)]
pub enum Access {
    Input(Range),
    InputOutput(Range),
    Output,
}

/// A row-major matrix in a buffer. Tensors do not overlap.
#[derive(Clone, Copy)]
pub struct Tensor {
    pub pointer: Value,
    pub element: ElementType,
    /// The offset of its first element from `pointer`.
    pub start: i64,
    pub shape: [i64; 2],
    pub row_stride: i64,
    pub range: Range,
    pub is_writable: bool,
}

impl Tensor {
    fn can_contain(&self, ty: &TileType) -> bool {
        self.element == ty.element && (0..2).all(|axis| ty.valid[axis].max <= self.shape[axis])
    }
}

impl Generator<'_, '_> {
    /// Returns the index in `self.pointers` of the buffer for a new tensor.
    fn choose_pointer(&mut self, element: ElementType) -> usize {
        let candidates: Vec<_> =
            (0..self.pointers.len()).filter(|&index| self.pointers[index].element == element).collect();
        let argument_index = self.writer.arguments.len();
        if !candidates.is_empty() && (argument_index >= PARAMETER_BUDGET || self.choices.choose_one_in(3)) {
            return self.choices.choose_item(&candidates);
        }
        let buffer = Argument::Buffer(Buffer { element_type: element, bytes: Vec::new() });
        let value = self.writer.add_parameter(format_args!("!pto.ptr<{element}, gm>"), buffer);
        self.pointers.push(Pointer { value, element, argument_index });
        self.pointers.len() - 1
    }

    /// Appends a tensor to a buffer. The rows of one with several columns may have gaps between them.
    pub fn create_tensor(&mut self, element: ElementType, shape: [i64; 2], access: Access) -> Tensor {
        let gap = if shape[1] > 1 { self.choices.choose_item(&[0, 0, 3, 16]) } else { 0 };
        let row_stride = shape[1] + gap;
        let pointer_index = self.choose_pointer(element);
        let pointer = &self.pointers[pointer_index];
        let Argument::Buffer(Buffer { bytes, .. }) = &mut self.writer.arguments[pointer.argument_index] else {
            unreachable!("the argument of a pointer is a buffer")
        };
        let element_bytes = element.get_byte_size();
        let start = bytes.len() / element_bytes;
        let length = (shape[0] * row_stride) as usize;
        let range = match access {
            Access::Input(range) | Access::InputOutput(range) => {
                for _ in 0..length {
                    let bits = element.encode_integer(self.data_rng.i64(range.min..=range.max));
                    bytes.extend_from_slice(&bits.to_le_bytes()[..element_bytes]);
                }
                range
            }
            Access::Output => Range::from_magnitude(element.get_exact_limit()),
        };
        // Each tensor starts at a multiple of 32 bytes.
        bytes.resize(((start + length) * element_bytes).next_multiple_of(32), OUTPUT_FILL_BYTE);
        let is_writable = !matches!(access, Access::Input(_));
        let tensor =
            Tensor { pointer: pointer.value, element, start: start as i64, shape, row_stride, range, is_writable };
        if !matches!(access, Access::Output) {
            self.tensors.push(tensor);
        }
        tensor
    }

    pub fn choose_tensor(&mut self, is_candidate: impl Fn(&Tensor) -> bool) -> Option<Tensor> {
        let candidates: Vec<_> = self.tensors.iter().copied().filter(is_candidate).collect();
        self.choices.choose_recent(&candidates)
    }

    /// Emits the view of the window of `tensor` that has `offsets` and `sizes`.
    pub fn emit_window(&mut self, tensor: &Tensor, offsets: [Index; 2], sizes: [Index; 2]) -> Value {
        // A constant size of a view must be positive. The tile's valid shape then limits the move.
        let zero = self.writer.get_index_constant(0);
        let sizes = sizes.map(|size| if size.value == zero { self.get_index(size.max) } else { size });
        let element = tensor.element;
        let mut pointer = tensor.pointer;
        if tensor.start > 0 {
            let start = self.writer.get_index_constant(tensor.start);
            let ty = self.writer.get_type(pointer);
            pointer = self.writer.define_value(format_args!("pto.addptr {pointer}, {start} : {ty}, index ->"), &ty);
        }
        let has_dynamic_stride = tensor.shape[1] > 1 && self.choices.choose_one_in(8);
        let stride = if has_dynamic_stride {
            self.create_index_parameter(tensor.row_stride)
        } else {
            self.get_index(tensor.row_stride)
        };
        let [rows, columns, one] =
            [tensor.shape[0], tensor.shape[1], 1].map(|size| self.writer.get_index_constant(size));
        let view_type = format!("!pto.tensor_view<?x?x{element}>");
        let op = format!(
            "pto.make_tensor_view {pointer}, shape = [{rows}, {columns}], strides = [{}, {one}] :",
            stride.value
        );
        let view = self.writer.define_value(op, &view_type);
        let [row, column] = offsets.map(|offset| offset.value);
        let [height, width] = sizes.map(|size| size.value);
        let op = format!(
            "pto.partition_view {view}, offsets = [{row}, {column}], sizes = [{height}, {width}] : {view_type} ->"
        );
        let [height, width] = sizes.map(|size| if size.is_constant { size.max.to_string() } else { "?".into() });
        self.writer.define_value(op, format_args!("!pto.partition_tensor_view<{height}x{width}x{element}>"))
    }

    pub fn choose_window(&mut self, tensor: &Tensor, sizes: [Index; 2]) -> Value {
        let offsets = [0, 1].map(|axis| self.choose_index(0, tensor.shape[axis] - sizes[axis].max));
        self.emit_window(tensor, offsets, sizes)
    }

    /// Returns a new tensor with its own rows for each iteration, and the window of the current iteration.
    pub fn create_iteration_window(
        &mut self,
        element: ElementType,
        sizes: [Index; 2],
        access: Access,
    ) -> (Tensor, Value) {
        let iteration = self.region.iteration;
        let tensor = self.create_tensor(element, [(iteration.max + 1) * sizes[0].max, sizes[1].max], access);
        let offsets = [self.scale_index(iteration, sizes[0].max), self.get_index(0)];
        (tensor, self.emit_window(&tensor, offsets, sizes))
    }

    /// Creates a tensor that is a little larger than the valid shape of `ty`.
    fn create_tensor_around(&mut self, ty: &TileType, access: Access) -> Tensor {
        let extra_rows = self.choices.choose_integer(0..=4);
        let extra_columns = if ty.is_column { 0 } else { self.choices.choose_item(&[0, 0, 5, 32]) };
        self.create_tensor(ty.element, [ty.valid[0].max + extra_rows, ty.valid[1].max + extra_columns], access)
    }

    pub fn choose_input_range(&mut self) -> Range {
        Range::from_magnitude(self.choices.choose_item(INPUT_MAGNITUDES))
    }

    /// Chooses a window of values within `domain` for a tile of type `ty`, and returns it with their range.
    pub fn choose_input_window(&mut self, ty: &TileType, domain: Range) -> (Value, Range) {
        let is_candidate = |tensor: &Tensor| {
            tensor.can_contain(ty) && domain.contains_range(tensor.range) && (!ty.is_column || tensor.row_stride == 1)
        };
        let reused = if self.choices.choose_one_in(2) { self.choose_tensor(is_candidate) } else { None };
        let tensor = reused.unwrap_or_else(|| {
            let access =
                if self.choices.choose_one_in(3) { Access::InputOutput(domain) } else { Access::Input(domain) };
            self.create_tensor_around(ty, access)
        });
        (self.choose_window(&tensor, ty.valid), tensor.range)
    }

    /// Loads values within `domain` into a new tile.
    pub fn load_tile(&mut self, ty: TileType, domain: Range) -> Tile {
        let (window, range) = self.choose_input_window(&ty, domain);
        let tile = self.allocate_tile(ty);
        self.emit_op("tload", &[], &[window], &tile, range);
        tile
    }

    fn emit_store(&mut self, tile: &Tile, window: Value) {
        let source = self.record_read(tile);
        self.writer.write_tile_op("tstore", &[source], window);
    }

    /// Stores `tile` where nothing overwrites it.
    pub fn store_output(&mut self, tile: Tile) {
        let has_signed_zero = self.get_range(&tile).has_signed_zero;
        let row_major = if tile.ty.is_column && has_signed_zero { self.broadcast_column(&tile) } else { tile };
        let source = self.clear_zero_signs(row_major);
        let (_, window) = self.create_iteration_window(source.ty.element, source.ty.valid, Access::Output);
        self.emit_store(&source, window);
    }
}

pub fn generate_load(generator: &mut Generator) -> Option<()> {
    let template = if generator.choices.choose_one_in(2) { generator.choose_source(ElementType::ALL) } else { None };
    let ty = template.map(|tile| tile.ty).filter(|ty| !ty.has_zero_padding).unwrap_or_else(|| {
        let element = generator.choices.choose_item(ElementType::ALL);
        generator.choose_tile_type(element)
    });
    let domain = generator.choose_input_range();
    let (window, range) = generator.choose_input_window(&ty, domain);
    let destination = generator.choose_destination(ty, range, &[], &[]);
    generator.emit_op("tload", &[], &[window], &destination, range);
    Some(())
}

pub fn generate_store(generator: &mut Generator) -> Option<()> {
    let tile = generator.choose_tile(|_, _| true)?;
    generator.store_output(tile);
    Some(())
}

/// Stores a tile to a tensor that the kernel also reads, and loads a window that may overlap it, before or after.
pub fn generate_store_and_reload(generator: &mut Generator) -> Option<()> {
    let tile = generator.choose_tile(|generator, tile| {
        !tile.ty.is_column && !tile.ty.has_zero_padding && !generator.get_range(tile).has_fraction
    })?;
    let ty = tile.ty;
    let range = generator.get_range(&tile);
    let reused = generator.choose_tensor(|tensor| tensor.is_writable && tensor.can_contain(&ty));
    let tensor = reused
        .unwrap_or_else(|| generator.create_tensor_around(&ty, Access::InputOutput(Range::new(range.min, range.max))));
    let source = generator.clamp_tile(tile, tensor.range);
    let is_load_first = generator.choices.choose_one_in(3);
    for is_load in [is_load_first, !is_load_first] {
        let window = generator.choose_window(&tensor, ty.valid);
        if is_load {
            let pending_sources: &[&Tile] = if is_load_first { &[&source] } else { &[] };
            let destination = generator.choose_destination(ty, tensor.range, &[], pending_sources);
            generator.emit_op("tload", &[], &[window], &destination, tensor.range);
        } else {
            generator.emit_store(&source, window);
        }
    }
    Some(())
}
