//! Enums that are the values of an option. The command lines and the Python module derive their names from one list.

use std::str::FromStr;

/// Implemented by [`option_values!`](crate::option_values).
pub trait OptionValue: Copy + FromStr<Err = &'static str> + Send + Sync + 'static {
    /// The names that help, shell completions and error messages list.
    const NAMES: &[&str];
    /// The names that are accepted but never listed.
    const HIDDEN_NAMES: &[&str];
    /// [`Self::NAMES`] joined by `|`.
    const USAGE: &str;
    const IGNORES_CASE: bool;

    fn parse_name(name: &[u8]) -> Option<Self>;
}

/// Defines `name`, [`FromStr`] and [`OptionValue`] for an enum, from the name of each variant.
#[doc(hidden)]
#[macro_export]
macro_rules! option_values {
    ($type:ident { $($variant:ident = $name:literal),+ }) => {
        $crate::option_values!($type { $($variant = $name),+ }, hidden {}, ignore_case = false);
    };
    (
        $type:ident { $($variant:ident = $name:literal),+ },
        hidden { $($hidden_variant:ident = $hidden_name:literal),* },
        ignore_case = $ignore_case:literal
    ) => {
        impl $type {
            /// The name that `from_str` parses as this value.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                    $(Self::$hidden_variant => $hidden_name,)*
                }
            }
        }

        impl $crate::OptionValue for $type {
            const NAMES: &[&str] = &[$($name),+];
            const HIDDEN_NAMES: &[&str] = &[$($hidden_name),*];
            const USAGE: &str = $crate::option_values!(@join "|", "|"; $($name),+);
            const IGNORES_CASE: bool = $ignore_case;

            fn parse_name(name: &[u8]) -> Option<Self> {
                [$(Self::$variant,)+ $(Self::$hidden_variant,)*].into_iter().find(|value| {
                    let candidate = value.name().as_bytes();
                    if Self::IGNORES_CASE { candidate.eq_ignore_ascii_case(name) } else { candidate == name }
                })
            }
        }

        impl ::std::str::FromStr for $type {
            type Err = &'static str;

            fn from_str(name: &str) -> ::std::result::Result<Self, Self::Err> {
                <Self as $crate::OptionValue>::parse_name(name.as_bytes())
                    .ok_or(concat!("expected ", $crate::option_values!(@join ", ", " or "; $($name),+)))
            }
        }
    };
    (@join $separator:literal, $last_separator:literal; $first:literal, $last:literal) => {
        concat!($first, $last_separator, $last)
    };
    (@join $separator:literal, $last_separator:literal; $first:literal, $($rest:literal),+) => {
        concat!($first, $separator, $crate::option_values!(@join $separator, $last_separator; $($rest),+))
    };
}
