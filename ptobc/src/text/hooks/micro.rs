//! Vector register conversions, whose custom form canonicalizes keyword aliases such as `ROUND_R`.

use pto_schema::cases::{VectorPart, VectorRounding, VectorSaturation};
use pto_schema::{AnyCase, CaseEnum, FieldName, fields};

use super::Hook;
use crate::ir::{Attr, AttrId, Module};
use crate::text::operation_state::OperationState;
use crate::text::parse::{ParseResult, Parser};
use crate::text::print::TemplateBuilder;

/// Has no text. Must follow the attributes that it canonicalizes.
pub const SHORT_OPTIONS: Hook = Hook { parse: canonicalize_aliases, print: preserve_aliases };

/// Has no text. Must follow the attributes of `pto.vcvt`, where `round_mode` is an alias of `rnd`.
pub const ROUND_MODE_AS_RND: Hook = Hook {
    parse: |parser, state| {
        if let Some(index) =
            state.extra_attrs.iter().position(|entry| &parser.module[entry.0] == fields::ROUND_MODE.as_str().as_bytes())
        {
            let (_, rounding) = state.extra_attrs.remove(index);
            state.set_attr(parser.module, fields::RND, rounding);
        }
        Ok(())
    },
    print: |builder| builder.needs_generic_form |= builder.op.attr(fields::ROUND_MODE).is_some(),
};

fn canonicalize_aliases(parser: &mut Parser, state: &mut OperationState) -> ParseResult<()> {
    let declared = state.kind.def().attributes;
    for (slot, attr) in &mut state.attrs {
        if let Some(case) = resolve_alias(parser.module, declared[usize::from(*slot)].field, *attr) {
            *attr = parser.module.intern_case(case);
        }
    }
    Ok(())
}

/// The custom form would be parsed back with the canonical name, so an op that stores an alias needs the generic form.
fn preserve_aliases(builder: &mut TemplateBuilder) {
    let op = builder.op;
    let mut attrs = op.def().attributes.iter().zip(op.get_signature().attrs);
    builder.needs_generic_form |= attrs
        .any(|(declared, attr)| attr.is_some_and(|attr| resolve_alias(op.module(), declared.field, attr).is_some()));
}

/// The keyword case that `attr`, the value of `field`, names by an alias. `None` for a canonical or unknown name.
fn resolve_alias(module: &Module, field: FieldName, attr: AttrId) -> Option<AnyCase> {
    let Attr::String(name) = module[attr] else { return None };
    let name = &module[name];
    let case = match field {
        fields::RND | fields::ROUND_MODE => VectorRounding::from_name(name)?.erase(),
        fields::SAT => VectorSaturation::from_name(name)?.erase(),
        fields::PART => VectorPart::from_name(name)?.erase(),
        _ => return None,
    };
    if case.name().as_bytes() == name { None } else { Some(case) }
}
