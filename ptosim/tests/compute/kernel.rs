//! The text of a test case's kernel.

use crate::case::{Case, Tile};
use crate::common::Input;
use crate::number::Element;

fn format_tile_type(tile: &Tile, is_dynamic: bool) -> String {
    let [row_count, column_count] = tile.layout.shape;
    let element = tile.declared_type.map_or(tile.element.get_name(), str::to_owned);
    let valid = tile.layout.valid.map(|size| if is_dynamic { "?".into() } else { size.to_string() }).join("x");
    let layout = if tile.layout.is_column_major { ", blayout=col_major" } else { "" };
    format!("!pto.tile_buf<vec, {row_count}x{column_count}x{element}, valid={valid}{layout}>")
}

fn expand_operand_lists(op: &str) -> String {
    let mut op = op.to_owned();
    // The brackets of a subview start with a value or a number.
    let starts_list = |text: &str| text[1..].starts_with(char::is_alphabetic);
    while let Some((start, _)) = op.match_indices('[').find(|&(start, _)| starts_list(&op[start..])) {
        let end = start + op[start..].find(']').unwrap();
        let list = &op[start + 1..end];
        let (names, attributes) = list
            .split_once(" | ")
            .map_or((list, String::new()), |(names, attributes)| (names, format!(" {{{attributes}}}")));
        let operands = format!("%{}{attributes} : !{}", names.replace(' ', ", %"), names.replace(' ', ", !"));
        op.replace_range(start..=end, &operands);
    }
    op
}

impl Case {
    /// The kernel, and its arguments after the first, which is an image of `byte_count` bytes.
    pub fn format_kernel(&self, byte_count: usize, is_dynamic: bool) -> (String, Vec<Input>) {
        let mut aliases = format!("!image = !pto.tile_buf<vec, 1x{byte_count}xui8>\n");
        let mut parameters = String::from("%buffer: !pto.ptr<ui8, gm>");
        let mut arguments = Vec::new();
        let mut declarations = String::new();
        for tile @ Tile { name, address, .. } in &self.tiles {
            aliases += &format!("!{name} = {}\n", format_tile_type(tile, is_dynamic));
            let mut valid_operands = String::new();
            if is_dynamic {
                parameters += &format!(", %{name}_rows: index, %{name}_columns: index");
                arguments.extend(tile.layout.valid.map(|size| Input::Integer(size as i64)));
                valid_operands = format!("valid_row = %{name}_rows valid_col = %{name}_columns ");
            }
            declarations += &format!("%{name}_address = arith.constant {address} : i64\n");
            declarations += &format!("%{name} = pto.alloc_tile addr = %{name}_address {valid_operands}: !{name}\n");
        }
        for &(name, element, value) in &self.scalars {
            aliases += &format!("!{name} = {}\n", element.get_name());
            // A constant cannot be unsigned.
            if is_dynamic || matches!(element, Element::Unsigned(_)) {
                parameters += &format!(", %{name}: !{name}");
                arguments.push(if element.is_float() { Input::Float(value) } else { Input::Integer(value as i64) });
            } else {
                declarations += &format!("%{name} = arith.constant {:#X} : !{name}\n", element.encode_value(value));
            }
        }
        let text = format!(
            "{aliases}!view = !pto.tensor_view<1x{byte_count}xui8>
!part = !pto.partition_tensor_view<1x{byte_count}xui8>
module attributes {{pto.target_arch = \"{}\"}} {{
func.func @kernel({parameters}) attributes {{pto.kernel}} {{
{declarations}%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%size = arith.constant {byte_count} : index
%image_address = arith.constant 0 : i64
%image = pto.alloc_tile addr = %image_address : !image
%view = pto.make_tensor_view %buffer, shape = [%c1, %size], strides = [%size, %c1] : !view
%part = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c1, %size] : !view -> !part
pto.tload ins(%part : !part) outs(%image : !image)
pto.barrier <PIPE_ALL>
{}
pto.barrier <PIPE_ALL>
pto.tstore ins(%image : !image) outs(%part : !part)
return
}}
}}",
            self.target,
            expand_operand_lists(&self.op)
        );
        (text, arguments)
    }
}
