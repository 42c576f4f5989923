//! Modules and functions.

use pto_schema::{FieldName, Step, fields};

use super::Hook;
use crate::ErrorKind;
use crate::ir::{Attr, AttrId, Region, Type, TypeId};
use crate::text::operation_state::OperationState;
use crate::text::parse::{ParseResult, Parser, RegionSyntax, attach_offset};
use crate::text::print::{IdentifierOrString, Placeholder, RegionStyle, TemplateBuilder};

/// `@name attributes {...} {...}`
pub const MODULE: Hook = Hook {
    parse: |parser, state| {
        if parser.peek_byte() == Some(b'@') {
            parse_symbol_name(parser, state)?;
        }
        parser.parse_optional_after("attributes", |parser| parser.parse_attr_dict(state))?;
        parser.parse_region(state, RegionSyntax { has_block: true, ..RegionSyntax::default() })
    },
    print: |builder| {
        print_symbol_name(builder);
        builder.print_attr_dict(false, false, true);
        builder.print_space();
        builder.add_placeholder(Placeholder::Region(0, RegionStyle { implies_block: true, ..RegionStyle::default() }));
    },
};

/// `private @name(%a: type {...}) -> (type {...}) attributes {...} {...}`
pub const FUNCTION: Hook = Hook { parse: parse_function, print: print_function };

/// The argument and result types of an indirect call, derived from the callee's function type.
pub const CALLEE_TYPES: Hook = Hook {
    parse: |parser, state| {
        let Some((inputs, results)) =
            state.operand_types.last().and_then(|callee| parser.module[callee.1].as_function())
        else {
            return parser.fail_expected("a function type");
        };
        state.operand_types.extend(inputs.iter().map(|&ty| (1, ty)));
        state.result_types.extend(results.iter().map(|&ty| (Step::ALL, ty)));
        Ok(())
    },
    print: |builder| builder.mark_all_results_printed(),
};

/// The result type, preceded by the condition type unless that is `i1`.
pub const SELECT_TYPES: Hook = Hook {
    parse: |parser, state| {
        let first = parser.parse_type()?;
        let (condition, result) =
            parser.parse_optional_after(",", Parser::parse_type)?.map_or((TypeId::I1, first), |second| (first, second));
        state.operand_types.extend([(0, condition), (1, result), (2, result)]);
        state.result_types.push((0, result));
        Ok(())
    },
    print: |builder| {
        let types = builder.op.get_signature().operand_types;
        builder.print_types(&types[usize::from(types[0] == TypeId::I1)..2]);
    },
};

pub const SYMBOL_NAME: Hook = Hook { parse: parse_symbol_name, print: print_symbol_name };

fn parse_symbol_name(parser: &mut Parser, state: &mut OperationState) -> ParseResult<()> {
    let name = parser.parse_symbol_name()?;
    let name = parser.module.intern_attr(Attr::String(name));
    state.set_attr(parser.module, fields::SYM_NAME, name);
    Ok(())
}

fn print_symbol_name(builder: &mut TemplateBuilder) {
    if let Some(name) = builder.take_attr(fields::SYM_NAME).and_then(Attr::as_name) {
        builder.print_display(format_args!("@{}", IdentifierOrString(&builder.module[name])));
    }
}

fn parse_function(parser: &mut Parser, state: &mut OperationState) -> ParseResult<()> {
    if let Some(visibility) = ["private", "public", "nested"].into_iter().find(|keyword| parser.consume_token(keyword))
    {
        let visibility = parser.module.intern_str(visibility);
        let visibility = parser.module.intern_attr(Attr::String(visibility));
        state.set_attr(parser.module, fields::SYM_VISIBILITY, visibility);
    }
    parse_symbol_name(parser, state)?;
    let offset = parser.get_offset();
    let mut arguments = Vec::new();
    let inputs = parser.parse_list("(", ")", |parser| {
        if parser.peek_byte() != Some(b'%') {
            return parse_type_with_attrs(parser);
        }
        let mut attrs = None;
        let argument = parser.parse_argument(|parser| parse_argument_attrs(parser).map(|parsed| attrs = parsed))?;
        arguments.push(argument);
        Ok((argument.ty, attrs))
    })?;
    let results = parser.parse_optional_after("->", |parser| match parser.peek_byte() {
        Some(b'(') => parser.parse_list("(", ")", parse_type_with_attrs),
        _ => Ok(vec![(parser.parse_type()?, None)]),
    })?;
    let inputs = split_types_and_attrs(parser, state, fields::ARG_ATTRS, &inputs);
    let results = split_types_and_attrs(parser, state, fields::RES_ATTRS, &results.unwrap_or_default());
    let are_all_named = arguments.len() == inputs.len();
    let ty = attach_offset(offset, parser.module.checked_type(Type::Function { inputs, results }))?;
    let ty = attach_offset(offset, parser.module.checked_attr(Attr::Type(ty)))?;
    state.set_attr(parser.module, fields::FUNCTION_TYPE, ty);
    parser.parse_optional_after("attributes", |parser| parser.parse_attr_dict(state))?;
    if !are_all_named && !arguments.is_empty() {
        return parser.fail_at(ErrorKind::Syntax, offset, "expected a name for every argument, or for none");
    }
    if parser.peek_byte() != Some(b'{') {
        state.regions.push(Region::default());
        return Ok(());
    }
    parser.parse_region(state, RegionSyntax { arguments: &arguments, has_block: true, ..RegionSyntax::default() })
}

/// Returns the types in `entries`. If any has a dictionary, stores all dictionaries in the array attribute `name`.
fn split_types_and_attrs(
    parser: &mut Parser,
    state: &mut OperationState,
    name: FieldName,
    entries: &[(TypeId, Option<AttrId>)],
) -> Box<[TypeId]> {
    if entries.iter().any(|(_, attrs)| attrs.is_some()) {
        let empty = parser.module.intern_attr(Attr::Dictionary([].into()));
        let dictionaries = entries.iter().map(|(_, attrs)| attrs.unwrap_or(empty)).collect();
        let array = parser.module.intern_attr(Attr::Array(dictionaries));
        state.set_attr(parser.module, name, array);
    }
    entries.iter().map(|&(ty, _)| ty).collect()
}

/// Parses the dictionary after an argument or result type. Returns `None` if it is absent or empty.
fn parse_argument_attrs(parser: &mut Parser) -> ParseResult<Option<AttrId>> {
    if parser.peek_byte() != Some(b'{') {
        return Ok(None);
    }
    let attrs = parser.parse_attr()?;
    Ok(if parser.module[attrs].entries() == Some(&[]) { None } else { Some(attrs) })
}

fn parse_type_with_attrs(parser: &mut Parser) -> ParseResult<(TypeId, Option<AttrId>)> {
    Ok((parser.parse_type()?, parse_argument_attrs(parser)?))
}

fn print_function(builder: &mut TemplateBuilder) {
    let op = builder.op;
    let module = builder.module;
    if let Some(visibility) = builder.take_attr(fields::SYM_VISIBILITY).and_then(Attr::as_name) {
        builder.print_display(format_args!("{} ", module.text(visibility)));
    }
    print_symbol_name(builder);
    builder.take_attr(fields::FUNCTION_TYPE);
    let (inputs, results) = op.function_type().unwrap_or_default();
    let is_empty = |attrs: &AttrId| module[*attrs].entries() == Some(&[]);
    let mut take_dictionaries = |name: FieldName| {
        // An array of only empty dictionaries stays in `attributes`, because the signature cannot represent it.
        op.attr(name).and_then(Attr::elements).filter(|dictionaries| !dictionaries.iter().all(is_empty))?;
        builder.take_attr(name)?.elements()
    };
    let argument_attrs = take_dictionaries(fields::ARG_ATTRS).unwrap_or_default();
    let result_attrs = take_dictionaries(fields::RES_ATTRS).unwrap_or_default();
    let print_type_with_attrs = |builder: &mut TemplateBuilder, ty: TypeId, attrs: Option<&AttrId>| {
        builder.print_type(ty);
        if let Some(&attrs) = attrs.filter(|attrs| !is_empty(attrs)) {
            builder.print_display(format_args!(" {}", module.show(attrs)));
        }
    };
    let mut arguments = op.entry_block(0).into_iter().flat_map(|entry| module.arguments(entry));
    builder.print_text("(");
    builder.print_comma_separated(inputs.iter().enumerate(), |builder, (index, &ty)| {
        let argument = arguments.next();
        if let Some(argument) = argument {
            builder.add_placeholder(Placeholder::Argument(argument));
            builder.print_text(": ");
        }
        print_type_with_attrs(builder, ty, argument_attrs.get(index));
        if let Some(argument) = argument {
            builder.add_placeholder(Placeholder::ArgumentLocation(argument));
        }
    });
    builder.print_text(")");
    if !result_attrs.is_empty() {
        builder.print_text(" -> (");
        builder.print_comma_separated(results.iter().enumerate(), |builder, (index, &ty)| {
            print_type_with_attrs(builder, ty, result_attrs.get(index))
        });
        builder.print_text(")");
    } else if !results.is_empty() {
        builder.print_text(" -> ");
        builder.print_result_types(results);
    }
    builder.print_attr_dict(false, false, true);
    if op.entry_block(0).is_some() {
        builder.print_text(" ");
        builder.add_placeholder(Placeholder::Region(
            0,
            RegionStyle { arguments_printed: true, implies_block: true, ..RegionStyle::default() },
        ));
    }
}
