//! Generated kernels compute the same bytes before and after each pass of the compiler, and through bytecode.

use proptest::prelude::*;
use ptobc::generate::executable::{ExecutableKernel, Unstructured};
use ptosim::fuzzing::check_kernel;

const MAX_STEP_COUNT: usize = 16;

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(48) })]

    #[test]
    fn compilation_preserves_values_and_adds_no_race(choices in prop::collection::vec(any::<u8>(), 0..1024)) {
        let kernel = ExecutableKernel::from_unstructured(&mut Unstructured::new(&choices), MAX_STEP_COUNT);
        if let Err(finding) = check_kernel(&kernel) {
            prop_assert!(false, "{finding:?}\n{}", kernel.text);
        }
    }
}
