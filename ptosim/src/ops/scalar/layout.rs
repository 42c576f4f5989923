//! The memory layout of numbers, vectors, arrays and structs, by the rules of C.

use ptobc::ir::llvm::find_member_type;
use ptobc::ir::{Module, Type, TypeId};
use ptobc::schema::TypeKind;
use ptobc::target::get_byte_size;

const POINTER_BYTES: i64 = 8;
const MAX_NESTING_DEPTH: usize = 64;
const MAX_MEMBER_COUNT: i64 = 4096;

#[derive(Clone)]
pub struct Layout {
    pub byte_count: i64,
    pub alignment: i64,
    members: Members,
}

#[derive(Clone)]
enum Members {
    None,
    Array {
        element: Box<Layout>,
        length: i64,
    },
    /// The offset and the layout of each member.
    Struct(Vec<(i64, Layout)>),
}

impl Layout {
    /// `None` if `ty` has no static layout, or is too large.
    pub fn from_type(module: &Module, ty: TypeId) -> Option<Self> {
        match &module[ty] {
            &Type::Opaque(text) => Self::from_llvm_syntax(&module.text(text), 0),
            &Type::EventIdArray(length) => Self::new_array(Self::new_scalar(size_of::<i64>() as i64)?, length),
            Type::Struct(members) => Self::new_struct(members.iter().map(|&ty| Self::from_type(module, ty)), false),
            Type::Shaped(vector) if vector.kind == TypeKind::Vector => {
                Self::new_vector(Self::from_type(module, vector.element)?, module[ty].lanes()?)
            }
            Type::Shaped(array) if array.kind == TypeKind::LocalArray => {
                let mut lengths =
                    array.shape.as_ref().filter(|shape| shape.len() <= MAX_NESTING_DEPTH)?.iter().copied();
                lengths.try_rfold(Self::from_type(module, array.element)?, Self::new_array)
            }
            _ => Self::new_scalar(get_byte_size(module, ty)?),
        }
    }

    fn from_llvm_syntax(text: &str, depth: usize) -> Option<Self> {
        let text = Some(text.trim().trim_start_matches("!llvm.")).filter(|_| depth < MAX_NESTING_DEPTH)?;
        let (name, body) = text.split_once('<').unwrap_or((text, ""));
        let get_layout = |member: &str| Self::from_llvm_syntax(member, depth + 1);
        match name {
            "ptr" => Self::new_scalar(POINTER_BYTES),
            "array" | "vector" => {
                let (length, element) = body.strip_suffix('>')?.split_once('x')?;
                let create_layout = if name == "array" { Self::new_array } else { Self::new_vector };
                create_layout(get_layout(element)?, length.trim().parse().ok()?)
            }
            "struct" if find_member_type(text, &[MAX_MEMBER_COUNT]).is_none() => {
                let is_packed = body.split_once('(')?.0.trim_end().ends_with("packed");
                let members = (0..).map_while(|index| find_member_type(text, &[index]));
                Self::new_struct(members.map(|member| get_layout(&member)), is_packed)
            }
            _ => {
                let digits = name.trim_start_matches(['i', 'b', 'f']).split('E').next()?;
                Self::new_scalar(digits.parse::<u16>().ok()?.div_ceil(8).into())
            }
        }
    }

    fn new_scalar(byte_count: i64) -> Option<Self> {
        let byte_count = i64::from(u32::try_from(byte_count).ok()?.checked_next_power_of_two()?);
        Some(Self { byte_count, alignment: byte_count, members: Members::None })
    }

    fn new_array(element: Self, length: i64) -> Option<Self> {
        let byte_count = element.byte_count.checked_mul(length).filter(|_| length >= 0)?;
        Some(Self {
            byte_count,
            alignment: element.alignment,
            members: Members::Array { element: element.into(), length },
        })
    }

    /// The size and the alignment are the next power of two.
    fn new_vector(element: Self, length: i64) -> Option<Self> {
        let array = Self::new_array(element, length)?;
        Some(Self { members: array.members, ..Self::new_scalar(array.byte_count)? })
    }

    fn new_struct(layouts: impl Iterator<Item = Option<Self>>, is_packed: bool) -> Option<Self> {
        let align_up = |offset: i64, alignment: i64| Some(offset.checked_add(alignment - 1)? & -alignment);
        let mut members = Vec::new();
        let mut end = 0;
        let mut alignment = 1;
        for layout in layouts {
            let layout = layout?;
            let member_alignment = if is_packed { 1 } else { layout.alignment };
            let offset = align_up(end, member_alignment)?;
            end = offset.checked_add(layout.byte_count)?;
            alignment = alignment.max(member_alignment);
            members.push((offset, layout));
        }
        Some(Self { byte_count: align_up(end, alignment)?, alignment, members: Members::Struct(members) })
    }

    /// The element and the length of an array or vector.
    pub fn as_array(&self) -> Option<(&Self, i64)> {
        if let Members::Array { element, length } = &self.members { Some((element, *length)) } else { None }
    }

    /// The offset and the layout of the member at the index path `path`.
    pub fn find_member(&self, path: &[i64]) -> Option<(i64, &Self)> {
        path.iter().try_fold((0, self), |(offset, layout), &index| match &layout.members {
            Members::None => None,
            Members::Array { element, length } => {
                (0..*length).contains(&index).then(|| (offset + index * element.byte_count, &**element))
            }
            Members::Struct(members) => members
                .get(usize::try_from(index).ok()?)
                .map(|(member_offset, member)| (offset + member_offset, member)),
        })
    }
}
