//! Stands in for a tile op that is [already reported](crate::recovery), so that the ops around it are still checked.

use ptobc::ir::{OpId, ValueId};

use super::handles::{Handle, is_handle, make_result_tile};
use super::{ExpansionContext, Result, TileExpander};
use crate::recovery::create_rejected_op;
use crate::rewrite::Rewriter;

/// Creates an opaque op that uses the scalar operands of `id` and defines its scalar results. A tile result is at address 0.
pub fn replace_rejected_op(rewriter: &mut Rewriter<TileExpander>, id: OpId) -> Result<Vec<ValueId>> {
    let mut operands = rewriter.remap_operands(id)?;
    let mut context = ExpansionContext::new(rewriter, id)?;
    context.traps_on_field_overflow = false;
    operands.retain(|&operand| !is_handle(context.module, context.module.type_id(operand)));
    create_rejected_op(&mut context, &operands, &[]);
    let result_types = context.get_op().get_signature().result_types.to_vec();
    let create_result = |ty| {
        if !is_handle(context.module, ty) {
            return Ok(create_rejected_op(&mut context, &[], &[ty])[0]);
        }
        if context.module[ty].as_tile().is_none() {
            return Ok(context.module.add_placeholder(ty));
        }
        let address = context.create_i64(0);
        let handle = Handle::Tile(make_result_tile(&mut context, address, [None; 2])?);
        let placeholder = context.module.add_placeholder(ty);
        context.handles.insert(placeholder, handle);
        Ok(placeholder)
    };
    result_types.into_iter().map(create_result).collect()
}
