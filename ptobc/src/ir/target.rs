//! The definition of a module's target.
//!
//! A file has one target: [`Module::declared_target`]. The readers set [`Module::target`] to it, and the verifier,
//! the writers and the compiler read that.

use pto_schema::{Space, Target, ops};

use super::{Attr, Entry, Module, Op, Type};
use crate::target::get_left_layout;
use crate::{Error, ErrorKind, OptionValue};

/// The module attribute that records the target.
pub const TARGET_ATTR: &str = "pto.target_arch";

/// The module attribute that names a chip model, such as `Ascend950`.
const DEVICE_ATTR: &str = "pto.device-spec";

/// A target as `pto.target_arch` and `--pto-arch` spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    A2,
    A3,
    A2A3,
    A5,
}

crate::option_values!(Arch { A2 = "a2", A3 = "a3", A5 = "a5" }, hidden { A2A3 = "a2a3" }, ignore_case = true);

impl Arch {
    /// Every target. Format v1 encodes a target by its index here, so the order never changes.
    pub const ALL: [Self; 4] = [Self::A2, Self::A3, Self::A2A3, Self::A5];

    /// Ignores ASCII case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::parse_name(name)
    }

    pub fn family(self) -> Target {
        if self == Self::A5 { Target::A5 } else { Target::A2A3 }
    }
}

/// As in upstream, only the name of an A5 chip selects a target.
fn get_device_target(device: &[u8]) -> Option<Target> {
    (device.starts_with(b"Ascend950") || device.starts_with(b"Ascend910_95")).then_some(Target::A5)
}

fn get_target_name(target: Target) -> &'static str {
    if target == Target::A5 { "A5" } else { "A2/A3" }
}

impl Op<'_> {
    /// The target that this op's own `pto.device-spec` selects.
    pub(crate) fn device_target(self) -> Option<Target> {
        get_device_target(self.string(DEVICE_ATTR)?)
    }

    /// The target that this module op itself records.
    pub fn recorded_arch(self) -> Option<Arch> {
        Arch::from_name(self.string(TARGET_ATTR)?)
    }

    /// This op if it is a module, and the modules directly within modules, outermost first.
    pub fn modules(self) -> Vec<Self> {
        let is_module = |op: &Self| op.kind() == ops::BUILTIN_MODULE;
        let nested = self.children().filter(is_module).flat_map(Self::modules);
        Some(self).filter(is_module).into_iter().chain(nested).collect()
    }
}

impl Module {
    /// The target that the outermost module records, or else the first one within it that does.
    pub fn recorded_arch(&self) -> Option<Arch> {
        self.root().recorded_arch().or_else(|| self.root().modules().into_iter().find_map(Op::recorded_arch))
    }

    /// The target of the whole file: the family of its [`recorded_arch`](Self::recorded_arch), or else A5 if a
    /// module's `pto.device-spec` names an A5 chip.
    pub fn declared_target(&self) -> Option<Target> {
        let find_device_target = || {
            self.tables.strings.find_index(DEVICE_ATTR.as_bytes())?;
            self.root().modules().into_iter().find_map(Op::device_target)
        };
        self.recorded_arch().map(Arch::family).or_else(find_device_target)
    }

    /// For bytecode, which is decoded with the layouts of its `pto.target_arch` alone: sets the target to the
    /// declared one, unless that would change a stored left tile.
    pub(crate) fn adopt_declared_target(&mut self) -> Result<(), Error> {
        if self.target.is_some() {
            return Ok(());
        }
        let Some(target) = self.declared_target() else { return Ok(()) };
        let has_other_layout = |ty: &Type| {
            ty.as_tile().is_some_and(|tile| tile.space == Space::Left && tile.block_layout != get_left_layout(target))
        };
        if self.tables.types.iter().any(has_other_layout) {
            let message = format!("`{DEVICE_ATTR}` selects A5, but a left tile is row-major; pass `--pto-arch a5`");
            return Err(self.root().error(ErrorKind::Invalid, message));
        }
        self.target = Some(target);
        Ok(())
    }

    /// Rejects an op that names another family than `target`. No target counts as A2/A3.
    pub(crate) fn check_single_target(&self, target: Option<Target>) -> Result<(), Error> {
        let family = target.unwrap_or(Target::A2A3);
        let is_conflicting_entry = |&(name, value): &Entry| {
            let Some(value) = self[value].as_name().map(|value| &self[value]) else { return false };
            let named_family = match &self[name] {
                name if name == TARGET_ATTR.as_bytes() => Arch::from_name(value).map(Arch::family),
                name if name == DEVICE_ATTR.as_bytes() => get_device_target(value),
                _ => None,
            };
            named_family.is_some_and(|named_family| named_family != family)
        };
        // Dictionaries are interned, so a module without a conflicting one needs no walk over its ops.
        if !self.tables.attrs.iter().filter_map(Attr::entries).flatten().any(is_conflicting_entry) {
            return Ok(());
        }
        check_nested_targets(self.root(), target, false)
    }

    /// Applies `--pto-arch`. Rejects a module that records the other family.
    pub(crate) fn set_arch(&mut self, arch: Arch) -> Result<(), Error> {
        for op in self.root().modules() {
            if let Some(recorded) = op.recorded_arch().filter(|recorded| recorded.family() != arch.family()) {
                return Err(op.error(
                    ErrorKind::Invalid,
                    format_args!("the module is written for {}, but {} was requested", recorded.name(), arch.name()),
                ));
            }
        }
        self.record_arch(arch);
        Ok(())
    }

    /// Records `arch` on the outermost module.
    pub(crate) fn record_arch(&mut self, arch: Arch) {
        let name = self.intern_str(arch.name());
        let value = self.intern_attr(Attr::String(name));
        self.set_attr(self.root().id(), TARGET_ATTR, Some(value));
    }
}

/// `is_arch_recorded`: an enclosing op has `pto.target_arch`, which overrides `pto.device-spec`.
fn check_nested_targets(op: Op, target: Option<Target>, is_arch_recorded: bool) -> Result<(), Error> {
    let recorded_family = op.recorded_arch().map(Arch::family);
    let (attribute, named_family) = match recorded_family {
        None if !is_arch_recorded => (DEVICE_ATTR, op.device_target()),
        _ => (TARGET_ATTR, recorded_family),
    };
    if let Some(named_family) = named_family.filter(|&family| family != target.unwrap_or(Target::A2A3)) {
        let message = format!(
            "target mismatch: its `{attribute}` selects {}, but the file's target is {}",
            get_target_name(named_family),
            target.map_or("not set", get_target_name)
        );
        let note = format!("a file has one target; set `{TARGET_ATTR}` on the outermost module, or split the file");
        return Err(op.error(ErrorKind::Invalid, message).with_note(note));
    }
    let is_arch_recorded = is_arch_recorded || recorded_family.is_some();
    op.children().try_for_each(|child| check_nested_targets(child, target, is_arch_recorded))
}
