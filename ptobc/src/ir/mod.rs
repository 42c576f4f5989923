//! The in-memory module: `u32` ids into flat arenas.
//!
//! Types, attributes and strings are interned, so id equality is structural equality. So is each op's [`Signature`]:
//! everything about the op except the values, regions and blocks that it refers to. Kernels repeat few signatures many
//! times, so work that depends only on the signature (most rules, most of the printed text) is cached per signature.
//!
//! # Writing a pass
//!
//! | to | use |
//! |---|---|
//! | find the users of a value | [`UseLists`] |
//! | find the block and the op that contain an op | [`Parents`] |
//! | create an op | [`Module::build`], and [`Module::copy_source_position`] for its source position |
//! | create many ops with one signature | [`Module::intern_signature`] once, then [`Module::add_op`] |
//! | use a value before its definition exists | [`Module::add_placeholder`], then [`Module::replace_uses`] |
//! | copy functions into a separate module | [`Module::extract_ops`] |
//! | skip a pass whose op does not occur | [`Module::may_contain_op`] |
//! | insert, replace, move and erase ops; replace uses | [`Edits`], then [`Module::apply_edits`] |
//! | keep data for each op, value or block | a vector indexed by id, of length [`Module::get_op_count`], [`get_value_count`](Module::get_value_count) or [`get_block_count`](Module::get_block_count) |
//! | cache a result for each signature | a vector indexed by [`Op::get_signature_id`], of length [`Module::get_signature_count`] |
//!
//! Use lists and parent links are computed on request, so that reading a module does not pay for them. An erased op stays
//! in its arena, where no traversal or writer reaches it.

mod append;
mod attr;
mod builder;
mod convolution;
mod debug;
mod edits;
mod equal;
mod equal_debug;
mod excerpt;
mod extent;
mod float;
mod ids;
mod intern;
#[doc(hidden)]
pub mod llvm;
mod module;
mod op;
mod parents;
mod prefix_map;
mod signature;
mod signature_cache;
mod signature_table;
mod target;
mod translate;
mod types;
mod uses;
mod warnings;
mod well_formed;

pub(crate) use self::append::IdOffsets;
pub use self::signature::{Signature, SignatureBuf, Types};
pub(crate) use self::signature_cache::SignatureCache;
pub(crate) use self::signature_table::OpPrototype;
pub(crate) use self::translate::TranslationMemo;
pub use attr::{Attr, Entry, FloatBits, Fused, Location, Strided, VmiLayout};
pub use builder::OpBuilder;
pub use edits::Edits;
pub use equal::Difference;
pub(crate) use equal_debug::DebugCoverage;
pub use float::{float_from_f64, float_to_f64};
pub use ids::{AttrId, BlockId, OpId, SignatureId, StrId, TypeId, ValueId};
pub use module::{Module, Owner, Region};
pub use op::{FOREIGN_NAME, FOREIGN_PROPERTIES, Op};
pub use parents::Parents;
pub use prefix_map::PrefixMapping;
pub use target::{Arch, TARGET_ATTR};
pub use types::{ConvTileBuf, DYNAMIC, Shaped, TileBuf, Type};
pub use uses::{Use, UseLists};
