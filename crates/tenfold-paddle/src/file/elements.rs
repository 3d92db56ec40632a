//! Paddle's element types and shapes.

use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Dim, Type};

/// Each type's code in a `.pdmodel`, its name in a PIR attribute, and its tag in a PIR type.
const ELEMENTS: [(DType, i64, &str, &str); 12] = [
    (DType::Bool, 0, "bool", "0.t_bool"),
    (DType::I16, 1, "int16", "0.t_i16"),
    (DType::I32, 2, "int32", "0.t_i32"),
    (DType::I64, 3, "int64", "0.t_i64"),
    (DType::F16, 4, "float16", "0.t_f16"),
    (DType::F32, 5, "float32", "0.t_f32"),
    (DType::F64, 6, "float64", "0.t_f64"),
    (DType::U8, 20, "uint8", "0.t_ui8"),
    (DType::I8, 21, "int8", "0.t_i8"),
    (DType::BF16, 22, "bfloat16", "0.t_bf16"),
    (DType::C64, 23, "complex64", "0.t_c64"),
    (DType::C128, 24, "complex128", "0.t_c128"),
];

pub fn dtype_of_code(code: i64) -> Option<DType> {
    ELEMENTS
        .iter()
        .find(|entry| entry.1 == code)
        .map(|entry| entry.0)
}

pub fn dtype_of_name(name: &str) -> Option<DType> {
    ELEMENTS
        .iter()
        .find(|entry| entry.2 == name || entry.3 == name)
        .map(|entry| entry.0)
}

/// A negative size is an unknown one.
pub fn tensor_type(dtype: Option<DType>, sizes: &[i64]) -> Type {
    match dtype.filter(|_| sizes.len() <= MAX_RANK) {
        Some(dtype) => Type::tensor(
            dtype,
            sizes
                .iter()
                .map(|&size| if size < 0 { Dim::UNKNOWN } else { size.into() }),
        ),
        None => Type::Unknown,
    }
}

pub fn array_type(dtype: Option<DType>) -> Type {
    Type::Sequence(Box::new(dtype.map_or(Type::Unknown, Type::unranked)))
}
