//! Operators that make tensors.

use tenfold_ir::expr::decompose::eye;
use tenfold_ir::{DType, Op};

use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one("full / fill_constant", "", full),
    one("full_with_tensor /", "ValueTensor shape", full),
    // What Paddle leaves uninitialized may as well be zeros.
    one("empty", "shape", full),
    one("full_int_array /", "", |c| {
        Ok(c.list("value").cast(c.dtype("dtype").unwrap_or(DType::I64)))
    }),
    one(
        "full_like / fill_any_like fill_zeros_like",
        "X value",
        |c| {
            Ok(c.x().shape().filled(c.scalar(
                "value",
                c.dtype("dtype").unwrap_or(c.x().dtype()),
                0.0,
            )))
        },
    ),
    one(
        "full_batch_size_like / fill_constant_batch_size_like",
        "Input",
        |c| {
            let shape = c.list("shape");
            let place = c.int("output_dim_idx", 0);
            let batch = c.input("Input").size_list(c.int("input_dim_idx", 0));
            let shape = c.builder.concat(
                0,
                &[
                    shape.slice(0, 0, place),
                    batch,
                    shape.slice(0, place.saturating_add(1), i64::MAX),
                ],
            );
            Ok(shape.filled(c.scalar("str_value|value", dtype(c), 0.0)))
        },
    ),
    one("assign_value", "Target", |c| {
        c.ignore("Target");
        let values = c.vector(
            "values|fp32_values|fp64_values|int32_values|int64_values|int8_values|bool_values",
            dtype(c),
        );
        Ok(values
            .unwrap_or_else(|| c.builder.numbers(&[], dtype(c)))
            .reshape_to(&[c.list("shape")]))
    }),
    one("arange / range", "Start End Step", |c| {
        let dtype = c.dtype("dtype").unwrap_or(c.input("Start").dtype());
        Ok(c.builder.apply(
            Op::Range,
            &["Start", "End", "Step"].map(|slot| c.input(slot).cast(dtype).scalar()),
        ))
    }),
    one("linspace", "Start Stop Num", linspace),
    one("eye", "num_rows num_columns", |c| {
        let rows = c.scalar("num_rows", DType::I64, 0.0);
        let columns = c.scalar("num_columns", DType::I64, -1.0);
        let columns = columns.only_where(columns.greater_equal(0), rows);
        Ok(eye(rows, columns).cast(dtype(c)))
    }),
];

fn dtype(call: &Call<'_>) -> DType {
    call.dtype("dtype").unwrap_or(DType::F32)
}

fn full<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    Ok(call
        .list("ShapeTensor|ShapeTensorList|shape")
        .filled(call.scalar("ValueTensor|str_value|value", dtype(call), 0.0)))
}

fn linspace<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let [start, stop] =
        ["Start", "Stop"].map(|slot| call.input(slot).cast(dtype(call)).cast(DType::F64).scalar());
    let count = call.input("Num").to_i64();
    if !dtype(call).is_float() {
        refuse!("only floats are supported");
    }
    let step = (stop - start) / (count - 1).max(1).cast(DType::F64);
    Ok((count.iota().cast(DType::F64) * step + start).cast(dtype(call)))
}
