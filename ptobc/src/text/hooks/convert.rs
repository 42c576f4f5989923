//! `pto.tcvt`.

use pto_schema::fields;

use super::Hook;

/// The name of `sat_mode` in the custom form.
const CUSTOM_FORM_NAME: &[u8] = b"satmode";

/// `attr-dict(defaults)`, with `sat_mode` renamed to `CUSTOM_FORM_NAME`.
pub const ATTRIBUTES: Hook = Hook {
    parse: |parser, state| {
        if parser.peek_byte() == Some(b'{') {
            parser.parse_attr_dict(state)?;
        }
        if let Some(index) = state.extra_attrs.iter().position(|entry| &parser.module[entry.0] == CUSTOM_FORM_NAME) {
            let (_, mode) = state.extra_attrs.swap_remove(index);
            state.set_attr(parser.module, fields::SAT_MODE, mode);
        }
        Ok(())
    },
    print: |builder| {
        let mut entries = builder.take_remaining_attrs(true);
        builder.needs_generic_form |= entries.iter().any(|entry| entry.0 == CUSTOM_FORM_NAME);
        for (name, _) in &mut entries {
            if *name == fields::SAT_MODE.as_str().as_bytes() {
                *name = CUSTOM_FORM_NAME;
            }
        }
        builder.print_dictionary("", entries, "");
    },
};
