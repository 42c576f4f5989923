//! Random types and attributes of a given kind.

use fastrand::Rng;
use pto_schema::{
    AttrKind, EnumKind, Granularity, NamedType, Signedness, Space, TypeKind, VmiLayoutKind, enums, types,
};

use super::Profile;
use crate::ir::{Attr, AttrId, ConvTileBuf, DYNAMIC, Module, Shaped, TileBuf, Type, TypeId, VmiLayout, float_from_f64};
use crate::target;

/// Samples types that mostly share an element type and a shape within one op, as most rules require.
pub struct Sampler<'m> {
    pub module: &'m mut Module,
    pub rng: Rng,
    pub profile: Profile,
    element: TypeId,
    shape: [i64; 2],
    lanes: i64,
}

impl<'m> Sampler<'m> {
    pub fn new(module: &'m mut Module, profile: Profile, seed: u64) -> Self {
        let mut sampler =
            Self { module, rng: Rng::with_seed(seed), profile, element: TypeId::I32, shape: [1, 1], lanes: 1 };
        sampler.resample_defaults();
        sampler
    }

    pub fn resample_defaults(&mut self) {
        self.element = self.sample_scalar_type(|ty| matches!(ty.bits(), Some(8 | 16 | 32)));
        self.shape = [self.pick_element(&[1, 16, 16, 32, 64]), self.pick_element(&[32, 64, 64, 128, 256])];
        self.lanes = self.pick_element(&[64, 128, 256]);
    }

    pub fn pick_element<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn sample_one_in(&mut self, denominator: u32) -> bool {
        self.rng.u32(..denominator) == 0
    }

    pub fn sample_number(&mut self) -> i64 {
        if self.rng.bool() { self.rng.i64(0..5) } else { 1 << self.rng.u32(..10) }
    }

    pub fn sample_enum_case(&mut self, kind: EnumKind) -> pto_schema::Case {
        self.pick_element(&kind.def().cases)
    }

    /// A scalar type that satisfies `predicate`, or `i32` if none does.
    pub fn sample_scalar_type(&mut self, predicate: impl Fn(&Type) -> bool) -> TypeId {
        let common = [Type::Named(types::F32), Type::Named(types::F16), Type::signless(32), Type::signless(16)];
        let integers =
            Signedness::ALL.into_iter().flat_map(|sign| [8, 16, 32, 64].map(|width| Type::Integer { sign, width }));
        let others = [types::BF16, types::F64, types::INDEX].map(Type::Named).into_iter().chain([Type::signless(1)]);
        let is_low_precision = |ty: &Type| {
            ty.kind() == TypeKind::LowPrecision || [types::F8E4M3FN, types::F8E5M2].map(Type::Named).contains(ty)
        };
        let low_precision = NamedType::all()
            .iter()
            .map(|def| Type::Named(def.kind))
            .filter(|ty| self.profile == Profile::A5Mx && is_low_precision(ty));
        let weighted_types =
            common.iter().cycle().take(5 * common.len()).cloned().chain(integers).chain(others).chain(low_precision);
        let choices: Vec<_> = weighted_types.filter(predicate).collect();
        let sampled = if choices.is_empty() { Type::signless(32) } else { self.pick_element(&choices) };
        self.module.intern_type(sampled)
    }

    pub fn sample_any_type(&mut self) -> TypeId {
        use TypeKind::*;
        let kind = self.pick_element(&[
            Integer,
            Float,
            Index,
            Ptr,
            Ptr,
            VReg,
            Mask,
            TileBuf,
            TileBuf,
            PartitionTensorView,
            VmiVReg,
            Vector,
        ]);
        self.sample_type_of_kind(kind)
    }

    pub fn sample_type_of_kind(&mut self, kind: TypeKind) -> TypeId {
        let Self { element, shape, lanes, .. } = *self;
        let bits = self.module[element].bits().unwrap_or(32);
        let granularity = Granularity::from_name(format!("b{bits}").as_bytes()).unwrap_or(Granularity::B32);
        let is_number = |ty: &Type| matches!(ty.kind(), TypeKind::Integer | TypeKind::Float);
        let ty = match kind {
            TypeKind::Integer | TypeKind::Float | TypeKind::LowPrecision
                if self.module[element].kind() == kind && self.rng.bool() =>
            {
                return element;
            }
            TypeKind::Integer | TypeKind::Float | TypeKind::Index | TypeKind::LowPrecision => {
                return self.sample_scalar_type(|ty| ty.kind() == kind);
            }
            TypeKind::Handle | TypeKind::None => {
                let named: Vec<_> =
                    NamedType::all().iter().filter(|def| def.class == kind).map(|def| def.kind).collect();
                Type::Named(self.pick_element(&named))
            }
            TypeKind::Ptr => Type::Ptr { element, space: self.pick_element(&[Space::Gm, Space::Vec]) },
            TypeKind::VReg => Type::VReg { lanes: target::REGISTER_BITS / i64::from(bits), element },
            TypeKind::Mask => Type::Mask(granularity),
            TypeKind::TileBuf => Type::TileBuf(self.sample_tile()),
            TypeKind::MultiTileBuf => {
                Type::MultiTileBuf { slot: self.sample_type_of_kind(TypeKind::TileBuf), count: self.rng.i64(2..5) }
            }
            TypeKind::ConvTileBuf => Type::ConvTileBuf(self.sample_conv_tile().into()),
            TypeKind::VmiVReg => Type::VmiVReg { lanes, element, layout: None },
            TypeKind::VmiMask => Type::VmiMask { lanes, granularity: Granularity::Pred, layout: None },
            TypeKind::EventIdArray => Type::EventIdArray(self.rng.i64(1..9)),
            TypeKind::Struct => Type::Struct([TypeId::I32, self.sample_scalar_type(is_number)].into()),
            TypeKind::Tuple => Type::Tuple([element].into()),
            TypeKind::Complex => Type::Complex(self.sample_scalar_type(is_number)),
            TypeKind::Function => Type::Function { inputs: [element].into(), results: [].into() },
            TypeKind::Opaque => Type::Opaque(self.module.intern_str("!llvm.ptr")),
            TypeKind::Vector | TypeKind::LocalArray => {
                Type::Shaped(Shaped::new(kind, [self.pick_element(&[2, 4])], self.sample_scalar_type(is_number)))
            }
            TypeKind::MemRef => {
                let space = self.pick_element(&[Space::Gm, Space::Vec]);
                Type::Shaped(Shaped {
                    space: Some(self.module.enum_case(Space::KIND, space as u32)),
                    ..Shaped::new(kind, shape, element)
                })
            }
            _ => Type::Shaped(Shaped::new(kind, shape, element)),
        };
        self.module.checked_type(ty).unwrap_or(element)
    }

    fn sample_tile(&mut self) -> TileBuf {
        let mut tile = TileBuf::new(Space::Vec, self.shape, self.element);
        match self.rng.u32(..8) {
            0 => tile.valid = [DYNAMIC; 2],
            1 => tile.valid[1] -= 1,
            2 => tile.pad = self.rng.u8(1..4),
            _ => {}
        }
        tile
    }

    fn sample_conv_tile(&mut self) -> ConvTileBuf {
        let shape = [1, 2, 4, 4, 8 * target::BLOCK_BYTES / i64::from(self.module[self.element].bits().unwrap_or(16))];
        let buffer_size = self.module.int(TypeId::I64, shape.iter().product());
        let layout = self.module.enum_case(enums::CONV_LAYOUT, 0);
        ConvTileBuf {
            space: Space::Mat,
            shape: shape.into(),
            valid: shape.into(),
            element: self.element,
            buffer_size,
            layout,
        }
    }

    /// `tile` with the default layout and fractal size of its memory space.
    pub fn with_default_layout(tile: TileBuf) -> TileBuf {
        let (layout, fractal) = target::get_default_layout(tile.space);
        let (block_layout, box_layout) = layout.to_parameters();
        TileBuf { block_layout, box_layout, fractal, ..tile }
    }

    pub fn sample_vmi_layout(&mut self) -> AttrId {
        let (kind, factor) = self.pick_element(&[
            (VmiLayoutKind::Contiguous, 1),
            (VmiLayoutKind::Deinterleaved, 2),
            (VmiLayoutKind::Deinterleaved, 4),
        ]);
        self.module.intern_attr(Attr::VmiLayout(Box::new(VmiLayout { kind, factor, slots: 0, lane_stride: 1 })))
    }

    /// A number of this type or, for a vector or tensor, that number in each element.
    pub fn intern_number_attr(&mut self, ty: TypeId, value: i64) -> Option<AttrId> {
        let attr = match (self.module[ty].float_format(), self.module[ty].element()) {
            (Some(format), _) => Attr::float(ty, float_from_f64(format, value as f64)),
            (_, Some(element)) => Attr::dense(ty, vec![self.intern_number_attr(element, value)?]),
            _ => Attr::Int { ty, value: self.module.truncate_to_type(ty, value) },
        };
        self.module.checked_attr(attr).ok()
    }

    pub fn intern_string_attr(&mut self, text: impl AsRef<[u8]>) -> AttrId {
        let text = self.module.intern_str(text);
        self.module.intern_attr(Attr::String(text))
    }

    pub fn sample_attr(&mut self, kind: AttrKind) -> Option<AttrId> {
        let value = self.sample_number();
        let element = self.element;
        let ty = match kind {
            AttrKind::Number(ty) => self.module.intern_type(ty.into()),
            AttrKind::Integer | AttrKind::Any => self.pick_element(&[TypeId::I32, TypeId::I64]),
            AttrKind::Float => self.sample_scalar_type(|ty| ty.kind() == TypeKind::Float),
            AttrKind::Typed => self.sample_scalar_type(|ty| ty.kind() != TypeKind::LowPrecision),
            AttrKind::Dense => {
                self.module.intern_type(Type::Shaped(Shaped::new(TypeKind::Tensor, [self.lanes], element)))
            }
            AttrKind::Enum(kind) => {
                let case = self.sample_enum_case(kind);
                return Some(self.module.enum_case(kind, case.value));
            }
            AttrKind::String => return Some(self.intern_string_attr(format!("name{value}"))),
            AttrKind::IntArray(width) => {
                let element = self.module.intern_type(Type::signless(width));
                return Some(self.module.int_array(element, vec![value; self.rng.usize(1..3)]));
            }
            _ => return self.sample_compound_attr(kind),
        };
        self.intern_number_attr(ty, value)
    }

    fn sample_compound_attr(&mut self, kind: AttrKind) -> Option<AttrId> {
        let attr = match kind {
            AttrKind::Symbol => Attr::Symbol([self.module.intern_str(super::build::CALLEE_NAME)].into()),
            AttrKind::Type => Attr::Type(self.element),
            AttrKind::Array => Attr::Array(self.shape.map(|size| self.module.int(TypeId::I64, size)).into()),
            AttrKind::Dictionary => Attr::Dictionary([].into()),
            AttrKind::Record(kind) => Attr::Record {
                kind,
                fields: kind.def().fields.iter().map(|field| self.sample_attr(field.kind)).collect(),
            },
            _ => Attr::Unit,
        };
        self.module.checked_attr(attr).ok()
    }
}
