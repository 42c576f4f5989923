//! Selects the function of each launch, binds its arguments, and compiles it for the cores that run it.

use std::sync::Arc;

use ptobc::ir::{Module, Op, Type, ValueId, float_from_f64};
use ptobc::schema::{Signedness, Space, fields, ops};
use ptobc::target::{Core, infer_function_cores, is_kernel, is_public, is_simt_entry};
use ptobc::{Error, ErrorKind};

use crate::element::ElementType;
use crate::machine::{CoreId, CoreState, SUBBLOCK_COUNT};
use crate::memory::{Buffer, get_global_address};
use crate::program::{self, Frame};

/// The value of one kernel parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    /// For an integer or float parameter.
    Integer(i128),
    Float(f64),
    /// Points `offset` bytes into the buffer with the index `buffer`.
    Pointer {
        buffer: usize,
        offset: u64,
    },
}

/// One function to run in each block.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The function's name. It may be omitted if the module has one kernel.
    pub entry: Option<String>,
    /// The vector core, 0 or 1, that runs a function for the vector core alone.
    pub subblock: u8,
    pub arguments: Vec<Argument>,
}

/// A function, and the module op that contains it.
#[derive(Clone, Copy)]
struct Definition<'m> {
    function: Op<'m>,
    parent_module: Op<'m>,
}

impl Definition<'_> {
    fn get_name(&self) -> String {
        String::from_utf8_lossy(self.function.string(fields::SYM_NAME).unwrap_or_default()).into()
    }
}

fn make_launch_error(message: String) -> Error {
    Error::new(ErrorKind::Invalid, None, message)
}

/// The public functions named `entry`. A module that is split into cores has one for each core.
fn find_definitions<'m>(module: &'m Module, entry: Option<&str>) -> Result<Vec<Definition<'m>>, Error> {
    let mut definitions = Vec::new();
    for parent_module in module.root().modules() {
        let functions = parent_module.children().filter(|op| op.kind() == ops::FUNC_FUNC);
        let entries = functions.filter(|&op| op.entry_block(0).is_some() && is_public(op) && !is_simt_entry(op));
        definitions.extend(entries.map(|function| Definition { function, parent_module }));
    }
    if entry.is_none() && definitions.iter().any(|definition| is_kernel(definition.function)) {
        definitions.retain(|definition| is_kernel(definition.function));
    }
    let mut names: Vec<_> = definitions.iter().map(Definition::get_name).collect();
    names.sort();
    names.dedup();
    let name = match (entry, &names[..]) {
        (_, []) => Err("the module has no public function to run".into()),
        (None, [name]) => Ok(name.as_str()),
        (None, _) => Err(format!("the module has several kernels; select the entry: {}", names.join(", "))),
        (Some(entry), _) if names.iter().any(|name| name == entry) => Ok(entry),
        (Some(entry), _) => Err(format!("the module has no kernel `{entry}`; it has: {}", names.join(", "))),
    };
    let name = name.map_err(make_launch_error)?;
    definitions.retain(|definition| definition.get_name() == name);
    Ok(definitions)
}

/// The initial state of each core that `launches` use.
pub(crate) fn compile_launches(
    module: &Module,
    launches: &[Launch],
    buffers: &[Buffer],
) -> Result<Vec<CoreState>, Error> {
    let mut states: Vec<CoreState> = Vec::new();
    for launch in launches {
        if launch.subblock >= SUBBLOCK_COUNT {
            return Err(make_launch_error(format!("`subblock` is {}; expected 0 or 1", launch.subblock)));
        }
        let mut targets = Vec::new();
        for definition in find_definitions(module, launch.entry.as_deref())? {
            let cores = infer_function_cores(definition.function, definition.parent_module);
            let is_mixed = cores.len() > 1;
            let cores = if cores.is_empty() { vec![Core::Vector] } else { cores };
            targets.extend(cores.into_iter().map(|core| (definition, core, is_mixed)));
        }
        let vector_subblocks = if targets.len() > 1 { 0..SUBBLOCK_COUNT } else { launch.subblock..launch.subblock + 1 };
        for (definition, core, is_mixed) in targets {
            let (program, mut frame) = program::compile_program(definition.function, core, is_mixed)?;
            bind_arguments(definition.function, &program, &launch.arguments, buffers, &mut frame)?;
            let program = Arc::new(program);
            let ids = match core {
                Core::Cube => vec![CoreId::Cube],
                Core::Vector => vector_subblocks.clone().map(CoreId::Vector).collect(),
            };
            for id in ids {
                if states.iter().any(|state| state.id == id) {
                    return Err(make_launch_error(format!("two launches run on {id}")));
                }
                states.push(CoreState::new(id, program.clone(), frame.clone()));
            }
        }
    }
    states.sort_by_key(|state| state.id);
    Ok(states)
}

fn bind_arguments(
    function: Op,
    program: &program::Program,
    arguments: &[Argument],
    buffers: &[Buffer],
    frame: &mut Frame,
) -> Result<(), Error> {
    let module = function.module();
    let parameters: Vec<ValueId> =
        function.entry_block(0).into_iter().flat_map(|block| module.arguments(block)).collect();
    if parameters.len() != arguments.len() {
        let message = format!("the kernel has {} parameters, but got {} arguments", parameters.len(), arguments.len());
        return Err(function.error(ErrorKind::Invalid, message));
    }
    for (index, (&parameter, &argument)) in parameters.iter().zip(arguments).enumerate() {
        let bits = encode_argument(module, module.type_of(parameter), argument, buffers)
            .map_err(|reason| make_argument_error(function, index, &reason))?;
        frame.set(program.parameters[index].cast::<u64>(), bits);
    }
    Ok(())
}

fn make_argument_error(function: Op, index: usize, reason: &str) -> Error {
    function.error(ErrorKind::Invalid, format!("argument {}: {reason}", index + 1))
}

fn get_pointee_type(module: &Module, pointer_type: &Type) -> Option<ElementType> {
    ElementType::from_type(&module[pointer_type.element()?])
}

/// See [`Buffer::with_element_type`]. A pointer to bytes also suits any buffer.
fn check_element_type(actual: Option<ElementType>, expected: Option<ElementType>) -> Result<(), String> {
    let Some((actual, expected)) = actual.zip(expected) else { return Ok(()) };
    let is_byte = |ty| matches!(ty, ElementType::I8 | ElementType::U8);
    let is_ieee = matches!(expected, ElementType::F16 | ElementType::F32 | ElementType::F64);
    let is_raw_storage = actual.is_integer() && !is_ieee && actual.get_byte_size() == expected.get_byte_size();
    if actual == expected || is_byte(actual) || is_byte(expected) || is_raw_storage {
        return Ok(());
    }
    Err(format!("the parameter points to {expected}, but the array's elements are {actual}"))
}

/// The check of [`Buffer::with_element_type`], with a type for each argument: views of one buffer may differ in type.
pub fn check_element_types(
    module: &Module,
    launch: &Launch,
    element_types: &[Option<ElementType>],
) -> Result<(), Error> {
    let function = find_definitions(module, launch.entry.as_deref())?[0].function;
    for (index, (&actual, expected)) in element_types.iter().zip(get_pointer_types(module, launch)?).enumerate() {
        check_element_type(actual, expected).map_err(|reason| make_argument_error(function, index, &reason))?;
    }
    Ok(())
}

/// For each parameter of the function that `launch` selects: the type that it points to, if it is a pointer.
pub fn get_pointer_types(module: &Module, launch: &Launch) -> Result<Vec<Option<ElementType>>, Error> {
    let function = find_definitions(module, launch.entry.as_deref())?[0].function;
    let (parameter_types, _) = function.function_type().unwrap_or_default();
    Ok(parameter_types.iter().map(|&ty| get_pointee_type(module, &module[ty])).collect())
}

fn encode_argument(module: &Module, ty: &Type, argument: Argument, buffers: &[Buffer]) -> Result<u64, String> {
    if let Type::Ptr { .. } = ty {
        return match (module.space_of(ty), argument) {
            (Some(Space::Gm | Space::Zero), Argument::Pointer { buffer, offset }) => {
                let contents = buffers.get(buffer).ok_or(format!("there is no buffer {buffer}"))?;
                check_element_type(contents.element_type, get_pointee_type(module, ty))?;
                let buffer_bytes = contents.get_bytes().len();
                if offset > buffer_bytes as u64 {
                    return Err(format!("the offset {offset} exceeds the buffer's {buffer_bytes} bytes"));
                }
                Ok(get_global_address(buffer, offset) as u64)
            }
            (Some(Space::Gm | Space::Zero), _) => Err("the parameter is a pointer; expected a buffer".into()),
            (_, Argument::Integer(address)) if u32::try_from(address).is_ok() => Ok(address as u64),
            _ => Err("the parameter points to on-chip memory; expected its address".into()),
        };
    }
    match (ty.integer_format(), ty.float_format(), argument) {
        (Some((signedness, bit_width @ 1..=64)), _, Argument::Integer(value)) => {
            let min = if signedness == Signedness::Unsigned { 0 } else { -1 << (bit_width - 1) };
            let max = (1 << (bit_width - u32::from(signedness == Signedness::Signed))) - 1;
            if !(min..=max).contains(&value) {
                return Err(format!("{value} is outside the parameter's range, {min} to {max}"));
            }
            Ok(value as u64)
        }
        (Some((_, 1..=64)), ..) => Err("the parameter is an integer; expected an integer".into()),
        (_, Some(format), Argument::Integer(value)) => Ok(float_from_f64(format, value as f64) as u64),
        (_, Some(format), Argument::Float(value)) => Ok(float_from_f64(format, value) as u64),
        (_, Some(_), _) => Err("the parameter is a float; expected a number".into()),
        _ => Err("only pointers, integers and floats can be passed to a kernel".into()),
    }
}
