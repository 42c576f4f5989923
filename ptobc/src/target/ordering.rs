//! The accesses that the hardware orders, and the barriers that order the others.

use pto_schema::{MemBar, Pipe, Target};

/// The pipes that run ops.
pub const PIPES: [Pipe; 7] = [Pipe::S, Pipe::V, Pipe::M, Pipe::Mte1, Pipe::Mte2, Pipe::Mte3, Pipe::Fix];

/// The index of `pipe` in [`PIPES`].
#[inline]
pub fn get_pipe_index(pipe: Pipe) -> Option<usize> {
    PIPES.iter().position(|&candidate| candidate == pipe)
}

/// Whether each op of `pipe` sees the accesses of the previous one without a barrier. A vector scope is one op.
#[inline]
pub fn is_pipe_in_order(pipe: Pipe, target: Option<Target>) -> bool {
    match pipe {
        Pipe::S => true,
        Pipe::V | Pipe::M => target == Some(Target::A5),
        _ => false,
    }
}

/// A kind of access to the vector buffer within a vector scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeAccess {
    VectorLoad,
    VectorStore,
    ScalarLoad,
    ScalarStore,
}

impl ScopeAccess {
    pub const ALL: [Self; 4] = [Self::VectorLoad, Self::VectorStore, Self::ScalarLoad, Self::ScalarStore];

    #[inline]
    pub fn new(is_vector: bool, is_write: bool) -> Self {
        match (is_vector, is_write) {
            (true, false) => Self::VectorLoad,
            (true, true) => Self::VectorStore,
            (false, false) => Self::ScalarLoad,
            (false, true) => Self::ScalarStore,
        }
    }
}

/// An ordered pair of access kinds that the hardware does not order within a vector scope.
#[derive(Clone, Copy, Debug)]
pub struct ScopeHazard {
    pub earlier: ScopeAccess,
    pub later: ScopeAccess,
    /// Orders only this pair.
    pub barrier: MemBar,
    /// Orders all pairs of the same family.
    pub family_barrier: MemBar,
}

impl ScopeHazard {
    const fn new(earlier: ScopeAccess, later: ScopeAccess, barrier: MemBar, family_barrier: MemBar) -> Self {
        Self { earlier, later, barrier, family_barrier }
    }

    pub fn is_ordered_by(&self, barrier: MemBar) -> bool {
        barrier == self.barrier || barrier == self.family_barrier
    }
}

/// Two scalar accesses are always ordered.
pub const SCOPE_HAZARDS: [ScopeHazard; 9] = [
    ScopeHazard::new(ScopeAccess::VectorStore, ScopeAccess::VectorLoad, MemBar::VstVld, MemBar::VvAll),
    ScopeHazard::new(ScopeAccess::VectorLoad, ScopeAccess::VectorStore, MemBar::VldVst, MemBar::VvAll),
    ScopeHazard::new(ScopeAccess::VectorStore, ScopeAccess::VectorStore, MemBar::VstVst, MemBar::VvAll),
    ScopeHazard::new(ScopeAccess::VectorStore, ScopeAccess::ScalarLoad, MemBar::VstLd, MemBar::VsAll),
    ScopeHazard::new(ScopeAccess::VectorLoad, ScopeAccess::ScalarStore, MemBar::VldSt, MemBar::VsAll),
    ScopeHazard::new(ScopeAccess::VectorStore, ScopeAccess::ScalarStore, MemBar::VstSt, MemBar::VsAll),
    ScopeHazard::new(ScopeAccess::ScalarStore, ScopeAccess::VectorLoad, MemBar::StVld, MemBar::SvAll),
    ScopeHazard::new(ScopeAccess::ScalarLoad, ScopeAccess::VectorStore, MemBar::LdVst, MemBar::SvAll),
    ScopeHazard::new(ScopeAccess::ScalarStore, ScopeAccess::VectorStore, MemBar::StVst, MemBar::SvAll),
];
