//! The special registers of the cube core.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Pipe, fields};
use ptobc::target::control_words::{fixpipe, pack_word};

use crate::checks::Token;
use crate::machine::{Machine, Step};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_SET_MTE2_NZ_PARA], |context| compile_set_word(context, fields::VALUE, Register::FractalGroups)),
    (&[PTO_SET_L3D_FMATRIX], |context| compile_set_word(context, fields::CONFIG, Register::FeatureMap)),
    (&[PTO_SET_L3D_RPT], |context| compile_set_word(context, fields::CONFIG, Register::WindowRepeats)),
    (&[PTO_SET_PADDING], |context| compile_set_word(context, fields::CONFIG, Register::WindowPadding)),
    (&[PTO_SET_QUANT_PRE], |context| compile_set_word(context, fields::VALUE, Register::Scale)),
    (&[PTO_SET_RELU_ALPHA], |context| compile_set_word(context, fields::VALUE, Register::Slope)),
    (&[PTO_SET_FIX_CLIP_RELU], |context| compile_set_word(context, fields::VALUE, Register::ClipBound)),
    (&[PTO_SET_FPC], |context| compile_set_word(context, fields::VALUE, Register::TableAddresses)),
    (&[PTO_SET_LOOP3_PARA], |context| compile_set_pair(context, Register::OuterLoop)),
    (&[PTO_SET_CHANNEL_PARA], |context| compile_set_pair(context, Register::Channels)),
];

/// In the order of their ops in [`OPS`].
#[derive(Clone, Copy, Debug)]
pub enum Register {
    FractalGroups,
    FeatureMap,
    WindowRepeats,
    WindowPadding,
    Scale,
    Slope,
    ClipBound,
    TableAddresses,
    OuterLoop,
    Channels,
}

impl Register {
    const COUNT: usize = Self::Channels as usize + 1;

    fn get_setter_name(self) -> &'static str {
        &OPS[self as usize].0[0].def().name
    }
}

#[derive(Clone, Default)]
pub struct Registers {
    /// The value of each [`Register`] that has been set.
    words: [Option<u64>; Register::COUNT],
    /// Cover the last matmul and the last fixpipe transfer that used the unit flag.
    unit_flag_tokens: [Token; 2],
}

impl Machine<'_> {
    /// Fails if no op has set `register`, since a kernel does not reset it.
    pub fn get_cube_register(&self, register: Register) -> Step<u64> {
        match self.core.cube.words[register as usize] {
            Some(word) => Ok(word),
            None => self.fail(format_args!("it needs a preceding `{}`", register.get_setter_name())),
        }
    }

    /// Orders the current op, on `PIPE_M` or `PIPE_FIX`, after the other pipe's last op with a unit flag, and before
    /// its next one.
    pub fn synchronize_unit_flag(&mut self, pipe: Pipe) {
        let index = usize::from(pipe == Pipe::Fix);
        let other_token = self.core.cube.unit_flag_tokens[1 - index].clone();
        self.acquire_token(pipe, &other_token);
        self.core.cube.unit_flag_tokens[index] = self.release_token(pipe);
    }

    pub fn set_cube_register(&mut self, register: Register, word: u64) {
        self.core.cube.words[register as usize] = Some(word);
    }
}

fn compile_set_word(context: &mut OpContext, name: FieldName, register: Register) -> Result {
    let word = context.get_scalar(name)?;
    context.emit(move |machine| {
        machine.set_cube_register(register, machine.get_bits(word));
        Ok(())
    })
}

fn compile_set_pair(context: &mut OpContext, register: Register) -> Result {
    let parts =
        [(fields::FIRST, context.get_scalar(fields::FIRST)?), (fields::SECOND, context.get_scalar(fields::SECOND)?)];
    context.emit(move |machine| {
        let values = parts.map(|(name, part)| (name.into(), machine.get_int(part)));
        machine.set_cube_register(register, pack_word(fixpipe::OPERAND_SPLIT, &values) as u64);
        Ok(())
    })
}
