//! Queries on the types of the `llvm` dialect, which are stored as text.

use crate::limits;

/// In the constant indices of `llvm.getelementptr`, the sentinel for an index that is an operand.
pub const DYNAMIC_INDEX: i64 = i32::MIN as i64;

/// The type syntax of the member at the index path `position` in the nested structs and arrays of `container`.
pub fn find_member_type(container: &str, position: &[i64]) -> Option<String> {
    if position.len() > limits::VALUE_DEPTH as usize {
        return None;
    }
    let member =
        position.iter().try_fold(container, |ty, &index| find_direct_member(ty, usize::try_from(index).ok()?))?;
    // Nested LLVM types omit the `!llvm.` prefix.
    let is_llvm = matches!(member.split('<').next(), Some("ptr" | "struct" | "array" | "vec"));
    Some(if is_llvm { format!("!llvm.{member}") } else { member.to_owned() })
}

fn find_direct_member(ty: &str, index: usize) -> Option<&str> {
    let (name, body) = ty.trim_start_matches("!llvm.").strip_suffix('>')?.split_once('<')?;
    let member = match name {
        "array" => {
            body.split_once('x').filter(|(length, _)| length.trim().parse().is_ok_and(|length| index < length))?.1
        }
        "struct" => {
            let mut depth = 0;
            let is_separator = |character| {
                depth += i64::from(character == '<') - i64::from(character == '>');
                character == ',' && depth == 0
            };
            body.split_once('(')?.1.trim_end().strip_suffix(')')?.split(is_separator).nth(index)?
        }
        _ => return None,
    };
    Some(member.trim()).filter(|member| !member.is_empty())
}

#[cfg(test)]
mod tests {
    use super::find_member_type;

    #[test]
    fn members_are_found_through_nested_structs_and_arrays() {
        let container = "!llvm.struct<packed (struct<(i8, f16)>, array<2 x ptr<6>>, vector<2xf32>)>";
        let find_member = |position: &[i64]| find_member_type(container, position);
        assert_eq!(find_member(&[0]).as_deref(), Some("!llvm.struct<(i8, f16)>"));
        assert_eq!(find_member(&[0, 1]).as_deref(), Some("f16"));
        assert_eq!(find_member(&[1, 1]).as_deref(), Some("!llvm.ptr<6>"));
        assert_eq!(find_member(&[2]).as_deref(), Some("vector<2xf32>"));
        for out_of_range in [&[3][..], &[-1], &[1, 2], &[2, 0]] {
            assert_eq!(find_member(out_of_range), None);
        }
    }
}
