//! What LiteRT 2.4 runs, with XNNPACK and without. The schema allows far more, and the runtime refuses, miscomputes or
//! crashes on the rest. So each step stays inside this table, is computed in a wider type, or is refused.

use tenfold_ir::DType::{self, *};
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{Dim, Graph, Type};

use super::draft::{Draft, Id, Options, Step, quantization_free, retyped};
use super::{Result, inexpressible};

/// Some builtin operators, the element types of their unquantized data, and the most axes that it may have.
struct Kernels(&'static str, &'static [DType], usize);

const COMPARISONS: &str = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL";

/// These fail or give another answer if their data is empty.
const NEED_ELEMENTS: &str = "MEAN REDUCE_MAX REDUCE_MIN GATHER_ND REVERSE_SEQUENCE SPARSE_TO_DENSE";

/// These crash if their data's last axis is empty.
const NEED_COLUMNS: &str = "SOFTMAX LOG_SOFTMAX";

/// An operator that is not here takes any tensor.
#[rustfmt::skip]
const TABLE: &[Kernels] = &[
    Kernels("CEIL EXP LOG SQRT RSQRT HARD_SWISH ELU LEAKY_RELU LOG_SOFTMAX", &[F32], MAX_RANK),
    Kernels("RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1", &[F32], MAX_RANK),
    Kernels("FLOOR ROUND SIN COS TANH LOGISTIC GELU", &[F32, F16], MAX_RANK),
    Kernels("ABS", &[F32, I16, I32], MAX_RANK),
    Kernels("NEG", &[F32, F16, I8, I16, I32, I64], MAX_RANK),
    Kernels("SIGN", &[F32, F64, I32], MAX_RANK),
    Kernels("ADD", &[F32, F16, I16, I32, I64], 8),
    Kernels("SUB", &[F32, I32, I64], 8),
    Kernels("MUL", &[F32, F16, I16, I32, U32, I64, C64], 8),
    Kernels("DIV POW", &[F32, I32], 8),
    Kernels("FLOOR_MOD", &[F32, I8, I16, I32, I64], 8),
    Kernels("ATAN2", &[F32, F16, F64], MAX_RANK),
    Kernels("PRELU", &[F32], 4),
    Kernels("MINIMUM MAXIMUM", &[F32, F16, I8, U8, I16, I32, I64], 8),
    Kernels("LOGICAL_AND LOGICAL_OR", &[Bool], 8),
    Kernels("BITWISE_XOR RIGHT_SHIFT", &[I8, U8, I16, U16, I32, U32], 8),
    Kernels("EQUAL", &[F32, F16, I16, I32, I64, Bool, String], 8),
    Kernels("NOT_EQUAL", &[F32, F16, I32, I64, Bool, String], 8),
    Kernels("LESS LESS_EQUAL GREATER GREATER_EQUAL", &[F32, F16, I16, I32, I64], 8),
    Kernels("CAST", &[F32, F16, BF16, F64, I8, U8, I16, U16, I32, U32, I64, Bool], MAX_RANK),

    Kernels("SUM MEAN", &[F32, I32, I64], 6),
    Kernels("REDUCE_MAX REDUCE_MIN REDUCE_PROD", &[F32, I8, U8, I16, I32, I64], 6),
    Kernels("ARG_MAX ARG_MIN", &[F32, I8, U8, I32, Bool], MAX_RANK),
    Kernels("CUMSUM RANGE", &[F32, I32, I64], MAX_RANK),
    Kernels("SOFTMAX", &[F32, F16], 6),
    Kernels("BATCH_MATMUL", &[F32], 5),
    Kernels("FULLY_CONNECTED", &[F32], 6),
    Kernels("CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV CONV_3D CONV_3D_TRANSPOSE", &[F32], 5),
    Kernels("AVERAGE_POOL_2D RESIZE_BILINEAR INSTANCE_NORM RMS_NORM", &[F32], MAX_RANK),
    Kernels("MAX_POOL_2D", &[F32, I8, U8, I16], 4),

    Kernels("TRANSPOSE SELECT_V2 BROADCAST_TO MIRROR_PAD", &[F32, F16, F64, I8, U8, I16, U16, I32, U32, I64, U64, Bool, C64], 8),
    Kernels("TILE FILL STRIDED_SLICE", &[F32, F16, F64, I8, U8, I16, U16, I32, U32, I64, U64, Bool, C64, String], 8),
    Kernels("CONCATENATION", &[F32, F16, I8, U8, I16, I32, U32, I64, Bool], 6),
    Kernels("PAD PADV2", &[F32, F16, I8, U8, I16, I32, I64, Bool], 5),
    Kernels("GATHER GATHER_ND", &[F32, F16, I8, U8, I16, I32, I64, Bool, String], MAX_RANK),
    Kernels("SPLIT SPLIT_V TOPK_V2", &[F32, I8, U8, I16, I32, I64], MAX_RANK),
    Kernels("REVERSE_SEQUENCE", &[F32, U8, I16, I32, I64], MAX_RANK),
    Kernels("SPARSE_TO_DENSE", &[F32, I8, U8, I32, I64], 4),
    Kernels("SPACE_TO_DEPTH DEPTH_TO_SPACE", &[F32, I8, U8, I32, I64], 4),
    Kernels("RESIZE_NEAREST_NEIGHBOR", &[F32, F16, I8, U8, I16, U16, I32, U32, Bool], 4),
];

/// Whether a step is one of these operators, whose names are parted by spaces.
pub fn lists(names: &str, step: &Step) -> bool {
    names.split(' ').any(|name| name == step.name)
}

/// The types that hold every value of this one, narrowest first. Integers wrap alike when they are cast back.
fn wider(dtype: DType) -> &'static [DType] {
    match dtype {
        F16 | BF16 => &[F32],
        Bool => &[U8, I32],
        I8 | U8 => &[I16, I32],
        I16 | U16 => &[I32],
        I32 | U32 => &[I64],
        _ => &[],
    }
}

/// Brings a finished draft inside the table. If `keeps_the_rest`, what cannot be brought there stays as it is.
pub fn fit(draft: &mut Draft, graph: &Graph, keeps_the_rest: bool) -> Result<()> {
    for step in std::mem::take(&mut draft.steps) {
        match (widening(draft, &step), step.node) {
            (Ok(Some((own, wide))), _) => push_widened(draft, step, own, wide),
            (Err(error), Some(node)) if !keeps_the_rest => {
                return Err(error.at(graph, node));
            }
            _ => draft.steps.push(step),
        }
    }
    Ok(())
}

/// The type of a step's data and the one to compute it in, if they differ.
fn widening(draft: &Draft, step: &Step) -> Result<Option<(DType, DType)>> {
    let inputs = || step.inputs.iter().flatten().map(|&id| draft.ty(id));
    let all = || inputs().chain(step.outputs.iter().map(|&id| draft.ty(id)));
    let is_from_source = step.options.contains_key("version") || !all().all(quantization_free);
    let Some(&Kernels(_, types, max_rank)) = TABLE
        .iter()
        .find(|kernels| lists(kernels.0, step) && !is_from_source)
    else {
        return Ok(None);
    };
    let name = &step.name;
    if all().any(|ty| ty.rank().is_some_and(|rank| rank > max_rank)) {
        inexpressible!("LiteRT's {name} takes at most {max_rank} axes");
    }
    // Sizes and indices may come before the data, and so does the condition of a choice.
    let is_data = |ty: &&Type| !matches!(ty.dtype(), Some(I32 | I64));
    let first = usize::from(name == "SELECT_V2");
    let Some(data) = inputs().skip(first).find(is_data).or(inputs().nth(first)) else {
        return Ok(None);
    };
    let shape = data.shape().unwrap_or_default();
    let empty = Dim::from(0);
    if lists(NEED_ELEMENTS, step) && shape.contains(&empty)
        || lists(NEED_COLUMNS, step) && shape.last() == Some(&empty)
    {
        inexpressible!("LiteRT's {name} takes no empty tensor");
    }
    if name == "CAST" {
        return match all()
            .filter_map(|ty| ty.dtype())
            .find(|dtype| !types.contains(dtype))
        {
            Some(dtype) => inexpressible!("LiteRT's {name} takes no {dtype}"),
            None => Ok(None),
        };
    }
    let Some(own) = data.dtype().filter(|own| !types.contains(own)) else {
        return Ok(None);
    };
    match wider(own).iter().find(|wide| types.contains(wide)) {
        Some(&wide) => Ok(Some((own, wide))),
        None => inexpressible!("LiteRT's {name} takes no {own}"),
    }
}

/// Adds a step with a `CAST` on each side of its data.
fn push_widened(draft: &mut Draft, mut step: Step, own: DType, wide: DType) {
    let is_data = |draft: &Draft, id: Id| draft.ty(id).dtype() == Some(own);
    let gives_data = !lists(COMPARISONS, &step);
    for input in step.inputs.iter_mut().flatten() {
        if is_data(draft, *input) {
            *input = draft.converted(*input, wide);
        }
    }
    let mut narrowings = Vec::new();
    for output in &mut step.outputs {
        if gives_data && is_data(draft, *output) {
            let narrow =
                std::mem::replace(output, draft.add_slot(retyped(draft.ty(*output), wide)));
            narrowings.push(Step {
                outputs: vec![narrow],
                ..Step::new("CAST", &[*output], Options::new())
            });
        }
    }
    draft.steps.push(step);
    draft.steps.extend(narrowings);
}
