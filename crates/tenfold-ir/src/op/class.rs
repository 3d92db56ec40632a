//! Sets of element types.

use tenfold_tensor::DType;

/// The element types that an operand may have.
#[derive(Clone, Copy)]
pub(crate) enum Class {
    Any,
    Bool,
    Byte,
    Float,
    Index,
    Integer,
    Number,
    /// Anything that has an order.
    Ordered,
    Text,
}

impl Class {
    pub fn contains(self, dtype: DType) -> bool {
        match self {
            Class::Any => true,
            Class::Bool => dtype == DType::Bool,
            Class::Byte => matches!(dtype, DType::U8 | DType::I8),
            Class::Float => dtype.is_float(),
            Class::Index => matches!(dtype, DType::I32 | DType::I64),
            Class::Integer => dtype.is_integer(),
            Class::Number => dtype.is_float() || dtype.is_integer(),
            Class::Ordered => Class::Number.contains(dtype) || dtype == DType::Bool,
            Class::Text => dtype == DType::String,
        }
    }

    /// Its words in a message.
    pub fn description(self) -> &'static str {
        match self {
            Class::Any => "any type",
            Class::Bool => "bool",
            Class::Byte => "u8 or i8",
            Class::Float => "floats",
            Class::Index => "i32 or i64",
            Class::Integer => "integers",
            Class::Number => "real numbers",
            Class::Ordered => "real numbers or bool",
            Class::Text => "strings",
        }
    }
}
