//! The functions and operators of the rule language. The build script shares this file.

macro_rules! functions {
    ($($function:ident $name:literal $arity:expr, $phrase:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Function { $($function,)* }

        impl Function {
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$function),)* _ => None }
            }

            pub fn get_name(self) -> &'static str {
                match self { $(Self::$function => $name,)* }
            }

            /// The accepted argument counts.
            pub fn arity(self) -> std::ops::RangeInclusive<usize> {
                match self { $(Self::$function => $arity,)* }
            }

            /// The template for diagnostics: `{0}` is an argument, and `{*}` lists them all.
            pub fn phrase(self) -> &'static str {
                match self { $(Self::$function => $phrase,)* }
            }
        }
    };
}

impl Function {
    /// Whether it is in the first group below, whose result is a single boolean.
    #[inline]
    pub fn is_logic(self) -> bool {
        self <= Self::A5
    }

    /// Whether it is in the group that queries a property of a type.
    #[inline]
    pub fn is_property(self) -> bool {
        (Self::Kind..=Self::BoolLike).contains(&self)
    }
}

const UNBOUNDED: usize = usize::MAX;

functions! {
    Implies "=>" 2..=2, "{1} when {0}";
    Or "or" 2..=2, "{0}, or {1}";
    And "and" 2..=2, "{0} and {1}";
    Not "not" 1..=1, "it not to hold that {0}";
    Equal "==" 2..=2, "{0} {is} {1}";
    NotEqual "!=" 2..=2, "{0} {is not} {1}";
    In "in" 2..=2, "{0} {is} {1}";
    Present "present" 1..=1, "{0} {is} present";
    A5 "a5" 0..=0, "the target {is} A5";

    Less "<" 2..=2, "{0} {is} less than {1}";
    AtMost "<=" 2..=2, "{0} {is} at most {1}";
    Greater ">" 2..=2, "{0} {is} more than {1}";
    AtLeast ">=" 2..=2, "{0} {is} at least {1}";
    Add "+" 2..=2, "{0} + {1}";
    Subtract "-" 2..=2, "{0} - {1}";
    Multiply "*" 2..=2, "{0} * {1}";
    Divide "/" 2..=2, "{0} / {1}";
    Remainder "%" 2..=2, "{0} modulo {1}";
    List "[list]" 0..=UNBOUNDED, "[{*}]";
    Index "[index]" 2..=2, "element {1} of {0}";

    Kind "kind" 1..=1, "the kind of {0}";
    Elem "elem" 1..=1, "the element type of {0}";
    Scalar "scalar" 1..=1, "the scalar type of {0}";
    Bits "bits" 1..=1, "the bit width of {0}";
    Sign "sign" 1..=1, "the signedness of {0}";
    Shape "shape" 1..=1, "the shape of {0}";
    Rank "rank" 1..=1, "the rank of {0}";
    Rows "rows" 1..=1, "the row count of {0}";
    Cols "cols" 1..=1, "the column count of {0}";
    Lanes "lanes" 1..=1, "the lane count of {0}";
    Valid "valid" 1..=1, "the valid shape of {0}";
    ValidRows "valid_rows" 1..=1, "the valid row count of {0}";
    ValidCols "valid_cols" 1..=1, "the valid column count of {0}";
    Space "space" 1..=1, "the memory space of {0}";
    BlockLayout "blayout" 1..=1, "the blayout of {0}";
    BoxLayout "slayout" 1..=1, "the slayout of {0}";
    Fractal "fractal" 1..=1, "the fractal size of {0}";
    Pad "pad" 1..=1, "the pad of {0}";
    Compact "compact" 1..=1, "the compact mode of {0}";
    Granularity "granularity" 1..=1, "the granularity of {0}";
    Layout "layout" 1..=1, "the layout of {0}";
    Slot "slot" 1..=1, "the slot type of {0}";
    Members "members" 1..=1, "the members of {0}";
    Size "size" 1..=1, "the size of {0}";
    Spelling "text" 1..=1, "{0}";
    BoolLike "bool_like" 1..=1, "i1 in the shape of {0}";

    Get "get" 2..=2, "the {1} of {0}";
    Count "count" 1..=1, "the length of {0}";
    Sum "sum" 1..=1, "the sum of {0}";
    Product "product" 1..=1, "the product of {0}";
    Min "min" 1..=UNBOUNDED, "the least of {*}";
    Max "max" 1..=UNBOUNDED, "the greatest of {*}";
    CeilDiv "ceil_div" 2..=2, "{0} / {1} rounded up";
    SignedBits "signed_bits" 1..=1, "the bits that {0} needs";
    Same "same" 1..=UNBOUNDED, "{*} {are} the same";
    Any "any" 2..=2, "one of {0} {is} {1}";
    If "if" 3..=3, "{1} if {0}, else {2}";
    Default "default" 2..=2, "{0}";
    StartsWith "starts_with" 2..=2, "{0} {is} a word that starts with {1}";
    Number "number" 1..=1, "the number in {0}";
    Known "known" 1..=1, "{0} {is} static";
    TypeOf "type" 1..=1, "the type of {0}";
    Attr "attr" 1..=1, "the attribute {0}";

    Constant "constant" 1..=1, "the value of {0}";
    IndexConstant "index_constant" 1..=1, "the value of {0}";
    DefinedBy "defined_by" 1..=1, "the op that defines {0}";
    Targeted "targeted" 0..=0, "a target {is} named";
    Parent "parent" 0..=0, "the enclosing op";
}
