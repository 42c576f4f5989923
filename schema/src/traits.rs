//! The traits of ops. The build script shares this file.

macro_rules! traits {
    ($($variant:ident $name:literal,)*) => {
        /// `docs/schema.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Trait { $($variant,)* }

        impl Trait {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

traits! {
    Pure "pure",
    Terminator "terminator",
    Segments "segments",
    NotedSegments "noted_segments",
    EqualGroups "equal_groups",
    Isolated "isolated",
    SingleBlock "single_block",
    NoTerminator "no_terminator",
    Graph "graph",
    SymbolTable "symbol_table",
    Symbol "symbol",
    Constant "constant",
    Mx "mx",
    Simt "simt",
}
