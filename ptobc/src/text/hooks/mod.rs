//! Custom directives, for syntax that a syntax string cannot describe. An op definition refers to one as
//! `@module::NAME`.

mod control;
mod convert;
mod functions;
mod indices;
mod micro;
mod pointers;
mod scalar;
mod sync;
mod views;
mod vmi;

use super::operation_state::OperationState;
use super::parse::{ParseResult, Parser};
use super::print::TemplateBuilder;

#[derive(Clone, Copy)]
pub struct Hook {
    pub parse: fn(&mut Parser, &mut OperationState) -> ParseResult<()>,
    pub print: fn(&mut TemplateBuilder),
}

pub static HOOKS: &[Hook] = &pto_schema::syntax_hooks!();
