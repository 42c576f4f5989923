//! A test case: one op, the values of its operands, and its expected results.
//!
//! The kernel loads an image of the vector buffer, runs the op, and stores the image. Every byte that has no expected
//! value must be unchanged, unless it is in a scratch tile.

use ptosim::Options;

use crate::common::{Input, Stage, expect_error, run_kernel, try_run_kernel};
use crate::number::Element;

#[derive(Clone, Copy)]
pub struct Layout {
    pub shape: [usize; 2],
    pub valid: [usize; 2],
    pub is_column_major: bool,
}

impl Layout {
    pub fn new_dense(shape: [usize; 2]) -> Self {
        Self { shape, valid: shape, is_column_major: false }
    }

    /// Has one more row, and columns up to the next multiple of 32.
    pub fn new_padded(valid: [usize; 2]) -> Self {
        Self { shape: [valid[0] + 1, (valid[1] + 1).next_multiple_of(32)], valid, is_column_major: false }
    }

    pub fn new_column(row_count: usize) -> Self {
        Self { shape: [row_count.next_multiple_of(32), 1], valid: [row_count, 1], is_column_major: true }
    }

    /// Three rows of one register of `element` and a tail of 11 elements.
    pub fn new_wide(element: Element) -> Self {
        Self::new_padded([3, 256 / element.get_byte_size() + 11])
    }
}

pub struct Tile {
    pub name: &'static str,
    pub element: Element,
    /// The element type in the kernel, if it differs from the type of the test's values.
    pub declared_type: Option<&'static str>,
    pub layout: Layout,
    pub address: usize,
    is_scratch: bool,
    /// The byte offset in the image and the bits of each element that has an expected value.
    expected: Vec<(usize, u64)>,
}

impl Tile {
    fn list_elements(
        &self,
        origin: [usize; 2],
        shape: [usize; 2],
        get_value: &dyn Fn(usize, usize) -> f64,
    ) -> Vec<(usize, u64)> {
        let positions = (0..shape[0]).flat_map(|row| (0..shape[1]).map(move |column| (row, column)));
        let get_offset = |row, column| {
            self.address
                + ((origin[0] + row) * self.layout.shape[1] + origin[1] + column) * self.element.get_byte_size()
        };
        positions
            .map(|(row, column)| (get_offset(row, column), self.element.encode_value(get_value(row, column))))
            .collect()
    }

    fn get_end(&self) -> usize {
        self.address + self.layout.shape[0] * self.layout.shape[1] * self.element.get_byte_size()
    }
}

pub struct Case {
    /// `[a b]` expands to the operands and their types, `[a b | ATTRIBUTES]` has attributes between them, and `!a` is
    /// the type of `%a`.
    pub op: String,
    pub target: &'static str,
    pub tiles: Vec<Tile>,
    pub scalars: Vec<(&'static str, Element, f64)>,
    image: Vec<u8>,
    max_ulps: u64,
    has_dynamic_form: bool,
    is_lowered: bool,
}

impl Case {
    pub fn new(op: impl Into<String>) -> Self {
        let op = op.into();
        Self {
            op,
            target: "a5",
            tiles: vec![],
            scalars: vec![],
            image: vec![],
            max_ulps: 0,
            has_dynamic_form: true,
            is_lowered: true,
        }
    }

    /// Adds a tile whose bytes are large values of both signs.
    pub fn add_tile(mut self, name: &'static str, element: Element, layout: Layout) -> Self {
        let address = self.image.len();
        let tile = Tile { name, element, declared_type: None, layout, address, is_scratch: false, expected: vec![] };
        // A load of a whole register may extend past the tile.
        let end = tile.get_end().next_multiple_of(256) + 256;
        self.image.extend([[0x7B; 4], [0xF1; 4]].as_flattened().repeat((end - address) / 8));
        self.tiles.push(tile);
        self
    }

    pub fn add_scratch(mut self, name: &'static str, element: Element, layout: Layout) -> Self {
        self = self.add_tile(name, element, layout);
        self.tiles.last_mut().unwrap().is_scratch = true;
        self
    }

    pub fn add_source(
        mut self,
        name: &'static str,
        element: Element,
        layout: Layout,
        get_value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        self = self.add_tile(name, element, layout);
        let byte_size = element.get_byte_size();
        for (offset, bits) in self.tiles.last().unwrap().list_elements([0, 0], layout.valid, &get_value) {
            self.image[offset..][..byte_size].copy_from_slice(&bits.to_le_bytes()[..byte_size]);
        }
        self
    }

    /// Adds a source that ends where the vector buffer does. No tile may follow it.
    pub fn add_final_source(
        mut self,
        name: &'static str,
        element: Element,
        layout: Layout,
        get_value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        const VECTOR_BUFFER_BYTES: usize = 256 << 10;
        self.image.resize(VECTOR_BUFFER_BYTES - layout.shape[0] * layout.shape[1] * element.get_byte_size(), 0);
        self = self.add_source(name, element, layout, get_value);
        self.image.truncate(VECTOR_BUFFER_BYTES);
        self
    }

    pub fn add_result(
        self,
        name: &'static str,
        element: Element,
        layout: Layout,
        get_value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        self.add_tile(name, element, layout).expect_values(layout.valid, get_value)
    }

    /// Sets the expected values of the first `shape` rows and columns of the last tile.
    pub fn expect_values(self, shape: [usize; 2], get_value: impl Fn(usize, usize) -> f64) -> Self {
        self.expect_window([0, 0], shape, get_value)
    }

    /// `get_value` takes a position relative to `origin`.
    pub fn expect_window(
        mut self,
        origin: [usize; 2],
        shape: [usize; 2],
        get_value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let tile = self.tiles.last_mut().unwrap();
        tile.expected = tile.list_elements(origin, shape, &get_value);
        self
    }

    /// Declares the last tile with another element type of the same size.
    pub fn declare_type(mut self, declared_type: &'static str) -> Self {
        self.tiles.last_mut().unwrap().declared_type = Some(declared_type);
        self
    }

    pub fn add_scalar(mut self, name: &'static str, element: Element, value: f64) -> Self {
        self.scalars.push((name, element, value));
        self
    }

    pub fn allow_ulps(self, max_ulps: u64) -> Self {
        Self { max_ulps, ..self }
    }

    /// For an op that needs static valid shapes.
    pub fn skip_dynamic_form(self) -> Self {
        Self { has_dynamic_form: false, ..self }
    }

    /// For a form that the compiler does not expand.
    pub fn skip_lowering(self) -> Self {
        Self { is_lowered: false, ..self }
    }

    pub fn skip_lowering_if(self, is_rejected: bool) -> Self {
        if is_rejected { self.skip_lowering() } else { self }
    }

    pub fn select_a3(self) -> Self {
        Self { target: "a3", ..self.skip_lowering() }
    }

    fn build_kernel(&self, is_dynamic: bool) -> (String, Vec<Input>) {
        let (text, arguments) = self.format_kernel(self.image.len(), is_dynamic);
        (text, [vec![Input::Buffer(self.image.clone())], arguments].concat())
    }

    /// Runs the op before and after lowering: with static valid shapes and constant scalars, and with parameters for both.
    pub fn check_values(self) {
        for is_dynamic in [false, true].into_iter().take(1 + usize::from(self.has_dynamic_form)) {
            let (text, inputs) = self.build_kernel(is_dynamic);
            for stage in [Stage::Prepared, Stage::Lowered].into_iter().take(1 + usize::from(self.is_lowered)) {
                if let Err(message) = self.compare_image(&run_kernel(&text, stage, &inputs).buffers[0]) {
                    panic!("{stage:?}: {message}\n{text}");
                }
            }
        }
    }

    /// Runs the op with dynamic operands before lowering. It must fail, and without checks it must not panic.
    pub fn check_error(self, expected_message: &str) {
        let (text, inputs) = self.build_kernel(self.has_dynamic_form);
        let message = expect_error(&text, Stage::Prepared, &inputs);
        assert!(message.contains(expected_message), "{message}");
        if let Err(unchecked) =
            try_run_kernel(&text, Stage::Prepared, &inputs, &Options { checks: false, ..Options::default() })
        {
            assert_eq!(unchecked, message);
        }
    }

    fn compare_image(&self, actual: &[u8]) -> Result<(), String> {
        let mut expected_image = self.image.clone();
        for tile in &self.tiles {
            let byte_size = tile.element.get_byte_size();
            if tile.is_scratch {
                expected_image[tile.address..tile.get_end()].copy_from_slice(&actual[tile.address..tile.get_end()]);
            }
            for &(offset, expected_bits) in &tile.expected {
                let bytes = &actual[offset..][..byte_size];
                expected_image[offset..][..byte_size].copy_from_slice(bytes);
                let actual_bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                if actual_bits.abs_diff(expected_bits) > self.max_ulps {
                    let [expected, actual] = [expected_bits, actual_bits].map(|bits| tile.element.decode_bits(bits));
                    if !(expected.is_nan() && actual.is_nan()) {
                        let index = (offset - tile.address) / byte_size;
                        return Err(format!(
                            "element {index} of `%{}`: expected {expected:?}, actual {actual:?}",
                            tile.name
                        ));
                    }
                }
            }
        }
        if expected_image == actual {
            return Ok(());
        }
        let offset = expected_image.iter().zip(actual).position(|(expected, actual)| expected != actual);
        Err(format!("the op wrote to byte {offset:?}, which is outside its results"))
    }
}
