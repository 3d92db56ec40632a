//! Element types and declared types.

use tenfold_ir::{DType, Dim, Graph, Namesakes, TensorType, Type};

use crate::error::refuse;
use crate::{ReadError, proto};

#[rustfmt::skip]
const CODES: &[(i32, DType)] = {
    use DType::*;
    &[
        (1, F32), (2, U8), (3, I8), (4, U16), (5, I16), (6, I32), (7, I64), (8, String), (9, Bool), (10, F16),
        (11, F64), (12, U32), (13, U64), (14, C64), (15, C128), (16, BF16), (17, F8E4M3FN), (18, F8E4M3FNUZ),
        (19, F8E5M2), (20, F8E5M2FNUZ), (21, U4), (22, I4), (23, F4E2M1), (24, F8E8M0), (25, U2), (26, I2),
        (27, F6E2M3), (28, F6E3M2),
    ]
};

/// The element type that has this number in ONNX.
pub fn dtype(code: impl Into<i64>) -> Result<DType, ReadError> {
    let code = code.into();
    match CODES.iter().find(|&&(own, _)| i64::from(own) == code) {
        Some(&(_, dtype)) => Ok(dtype),
        None => refuse!("there is no element type {code}"),
    }
}

/// An element type that the format lacks gets 0, which stands for undefined.
pub fn code(dtype: DType) -> i32 {
    CODES
        .iter()
        .find(|&&(_, own)| own == dtype)
        .map_or(0, |&(code, _)| code)
}

/// A declared type, in which each dimension of a tensor that has no size gets a symbol of its own.
pub fn with_symbols(
    ty: Option<&proto::Type>,
    graph: &mut Graph,
    names: &mut Namesakes,
) -> Result<Type, ReadError> {
    let mut declared = plain(ty)?;
    // The items of a sequence may differ in size, so only a tensor gets symbols.
    if let Type::Tensor(tensor) = &mut declared {
        let dims = tensor.shape.iter_mut().flatten().zip(dimensions(ty));
        for (dim, stated) in dims.filter(|(dim, _)| dim.is_unknown()) {
            *dim = match stated.name.as_deref() {
                None | Some("" | "?" | "-1" | "None") => graph.fresh_symbol(),
                Some(name) => names.next(name),
            };
        }
    }
    Ok(declared)
}

/// The dimensions of a tensor's declaration.
pub fn dimensions(ty: Option<&proto::Type>) -> &[proto::Dimension] {
    ty.and_then(|ty| ty.tensor.as_ref()?.shape.as_ref())
        .map_or(&[], |shape| &shape.dims)
}

/// A declared type, in which each dimension that has no size is unknown.
pub fn plain(ty: Option<&proto::Type>) -> Result<Type, ReadError> {
    let inner = |ty: &Option<Box<proto::Type>>| plain(ty.as_deref()).map(Box::new);
    let dim = |dim: &proto::Dimension| {
        dim.size
            .filter(|&size| size >= 0)
            .map_or(Dim::UNKNOWN, Dim::from)
    };
    Ok(match ty {
        Some(proto::Type {
            tensor: Some(tensor),
            ..
        }) if tensor.dtype != 0 => {
            let shape = tensor
                .shape
                .as_ref()
                .map(|shape| shape.dims.iter().map(dim).collect());
            TensorType::new(dtype(tensor.dtype)?, shape).into()
        }
        Some(proto::Type {
            sequence: Some(sequence),
            ..
        }) => Type::Sequence(inner(&sequence.item)?),
        Some(proto::Type {
            optional: Some(optional),
            ..
        }) => Type::Optional(inner(&optional.item)?),
        Some(proto::Type { map: Some(map), .. }) => Type::Map(dtype(map.key)?, inner(&map.value)?),
        _ => Type::Unknown,
    })
}
