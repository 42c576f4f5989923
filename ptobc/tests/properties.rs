//! Round-trip properties of generated modules, for each profile. A failure shrinks to a small kernel, which is printed.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Cursor;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestCaseResult};
use ptobc::bundle::{self, Bundle, KernelName};
use ptobc::bytecode::{self, Format};
use ptobc::generate::{Profile, StepSeeds, generate_module};
use ptobc::ir::{Arch, Module, Op};
use ptobc::schema::{OpKind, ops};
use ptobc::text::{PrintOptions, print};
use ptobc::{ErrorKind, Keep, ReadOptions, Source};

/// A module whose `Debug` output is its text.
#[derive(Clone)]
struct Kernel(Module);

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{}", print(&self.0, PrintOptions { generic: false, locations: true }))
    }
}

/// A smaller seed does not generate a simpler op, so only the lists shrink.
fn generate_kernels(profile: Profile) -> impl Strategy<Value = Kernel> {
    vec(vec(any::<u64>().no_shrink(), 1..10), 1..4)
        .prop_map(move |functions| Kernel(generate_module(profile, &StepSeeds(functions))))
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override these.
fn get_config() -> ProptestConfig {
    ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn read_module(bytes: impl Into<Vec<u8>>) -> Result<Module, TestCaseError> {
    let source = Source::new("stored", bytes);
    ptobc::read(&source, &ReadOptions { arch: None, keep: Keep::DebugInfo, release: None })
        .map_err(|error| TestCaseError::fail(error.render(&source)))
}

fn encode_v1(module: &Module) -> Vec<u8> {
    bytecode::encode(module, Format::V1, false).unwrap()
}

fn check_equal(module: &Module, copy: &Module) -> TestCaseResult {
    module.first_difference(copy).map_or(Ok(()), |difference| Err(TestCaseError::fail(difference.to_string())))
}

fn collect_functions(module: &Module) -> Vec<Op<'_>> {
    module.root().modules().into_iter().flat_map(Op::children).filter(|op| op.kind() == ops::FUNC_FUNC).collect()
}

fn text_round_trips(module: &Module) -> TestCaseResult {
    for generic in [false, true] {
        check_equal(module, &read_module(print(module, PrintOptions { generic, locations: true }))?)?;
    }
    Ok(())
}

fn v1_round_trips(module: &Module) -> TestCaseResult {
    check_equal(module, &read_module(encode_v1(module))?)?;
    let copy = read_module(bytecode::encode(module, Format::V1, true).unwrap())?;
    let print_with_debug_info = |module| print(module, PrintOptions { generic: false, locations: true });
    prop_assert_eq!(print_with_debug_info(module), print_with_debug_info(&copy));
    Ok(())
}

/// The copies have other names and locations, and their tables are in another order.
fn equal_modules_have_equal_bytes(module: &Module) -> TestCaseResult {
    for generic in [false, true] {
        let copy = read_module(print(module, PrintOptions { generic, locations: false }))?;
        prop_assert!(encode_v1(module) == encode_v1(&copy));
    }
    Ok(())
}

/// Makes one small change to one op: drops an attribute, or swaps two operands.
fn unequal_modules_have_unequal_bytes(module: &Module) -> TestCaseResult {
    let bytes = encode_v1(module);
    let mut all_ops = Vec::new();
    module.root().walk(&mut |op| all_ops.push(op));
    for op in all_ops {
        let mut variants = Vec::new();
        let mut add_variant = |apply: &dyn Fn(&mut Module)| {
            let mut variant = module.clone();
            apply(&mut variant);
            variants.push(variant);
        };
        let extra = module.get_extra_attrs(op.get_signature()).iter().map(|entry| module.text(entry.0));
        let optional = op.def().attributes.iter().filter(|attr| attr.optional || attr.default.is_some());
        for name in extra.chain(optional.map(|attr| attr.name.as_str().into())) {
            add_variant(&|variant| variant.set_attr(op.id(), &name, None));
        }
        if let [first, .., last] = *op.operands()
            && module.type_id(first) == module.type_id(last)
        {
            add_variant(&|variant| {
                variant.set_operand(op.id(), 0, last);
                variant.set_operand(op.id(), op.operands().len() - 1, first);
            });
        }
        for variant in variants.iter().filter(|variant| ptobc::verify(variant).is_ok()) {
            prop_assert_eq!(
                module.first_difference(variant).is_none(),
                encode_v1(variant) == bytes,
                "after changing {}",
                op.name()
            );
        }
    }
    Ok(())
}

fn v0_is_exact_or_rejected(module: &Module) -> TestCaseResult {
    match bytecode::encode(module, Format::V0, false) {
        Ok(file) => check_equal(module, &read_module(file)?),
        Err(error) => {
            prop_assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("v1"), "{error}");
            Ok(())
        }
    }
}

fn one_function_decodes_as_in_the_whole_module(module: &Module) -> TestCaseResult {
    let file = encode_v1(module);
    for (index, function) in collect_functions(module).into_iter().enumerate() {
        let actual = bytecode::decode_function(&file, None, function.string("sym_name").unwrap()).unwrap();
        // The whole module, with every other function replaced by a private declaration.
        let mut expected = module.clone();
        for other in
            collect_functions(module).into_iter().filter(|other| other.attr("sym_name") != function.attr("sym_name"))
        {
            let private = expected.intern_str("private");
            let private = expected.intern_attr(ptobc::ir::Attr::String(private));
            expected.set_attr(other.id(), "sym_visibility", Some(private));
            expected.set_region(other.id(), 0, ptobc::ir::Region::default());
        }
        check_equal(&expected, &actual).map_err(|error| TestCaseError::fail(format!("function {index}: {error}")))?;
    }
    Ok(())
}

fn a_bundled_kernel_round_trips(kernels: &[Kernel]) -> TestCaseResult {
    // The first kernel occurs twice, which exercises deduplication.
    let named_modules =
        kernels.iter().chain(&kernels[..1]).enumerate().map(|(index, kernel)| (format!("layer/{index}"), &kernel.0));
    let files: BTreeMap<_, _> =
        named_modules.clone().map(|(name, module)| (KernelName::new(name).unwrap(), encode_v1(module))).collect();
    let packed = bundle::pack(&files).unwrap();
    for (name, module) in named_modules {
        check_equal(module, &read_module(Bundle::open(Cursor::new(&packed)).unwrap().read(&name).unwrap())?)?;
    }
    Ok(())
}

macro_rules! define_property_tests {
    ($profile:expr; $($property:ident),*) => {
        use super::*;

        proptest! {
            #![proptest_config(get_config())]

            $(#[test]
            fn $property(kernel in generate_kernels($profile)) {
                super::$property(&kernel.0)?;
            })*

            #[test]
            fn a_bundled_kernel_round_trips(kernels in vec(generate_kernels($profile), 1..3)) {
                super::a_bundled_kernel_round_trips(&kernels)?;
            }
        }
    };
    ($profile:expr) => {
        define_property_tests!($profile; text_round_trips, v1_round_trips, equal_modules_have_equal_bytes,
            unequal_modules_have_unequal_bytes, v0_is_exact_or_rejected, one_function_decodes_as_in_the_whole_module);
    };
}

mod generic {
    define_property_tests!(Profile::Generic);

    proptest! {
        #![proptest_config(get_config())]

        #[test]
        fn valid_on_both_targets(kernel in generate_kernels(Profile::Generic)) {
            let source = Source::new("stored", encode_v1(&kernel.0));
            for arch in [Arch::A3, Arch::A5] {
                let result = ptobc::read(&source, &ReadOptions { arch: Some(arch), keep: Keep::Nothing, release: None }).map(drop);
                prop_assert!(result.is_ok(), "{result:?}");
            }
        }
    }
}

mod a5_mx {
    define_property_tests!(Profile::A5Mx);

    proptest! {
        #![proptest_config(get_config())]

        #[test]
        fn rejected_on_a3(kernel in generate_kernels(Profile::A5Mx)) {
            let mut module = kernel.0;
            let get_a3_error = |module: &Module| {
                let source = Source::new("stored", common::print_generic(module));
                ptobc::read(&source, &ReadOptions { arch: Some(Arch::A3), keep: Keep::Nothing, release: None }).map(drop).unwrap_err().to_string()
            };
            prop_assert!(get_a3_error(&module).contains("written for a5"));
            // Without `pto.target_arch`, the MX op itself is rejected.
            module.set_attr(module.root().id(), ptobc::ir::TARGET_ATTR, None);
            prop_assert!(get_a3_error(&module).contains("expected the target A5"));
        }
    }
}

#[test]
fn the_profiles_cover_90_percent_of_the_ops() {
    let mut reached = BTreeSet::new();
    for profile in [Profile::Generic, Profile::A5Mx] {
        // Short functions, since an op that needs a special context sets it only when it comes first.
        let seeds = StepSeeds(StepSeeds::from_seed(0, 5000).0.concat().chunks(2).map(<[u64]>::to_vec).collect());
        let module = generate_module(profile, &seeds);
        ptobc::verify(&module).unwrap();
        module.root().walk(&mut |op| {
            reached.insert(op.kind());
        });
    }
    let missed: Vec<_> = OpKind::all().iter().map(|def| def.kind).filter(|kind| !reached.contains(kind)).collect();
    println!("reached {} of {} ops", reached.len(), OpKind::all().len());
    assert!(10 * missed.len() <= OpKind::all().len(), "missed {missed:?}");
}
