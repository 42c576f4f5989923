//! Builds a kernel and its inputs. The value `%name` has the type `!name`, and `%c5`, `%l5` and `%w5` are the constant 5
//! as an `index`, an `i64` and an `i32`.

use std::collections::BTreeSet;

use half::{bf16, f16};

use crate::common::{Input, Outputs, Stage, expect_error, run_kernel};

pub const BOTH_STAGES: &[Stage] = &[Stage::Prepared, Stage::Lowered];
/// For the forms that the compiler rejects.
pub const TILE_STAGE: &[Stage] = &[Stage::Prepared];

pub const DN: &str = ", blayout=col_major";
pub const NZ: &str = ", blayout=col_major, slayout=row_major";
pub const ZN: &str = ", slayout=col_major";
pub const ZZ: &str = ", slayout=row_major";
pub const ACC: &str = ", blayout=col_major, slayout=row_major, fractal=1024";
/// The initial value of each element of an output.
pub const UNWRITTEN: f64 = 99.0;

pub type Shape = [usize; 2];

/// The row-major elements of a matrix.
pub fn tabulate([row_count, column_count]: Shape, get_element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..row_count * column_count).map(|index| get_element(index / column_count, index % column_count)).collect()
}

/// A matrix of `shape` that is [`UNWRITTEN`] outside its first `valid` rows and columns.
pub fn tabulate_within(shape: Shape, valid: Shape, get_element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    tabulate(
        shape,
        |row, column| if row < valid[0] && column < valid[1] { get_element(row, column) } else { UNWRITTEN },
    )
}

/// An integer from -4 to 4, without a short period along either axis.
pub fn get_small_value(row: usize, column: usize) -> f64 {
    ((row * 131 + column * 71 + row * column * 7) % 251 % 9) as f64 - 4.0
}

/// An integer that identifies the position in a matrix of up to 1000 columns.
pub fn get_position_value(row: usize, column: usize) -> f64 {
    (row * 1000 + column) as f64
}

fn encode_element(element: &str, value: f64) -> Vec<u8> {
    match element {
        "f32" => (value as f32).to_le_bytes().into(),
        "f16" => f16::from_f64(value).to_le_bytes().into(),
        "bf16" => bf16::from_f64(value).to_le_bytes().into(),
        "i16" => (value as i16).to_le_bytes().into(),
        "i32" => (value as i32).to_le_bytes().into(),
        "i64" => (value as i64).to_le_bytes().into(),
        // The high byte of an `f16`.
        "f8E5M2" => vec![f16::from_f64(value).to_le_bytes()[1]],
        _ => vec![value as i64 as u8],
    }
}

#[derive(Default, Clone)]
pub struct Kernel {
    pub is_a3: bool,
    aliases: String,
    parameters: Vec<String>,
    inputs: Vec<Input>,
    /// The element type of each buffer.
    elements: Vec<&'static str>,
    /// The operands of the dynamic sizes.
    size_casts: String,
    body: String,
    /// The body of the cube core's function, if the kernel has one for each core.
    cube_body: Option<String>,
}

impl Kernel {
    pub fn add_text(&mut self, text: &str) {
        self.body += &format!("{text}\n");
    }

    pub fn add_alias(&mut self, name: &str, ty: &str) {
        self.aliases += &format!("!{name} = {ty}\n");
    }

    /// Makes the ops so far those of the cube core, and the following ones those of the vector cores.
    pub fn end_cube_function(&mut self) {
        self.cube_body = Some(std::mem::take(&mut self.body));
    }

    /// Returns the index of the buffer, whose pointer is `%p` and that index.
    pub fn add_buffer(&mut self, element: &'static str, values: &[f64]) -> usize {
        let index = self.elements.len();
        self.parameters.push(format!("%p{index}: !pto.ptr<{element}>"));
        self.inputs.push(Input::Buffer(values.iter().flat_map(|&value| encode_element(element, value)).collect()));
        self.elements.push(element);
        index
    }

    pub fn add_output(&mut self, element: &'static str, element_count: usize) -> usize {
        self.add_buffer(element, &vec![UNWRITTEN; element_count])
    }

    /// An `index` that the compiler does not know.
    pub fn add_dynamic_size(&mut self, value: i64) -> String {
        let index = self.parameters.len();
        self.parameters.push(format!("%argument{index}: i32"));
        self.inputs.push(Input::Integer(value));
        self.size_casts += &format!("%size{index} = arith.index_cast %argument{index} : i32 to index\n");
        format!("%size{index}")
    }

    pub fn add_tile_type(&mut self, name: &str, space: &str, [rows, columns]: Shape, element: &str, parameters: &str) {
        self.add_alias(name, &format!("!pto.tile_buf<{space}, {rows}x{columns}x{element}{parameters}>"));
    }

    pub fn add_tile(&mut self, name: &str, space: &str, shape: Shape, element: &str, parameters: &str) {
        self.add_tile_type(name, space, shape, element, parameters);
        self.add_text(&format!("%{name} = pto.alloc_tile : !{name}"));
    }

    /// `shapes` has the physical and the valid shape. The compiler does not know the second.
    pub fn add_dynamic_tile(&mut self, name: &str, space: &str, shapes: [Shape; 2], element: &str, parameters: &str) {
        self.add_tile_type(name, space, shapes[0], element, &format!(", valid=?x?{parameters}"));
        let [rows, columns] = shapes[1].map(|size| self.add_dynamic_size(size as i64));
        self.add_text(&format!("%{name} = pto.alloc_tile valid_row = {rows} valid_col = {columns} : !{name}"));
    }

    /// A partition of `sizes` at `offsets`. `layout` is the attribute that its types have, if any. Returns its name.
    pub fn add_view(&mut self, buffer: usize, [offsets, sizes, strides]: [&[usize]; 3], layout: &str) -> String {
        let name = format!("view{}", self.aliases.len());
        let format_list =
            |values: &[usize]| values.iter().map(|value| format!("%c{value}")).collect::<Vec<_>>().join(", ");
        let ends: Vec<_> = offsets.iter().zip(sizes).map(|(offset, size)| offset + size).collect();
        let [offsets, ends, size_list, strides] = [offsets, &ends, sizes, strides].map(format_list);
        let separator = if layout.is_empty() { "" } else { ", " };
        let contents = format!("{}{}{separator}{layout}", "?x".repeat(sizes.len()), self.elements[buffer]);
        self.add_alias(&name, &format!("!pto.partition_tensor_view<{contents}>"));
        self.add_alias(&format!("{name}_parent"), &format!("!pto.tensor_view<{contents}>"));
        self.add_text(&format!(
            "%{name}_parent = pto.make_tensor_view %p{buffer}, shape = [{ends}], strides = [{strides}] : !{name}_parent
             %{name} = pto.partition_view %{name}_parent, offsets = [{offsets}], sizes = [{size_list}] : !{name}_parent -> !{name}"
        ));
        name
    }

    pub fn add_dense_view(&mut self, buffer: usize, sizes: &[usize], layout: &str) -> String {
        let strides: Vec<_> = (0..sizes.len()).map(|axis| sizes[axis + 1..].iter().product()).collect();
        self.add_view(buffer, [&vec![0; sizes.len()], sizes, &strides], layout)
    }

    /// An op of the form `ins(...) outs(...)`. An operand that starts with `%` is an `index`.
    pub fn add_op(&mut self, name: &str, sources: &[&str], destination: &str, attributes: &str) {
        let values: Vec<_> = sources.iter().map(|name| format!("%{}", name.trim_start_matches('%'))).collect();
        let types: Vec<_> = sources
            .iter()
            .map(|name| if name.starts_with('%') { "index".into() } else { format!("!{name}") })
            .collect();
        let [values, types] = [values, types].map(|list| list.join(", "));
        self.add_text(&format!(
            "pto.{name} ins({values} : {types}) outs(%{destination} : !{destination}) {attributes}"
        ));
    }

    /// Loads `tile` from a new row-major buffer.
    pub fn load_matrix(
        &mut self,
        tile: &str,
        element: &'static str,
        shape: Shape,
        get_element: impl Fn(usize, usize) -> f64,
    ) {
        let buffer = self.add_buffer(element, &tabulate(shape, get_element));
        let view = self.add_dense_view(buffer, &shape, "");
        self.add_op("tload", &[&view], tile, "");
    }

    /// Stores `tile` to a new row-major buffer, and returns its index.
    pub fn store_matrix(&mut self, tile: &str, element: &'static str, shape: Shape) -> usize {
        let buffer = self.add_output(element, shape[0] * shape[1]);
        let view = self.add_dense_view(buffer, &shape, "");
        self.add_op("tstore", &[tile], &view, "");
        buffer
    }

    fn format_function(&self, body: &str) -> String {
        let words = body.split('%').map(|rest| rest.split(|symbol: char| !symbol.is_alphanumeric()).next().unwrap());
        let mut constants = String::new();
        for word in BTreeSet::from_iter(words) {
            for (prefix, ty) in [("c", "index"), ("l", "i64"), ("w", "i32")] {
                if let Some(Ok(value)) = word.strip_prefix(prefix).map(str::parse::<i64>) {
                    constants += &format!("%{word} = arith.constant {value} : {ty}\n");
                }
            }
        }
        let parameters = self.parameters.join(", ");
        format!(
            "func.func @kernel({parameters}) attributes {{pto.kernel}} {{\n{constants}{}{body}return\n}}\n",
            self.size_casts
        )
    }

    fn format_module(&self) -> String {
        let target = format!("pto.target_arch = \"{}\"", if self.is_a3 { "a3" } else { "a5" });
        let format_core = |core, body| {
            format!(
                "module attributes {{{target}, pto.kernel_kind = #pto.kernel_kind<{core}>}} {{\n{}}}\n",
                self.format_function(body)
            )
        };
        let contents = match &self.cube_body {
            Some(cube_body) => format_core("cube", cube_body) + &format_core("vector", &self.body),
            None => self.format_function(&self.body),
        };
        format!("{}module attributes {{{target}}} {{\n{contents}}}\n", self.aliases)
    }

    #[track_caller]
    pub fn run_at(&self, stage: Stage) -> Outputs {
        run_kernel(&self.format_module(), stage, &self.inputs)
    }

    /// `expected` has the index and the elements of each buffer to compare.
    #[track_caller]
    pub fn assert_outputs(&self, stages: &[Stage], expected: &[(usize, Vec<f64>)]) {
        for &stage in stages {
            let outputs = self.run_at(stage);
            for (buffer, values) in expected {
                let encoded: Vec<_> =
                    values.iter().map(|&value| encode_element(self.elements[*buffer], value)).collect();
                let actual: Vec<_> = outputs.buffers[*buffer].chunks(encoded[0].len()).collect();
                assert_eq!(actual.len(), values.len());
                if let Some(index) = (0..values.len()).find(|&index| actual[index] != encoded[index]) {
                    let text = self.format_module();
                    panic!(
                        "{stage:?}: element {index} of buffer {buffer} is {:?}; expected {}\n{text}",
                        actual[index], values[index]
                    );
                }
            }
        }
    }

    #[track_caller]
    pub fn assert_error(&self, expected: &str) {
        let message = expect_error(&self.format_module(), Stage::Prepared, &self.inputs);
        assert!(message.contains(expected), "{message}");
    }
}
