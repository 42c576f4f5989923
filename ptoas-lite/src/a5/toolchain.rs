//! The conventions of CANN, Huawei's toolchain, from release 9.0.0-beta.2 on.

use std::str::FromStr;

use ptobc::target::Core;

/// The suffix that the runtime expects on the symbol of a kernel for `core`.
pub fn get_kernel_suffix(core: Core) -> &'static str {
    match core {
        Core::Vector => "_mix_aiv",
        Core::Cube => "_mix_aic",
    }
}

/// The LLVM target attributes of each function for `core`.
pub fn format_llvm_attributes(core: Core) -> String {
    // The space after `AtomicForB8` is part of the feature's name.
    const FEATURES: &str = "+ATOMIC,+ArchV130,+AregRedefinable,+ArithmeticBf16,+AtomicForB8 ,+F8e4m3,+F8e5m2,\
        +F8e8m0,+FFTSBlk,+Fp4e1m2x2,+Fp4e2m1x2,+LDExtRefine,+MOVX8,+SPR7bits,+SyncV";
    let cpu = match core {
        Core::Vector => "dav-c310-vec",
        Core::Cube => "dav-c310-cube",
    };
    format!(r#""target-cpu"="{cpu}" "target-features"="{FEATURES},+{cpu}""#)
}

/// A release of Huawei's toolkit, such as `9.0.0` or `9.0.0-beta.2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CannVersion {
    release: [u32; 3],
    /// The beta number, or `u32::MAX` for a final release, which orders after its betas.
    stage: u32,
}

impl CannVersion {
    /// Earlier releases name the intrinsics differently.
    const MIN_SUPPORTED: Self = Self { release: [9, 0, 0], stage: 2 };

    pub fn is_supported(self) -> bool {
        self >= Self::MIN_SUPPORTED
    }
}

impl FromStr for CannVersion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_version = || {
            let (release, stage) = match text.split_once("-beta.") {
                Some((release, beta)) => (release, beta.parse().ok()?),
                None => (text, u32::MAX),
            };
            let numbers: Vec<u32> = release.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            Some(Self { release: numbers.try_into().ok()?, stage })
        };
        parse_version().ok_or("expected a version such as 9.0.0 or 9.0.0-beta.2")
    }
}
