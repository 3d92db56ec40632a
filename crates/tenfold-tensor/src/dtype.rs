//! The types of a tensor's elements.

use std::fmt;

macro_rules! dtypes {
    ($($variant:ident $name:literal $bits:literal $doc:literal;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = $doc] $variant,)*
        }

        impl DType {
            /// Every element type.
            pub const ALL: &[DType] = &[$(DType::$variant,)*];

            /// The name used in messages and in the graph's text form, such as `f32`.
            pub fn name(self) -> &'static str {
                match self { $(DType::$variant => $name,)* }
            }

            /// The width of one element. It is 0 for strings, which have no fixed width.
            pub fn bits(self) -> usize {
                match self { $(DType::$variant => $bits,)* }
            }
        }
    };
}

dtypes! {
    Bool "bool" 8 "One byte, 0 or 1.";
    U2 "u2" 2 "Unsigned, four to a byte, lowest bits first.";
    I2 "i2" 2 "Signed, four to a byte, lowest bits first.";
    U4 "u4" 4 "Unsigned, two to a byte, low half first.";
    I4 "i4" 4 "Signed, two to a byte, low half first.";
    U8 "u8" 8 "`u8`.";
    I8 "i8" 8 "`i8`.";
    U16 "u16" 16 "`u16`.";
    I16 "i16" 16 "`i16`.";
    U32 "u32" 32 "`u32`.";
    I32 "i32" 32 "`i32`.";
    U64 "u64" 64 "`u64`.";
    I64 "i64" 64 "`i64`.";
    F4E2M1 "f4e2m1" 4 "A minifloat with neither infinity nor NaN, two to a byte, low half first.";
    F6E2M3 "f6e2m3" 6 "A minifloat with neither infinity nor NaN, four to three bytes, lowest bits first.";
    F6E3M2 "f6e3m2" 6 "The same with another bit of exponent.";
    F8E4M3FN "f8e4m3fn" 8 "A minifloat without infinity.";
    F8E4M3FNUZ "f8e4m3fnuz" 8 "A minifloat without infinity, whose negative zero is its NaN.";
    F8E5M2 "f8e5m2" 8 "The upper half of an `f16`.";
    F8E5M2FNUZ "f8e5m2fnuz" 8 "A minifloat without infinity, whose negative zero is its NaN.";
    F8E8M0 "f8e8m0" 8 "A power of two, or NaN.";
    F16 "f16" 16 "IEEE half precision.";
    BF16 "bf16" 16 "The upper half of an `f32`.";
    F32 "f32" 32 "`f32`.";
    F64 "f64" 64 "`f64`.";
    C64 "c64" 64 "A complex number made of two `f32`.";
    C128 "c128" 128 "A complex number made of two `f64`.";
    String "string" 0 "UTF-8 text.";
}

impl DType {
    /// The type that [`name`](Self::name) gives this name.
    pub fn from_name(name: &str) -> Option<DType> {
        DType::ALL
            .iter()
            .copied()
            .find(|dtype| dtype.name() == name)
    }

    /// The bytes of one element, or `None` for strings and for elements smaller than a byte.
    pub fn size(self) -> Option<usize> {
        (self.bits() >= 8).then_some(self.bits() / 8)
    }

    /// The bytes that `count` elements take, or `None` if no allocation could be that large.
    pub fn bytes_for(self, count: usize) -> Option<usize> {
        let bytes = (count as u128 * self.bits() as u128).div_ceil(8);
        isize::try_from(bytes).ok().map(isize::unsigned_abs)
    }

    /// Whether this is a real floating-point type of 16 bits or more, which operators compute in.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    /// Whether this is a floating-point type of 8 bits or fewer. Such elements are only stored, moved and converted.
    pub fn is_minifloat(self) -> bool {
        crate::minifloat::Format::of(self).is_some()
    }

    /// Whether this is a signed integer type.
    pub fn is_signed_integer(self) -> bool {
        matches!(
            self,
            DType::I2 | DType::I4 | DType::I8 | DType::I16 | DType::I32 | DType::I64
        )
    }

    /// Whether this is an integer type, signed or not. `Bool` is not one.
    pub fn is_integer(self) -> bool {
        self.is_signed_integer()
            || matches!(
                self,
                DType::U2 | DType::U4 | DType::U8 | DType::U16 | DType::U32 | DType::U64
            )
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
