//! MLIR's textual format: the generic form, and the custom form that the schema's syntax strings describe.

mod hooks;
pub(crate) mod operation_state;
pub(crate) mod parse;
pub(crate) mod print;
pub(crate) mod upgrade;

#[doc(hidden)]
pub use operation_state::make_unknown_op_error;
pub(crate) use print::may_print_more_than;
pub use print::{PrintOptions, Shown, print, write};

pub use crate::readback::check_text_limits as check_limits;

/// The attribute that stores the size of each operand group in the generic form.
pub(crate) const SEGMENTS_ATTR: &str = "operandSegmentSizes";

/// The keyword of each memory space in `!pto.ptr`, where it differs from the keyword in a tile type.
const POINTER_SPACES: [(&str, pto_schema::Space); 7] = {
    use pto_schema::Space::*;
    [("ub", Vec), ("l1", Mat), ("l0a", Left), ("l0b", Right), ("l0c", Acc), ("bt", Bias), ("fb", Scaling)]
};
