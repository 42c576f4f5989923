//! Loops, conditionals and switches.

use pto_schema::{Step, TypeKind, fields};

use super::Hook;
use crate::ErrorKind;
use crate::ir::{Attr, Region, Shaped, Type, TypeId, ValueId};
use crate::text::operation_state::OperationState;
use crate::text::parse::{Argument, ParseResult, Parser, RegionSyntax, attach_offset};
use crate::text::print::{Placeholder, RegionStyle, TemplateBuilder};

const YIELDING_REGION: RegionSyntax = RegionSyntax { arguments: &[], has_block: true, has_implicit_yield: true };
const IMPLICIT_YIELD_STYLE: RegionStyle =
    RegionStyle { arguments_printed: false, implies_block: true, implies_yield: true };

/// `-> (types)`, if there are results.
pub const ARROW_RESULTS: Hook = Hook {
    parse: |parser, state| parse_arrow_results(parser, state).map(drop),
    print: |builder| print_arrow_results(builder, false),
};

/// `%i = %a to %b step %c iter_args(%x = %y) -> (types) : type {...}`
pub const FOR: Hook = Hook {
    parse: |parser, state| {
        let mut arguments = vec![parser.parse_argument_name()?];
        for (group, separator) in (0..).zip(["=", "to", "step"]) {
            parser.expect_token(separator)?;
            state.uses.push(parser.parse_operand(group)?);
        }
        if parser.consume_token("iter_args") {
            let offset = parser.get_offset();
            let carried_arguments = parse_assignments(parser, state, 3)?;
            let types = parse_arrow_results(parser, state)?;
            arguments.extend(assign_argument_types(parser, state, carried_arguments, 3, &types, offset)?);
        }
        arguments[0].ty = parser.parse_optional_after(":", Parser::parse_type)?.unwrap_or(TypeId::INDEX);
        state.operand_types.extend([0, 1, 2].map(|group| (group, arguments[0].ty)));
        parser.parse_region(state, RegionSyntax { arguments: &arguments, ..YIELDING_REGION })
    },
    print: |builder| {
        let op = builder.op;
        let module = builder.module;
        let mut arguments = op.entry_block(0).into_iter().flat_map(|entry| module.arguments(entry));
        if let Some(induction_variable) = arguments.next() {
            builder.add_placeholder(Placeholder::Argument(induction_variable));
        }
        for (index, separator) in [" = ", " to ", " step "].into_iter().enumerate() {
            builder.print_text(separator);
            builder.add_placeholder(Placeholder::Operand(index));
        }
        if op.operands().len() > 3 {
            builder.print_text(" iter_args");
            print_assignments(builder, arguments, 3);
            print_arrow_results(builder, true);
        }
        if op.get_signature().operand_types[0] != TypeId::INDEX {
            builder.print_text(" : ");
            builder.print_type(op.get_signature().operand_types[0]);
        }
        builder.print_text(" ");
        builder
            .add_placeholder(Placeholder::Region(0, RegionStyle { arguments_printed: true, ..IMPLICIT_YIELD_STYLE }));
    },
};

/// `-> (types) {...} else {...}`
pub const IF: Hook = Hook {
    parse: |parser, state| {
        parse_arrow_results(parser, state)?;
        parser.parse_region(state, YIELDING_REGION)?;
        if parser.parse_optional_after("else", |parser| parser.parse_region(state, YIELDING_REGION))?.is_none() {
            state.regions.push(Region::default());
        }
        Ok(())
    },
    print: |builder| {
        print_arrow_results(builder, true);
        builder.print_space();
        builder.add_placeholder(Placeholder::Region(0, IMPLICIT_YIELD_STYLE));
        if builder.op.entry_block(1).is_some() {
            builder.print_text(" else ");
            builder.add_placeholder(Placeholder::Region(1, IMPLICIT_YIELD_STYLE));
        }
    },
};

/// `(%x = %y) : (types) -> types {...}`
pub const WHILE: Hook = Hook {
    parse: |parser, state| {
        let offset = parser.get_offset();
        let carried_arguments =
            if parser.peek_byte() == Some(b'(') { parse_assignments(parser, state, 0)? } else { Vec::new() };
        parser.expect_token(":")?;
        let (inputs, results) = parser.parse_function_type()?;
        let arguments = assign_argument_types(parser, state, carried_arguments, 0, &inputs, offset)?;
        state.result_types.extend(results.into_iter().map(|ty| (Step::ALL, ty)));
        parser.parse_region(state, RegionSyntax { arguments: &arguments, ..RegionSyntax::default() })
    },
    print: |builder| {
        let op = builder.op;
        let module = builder.module;
        if !op.operands().is_empty() {
            print_assignments(builder, op.entry_block(0).into_iter().flat_map(|entry| module.arguments(entry)), 0);
        }
        builder.print_space();
        builder.print_text(": ");
        builder.print_functional_type(op.get_signature().operand_types);
        builder.mark_all_results_printed();
        builder.print_text(" ");
        builder
            .add_placeholder(Placeholder::Region(0, RegionStyle { arguments_printed: true, ..RegionStyle::default() }));
    },
};

/// `case 1 {...} default {...}`
pub const INDEX_SWITCH: Hook = Hook {
    parse: |parser, state| {
        let mut cases = Vec::new();
        while parser.consume_token("case") {
            cases.push(parser.parse_integer()?);
            parser.parse_region(state, YIELDING_REGION)?;
        }
        parser.expect_token("default")?;
        parser.parse_region(state, YIELDING_REGION)?;
        state.regions.rotate_right(1);
        let cases = parser.module.int_array(TypeId::I64, cases);
        state.set_attr(parser.module, fields::CASES, cases);
        Ok(())
    },
    print: |builder| {
        let cases = builder.take_attr(fields::CASES).and_then(|cases| builder.module.ints(cases)).unwrap_or_default();
        builder.trim_trailing_space();
        for (index, case) in cases.iter().enumerate() {
            builder.add_placeholder(Placeholder::NewLine);
            builder.print_display(format_args!("case {case} "));
            builder.add_placeholder(Placeholder::Region(index + 1, RegionStyle::default()));
        }
        builder.add_placeholder(Placeholder::NewLine);
        builder.print_text("default ");
        builder.add_placeholder(Placeholder::Region(0, IMPLICIT_YIELD_STYLE));
    },
};

/// `default: ^a(%x : type), 1: ^b`
pub const SWITCH: Hook = Hook {
    parse: |parser, state| {
        let offset = parser.get_offset();
        let flag_type = state.operand_types.first().map_or(TypeId::I64, |&(_, ty)| ty);
        let mut values = Vec::new();
        let mut operand_counts = Vec::new();
        parser.expect_token("default")?;
        parse_destination(parser, state, 1)?;
        while parser.consume_token(",") {
            values.push(parser.parse_bare_number(flag_type)?);
            operand_counts.push(parse_destination(parser, state, 2)? as i64);
        }
        if !values.is_empty() {
            let ty = Type::Shaped(Shaped::new(TypeKind::Vector, [values.len() as i64], flag_type));
            let ty = attach_offset(offset, parser.module.checked_type(ty))?;
            let values = attach_offset(offset, parser.module.checked_attr(Attr::dense(ty, values)))?;
            state.set_attr(parser.module, fields::CASE_VALUES, values);
        }
        let operand_counts = parser.module.int_array(TypeId::I32, operand_counts);
        state.set_attr(parser.module, fields::CASE_OPERAND_SEGMENTS, operand_counts);
        Ok(())
    },
    print: |builder| {
        let module = builder.module;
        let signature = builder.op.get_signature();
        let values = builder.take_attr(fields::CASE_VALUES);
        builder.needs_generic_form |= values.and_then(Attr::ty).is_some_and(|ty| module[ty].kind() != TypeKind::Vector);
        let values = values.and_then(Attr::elements).unwrap_or_default().iter().cycle();
        let operand_counts = builder
            .take_attr(fields::CASE_OPERAND_SEGMENTS)
            .and_then(|operand_counts| module.ints(operand_counts))
            .unwrap_or_default();
        let mut operands = signature.operand_range(1);
        builder.add_placeholder(Placeholder::NewLine);
        builder.print_text("  default");
        print_destination(builder, 0, operands.clone());
        for (index, (&value, operand_count)) in values.zip(operand_counts).enumerate() {
            operands = operands.end..operands.end + operand_count as usize;
            builder.print_text(",");
            builder.add_placeholder(Placeholder::NewLine);
            builder.print_display(format_args!("  {}", module.display_bare_value(value)));
            print_destination(builder, index + 1, operands.clone());
        }
        builder.add_placeholder(Placeholder::NewLine);
    },
};

fn parse_arrow_results(parser: &mut Parser, state: &mut OperationState) -> ParseResult<Vec<TypeId>> {
    let types = parser.parse_optional_after("->", Parser::parse_result_types)?.unwrap_or_default();
    state.result_types.extend(types.iter().map(|&ty| (Step::ALL, ty)));
    Ok(types)
}

fn print_arrow_results(builder: &mut TemplateBuilder, always_in_parentheses: bool) {
    let types = builder.op.get_signature().result_types;
    builder.mark_all_results_printed();
    if types.is_empty() {
        return;
    }
    builder.print_space();
    builder.print_text("-> ");
    if always_in_parentheses {
        builder.print_text("(");
        builder.print_types(types);
        builder.print_text(")");
    } else {
        builder.print_result_types(types);
    }
}

/// `(%argument = %operand, ...)`
fn parse_assignments<'s>(
    parser: &mut Parser<'s>,
    state: &mut OperationState,
    group: u8,
) -> ParseResult<Vec<Argument<'s>>> {
    parser.parse_list("(", ")", |parser| {
        let argument = parser.parse_argument_name()?;
        parser.expect_token("=")?;
        state.uses.push(parser.parse_operand(group)?);
        Ok(argument)
    })
}

fn print_assignments(builder: &mut TemplateBuilder, arguments: impl Iterator<Item = ValueId>, first_operand: usize) {
    builder.print_text("(");
    builder.print_comma_separated(arguments.zip(first_operand..), |builder, (argument, operand)| {
        builder.add_placeholder(Placeholder::Argument(argument));
        builder.print_text(" = ");
        builder.add_placeholder(Placeholder::Operand(operand));
    });
    builder.print_text(")");
}

/// Assigns `types` to `arguments` and to the operand `group` of their initial values.
fn assign_argument_types<'s>(
    parser: &Parser,
    state: &mut OperationState,
    mut arguments: Vec<Argument<'s>>,
    group: u8,
    types: &[TypeId],
    offset: usize,
) -> ParseResult<Vec<Argument<'s>>> {
    if arguments.len() != types.len() {
        let message =
            format!("expected a type for each of {} loop-carried values, found {}", arguments.len(), types.len());
        return parser.fail_at(ErrorKind::Invalid, offset, message);
    }
    for (argument, &ty) in arguments.iter_mut().zip(types) {
        argument.ty = ty;
    }
    state.operand_types.extend(types.iter().map(|&ty| (group, ty)));
    Ok(arguments)
}

/// `: ^block(%x : type)`. Returns the operand count.
fn parse_destination(parser: &mut Parser, state: &mut OperationState, group: u8) -> ParseResult<usize> {
    parser.expect_token(":")?;
    state.successors.push(parser.parse_successor()?);
    if parser.peek_byte() != Some(b'(') {
        return Ok(0);
    }
    let uses = parser.parse_list("(", ":", |parser| parser.parse_operand(group))?;
    for (index, operand) in uses.iter().enumerate() {
        if index > 0 {
            parser.expect_token(",")?;
        }
        state.uses.push(*operand);
        state.operand_types.push((group, parser.parse_type()?));
    }
    parser.expect_token(")")?;
    Ok(uses.len())
}

fn print_destination(builder: &mut TemplateBuilder, successor: usize, operands: std::ops::Range<usize>) {
    builder.print_text(": ");
    builder.add_placeholder(Placeholder::Successor(successor));
    if !operands.is_empty() {
        builder.print_text("(");
        builder.print_operands(operands.clone());
        builder.print_text(" : ");
        builder.print_types(&builder.op.get_signature().operand_types[operands]);
        builder.print_text(")");
    }
}
