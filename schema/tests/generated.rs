//! The field handles, enums and aliasing keys that are generated from `data/`.

use pto_schema::cases::{Event, LoadDist, Padmode, PredicatePattern, StoreDist, VectorRounding};
use pto_schema::{CaseEnum, FieldName, InPlace, OpKind, Pipe, fields, ops};

#[test]
fn each_definition_stores_the_handle_of_its_name() {
    for op in OpKind::all() {
        let groups = op.operands.into_iter().chain(op.results).map(|group| group.field);
        let slots = op.regions.into_iter().chain(op.successors).map(|slot| slot.field);
        let handles = groups.chain(slots).chain(op.attributes.into_iter().map(|attribute| attribute.field));
        assert!(handles.map(FieldName::as_str).eq(op.field_names()), "{}", op.name);
    }
}

#[test]
fn constants_are_names_in_upper_snake_case() {
    let cases = [
        (fields::INDEX_ROW, "indexRow"),
        (fields::CMP_MODE, "cmp_mode"),
        (fields::TILE_CMP_MODE, "cmpMode"),
        (fields::PTO_DEVICE_SPEC, "pto.device-spec"),
        (fields::VOLATILE, "volatile_"),
    ];
    for (handle, name) in cases {
        assert_eq!(handle.to_string(), name);
        assert_eq!(FieldName::from_name(name.as_bytes()), Some(handle));
    }
    assert!(matches!(FieldName::from_name(b"src"), Some(fields::SRC)));
    assert_eq!(FieldName::from_name(b"scr"), None);
}

#[test]
fn variants_have_their_canonical_names() {
    assert_eq!(StoreDist::OnePtB8.name(), "1PT_B8");
    assert_eq!(PredicatePattern::Vl8.name(), "PAT_VL8");
    assert_eq!(Event::Id3.name(), "EVENT_ID3");
    assert_eq!(Padmode::PadFirstElem.name(), "PadFirstElem");
    assert_eq!(Pipe::from_value(99), Some(Pipe::Unassigned));
    let names: Vec<_> = VectorRounding::ALL.iter().map(|case| case.name()).collect();
    assert_eq!(names, ["R", "A", "F", "C", "Z", "O", "H"]);
}

#[test]
fn aliases_resolve_to_their_canonical_case() {
    assert_eq!(VectorRounding::from_name(b"ROUND_Z"), Some(VectorRounding::Z));
    assert_eq!(LoadDist::from_name(b""), Some(LoadDist::Norm));
    assert_eq!(LoadDist::from_name(b"BRC_B8"), Some(LoadDist::BrcB8));
    assert_eq!(LoadDist::from_name(b"PK_B16"), None);
}

#[test]
fn a_rule_lists_the_strings_of_its_keyword_set() {
    assert!(ops::PTO_PLDS.def().rules.iter().any(|rule| rule.source == "dist in ['NORM', 'US', 'DS']"));
}

#[test]
fn aliasing_keys_name_operands() {
    assert_eq!(ops::PTO_SUBVIEW.def().view_of, Some(fields::SOURCE));
    assert_eq!(ops::PTO_ALLOC_TILE.def().view_of, None);
    assert_eq!(ops::PTO_TGEMV_MX_ACC.def().in_place, Some(InPlace { written: fields::DST, read: fields::ACC_IN }));
    assert_eq!(ops::PTO_TMATMUL.def().in_place, None);
}
