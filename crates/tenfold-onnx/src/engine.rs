//! The element types on which ONNX Runtime's CPU provider runs each operator. The facts are those of version 1.32: its
//! registry of kernels, less what the operator set does not allow and what fails when it is run.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use tenfold_ir::{DType, Module};

/// Operators, the operator set from which the row holds, and their element types. An operator that is not listed takes
/// all but the complex ones. Each that runs on `f32` also runs on `f16`, for which the engine adds casts.
#[rustfmt::skip]
const KERNELS: &[(&str, i64, &str)] = &[
    ("Acos Acosh Asin Asinh Atan Atanh AveragePool Clip Conv ConvTranspose Cosh Elu Erf GRU Gelu GlobalAveragePool \
      GlobalMaxPool HardSigmoid HardSwish InstanceNormalization LRN LSTM LeakyRelu Max MaxPool Min PRelu RNN Sinh \
      Softplus Tan", 7, "f32"),
    ("BatchNormalization Ceil Cos DepthToSpace Exp Floor Gemm Greater GroupNormalization IsNaN Less Log LogSoftmax MatMul \
      Pad Pow RMSNormalization RandomNormal RandomUniform Reciprocal Relu Round Sigmoid Sin Softmax Sqrt Tanh TopK",
        7, "f32 f64"),
    ("CumSum Einsum ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum \
      ReduceSumSquare", 7, "f32 f64 i32 i64"),
    ("Add Div Mul Sub", 7, "f32 f64 i32 i64 u32 u64"),
    ("Abs GreaterOrEqual LessOrEqual Mod Sign", 7, NUMBERS),
    ("ArgMax ArgMin", 7, "f32 f64 i8 i32 i64 u8"),
    ("BitShift", 7, "u8 u16 u32 u64"),
    ("DequantizeLinear", 7, "i8 i32 u8"),
    ("Equal", 7, "bool i32 i64"),
    ("Expand Size Tile", 7, "bool string f32 f64 i8 i16 i32 i64 u8 u16 u32 u64"),
    ("LayerNormalization", 7, "bf16 f32 f64"),
    ("Neg", 7, "f32 f64 i8 i16 i32 i64"),
    ("NonZero", 7, "bool f32 i32 i64 u8"),
    ("OneHot", 7, "string f32 i64"),
    (COMBINING_SCATTER, 7, NUMBERS),
    ("QuantizeLinear", 7, "f32"),
    ("Range", 7, "f32 f64 i16 i32 i64"),
    ("Resize Upsample", 7, "f32 i8 i32 u8"),
    ("SpaceToDepth", 7, "f32 f64 i8 u8"),
    ("Trilu", 7, "bool f32 f64 i32 i64"),
    ("Where", 7, "string f32 f64 i8 i32 i64 u8 u32"),
    ("Max MaxPool Min", 8, "f32 f64"),
    ("Greater Less", 9, NUMBERS),
    ("MatMul", 9, "f32 f64 i32 i64 u32 u64"),
    ("DepthToSpace", 11, "f32 f64 i8 u8"),
    ("Equal", 11, "bool f32 f64 i8 i16 i32 i64 u8 u16 u32 u64"),
    ("Pad", 11, "f32 f64 i8 i32 i64 u8 u32 u64"),
    ("TopK", 11, "f32 f64 i8 i16 i32 i64 u8"),
    ("Clip Max Min", 12, "f32 f64 i8 i32 i64 u8 u32 u64"),
    ("MaxPool", 12, "f32 f64 i8 u8"),
    ("Pow", 12, "f32 f64 i32 i64"),
    ("ReduceMax ReduceMin", 12, "f32 f64 i8 i32 i64 u8"),
    ("Pad", 13, "bool f32 f64 i8 i32 i64 u8 u32 u64"),
    ("Add Div Mul Sub", 14, NUMBERS),
    ("Relu", 14, "f32 f64 i8 i32"),
    ("DequantizeLinear", 19, "f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz i8 i32 u8"),
    ("Equal", 19, "bool string f32 f64 i8 i16 i32 i64 u8 u16 u32 u64"),
    ("ReduceMax ReduceMin", 20, "bool f32 f64 i8 i32 i64 u8"),
    ("DequantizeLinear", 21, "f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz i4 i8 i16 i32 u4 u8 u16"),
    ("DequantizeLinear", 25, "f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz i2 i4 i8 i16 i32 u2 u4 u8 u16"),
    ("BitShift", 28, "i8 i16 i32 i64 u8 u16 u32 u64"),
];

/// Stands for `ScatterElements` and `ScatterND` with a `reduction`.
pub const COMBINING_SCATTER: &str = "CombiningScatter";

const NUMBERS: &str = "f32 f64 i8 i16 i32 i64 u8 u16 u32 u64";

/// The operators that only pick, move or compare elements, so that floats which hold some integers can stand for them.
const SELECTING: &str =
    "ArgMax ArgMin Clip DepthToSpace Greater Less Max MaxPool Min NonZero Pad Relu SpaceToDepth";

/// Each operator's rows of [`KERNELS`], the oldest first.
static ROWS: LazyLock<HashMap<&str, Vec<(i64, &str)>>> = LazyLock::new(|| {
    let mut rows: HashMap<_, Vec<_>> = HashMap::new();
    for &(operators, since, types) in KERNELS {
        operators
            .split(' ')
            .for_each(|operator| rows.entry(operator).or_default().push((since, types)));
    }
    rows
});

pub fn runs(operator: &str, opset: i64, dtype: DType) -> bool {
    let row = ROWS
        .get(operator)
        .and_then(|rows| rows.iter().rfind(|(since, _)| *since <= opset));
    let Some((_, types)) = row else {
        return !matches!(dtype, DType::C64 | DType::C128);
    };
    let computed_as = if dtype == DType::F16 && !LACK_F16.contains(&operator) {
        DType::F32
    } else {
        dtype
    };
    types.split(' ').any(|name| name == computed_as.name())
}

/// The engine adds no casts for these, at least in the older operator sets.
const LACK_F16: [&str; 4] = ["CumSum", "QuantizeLinear", "Range", COMBINING_SCATTER];

/// The first type on which an operator runs, and in which it gives the same result once that is cast back.
pub fn stand_in(operator: &str, opset: i64, dtype: DType) -> Option<DType> {
    let selects = SELECTING.split(' ').any(|own| own == operator);
    let is_whole = dtype == DType::Bool || dtype.is_integer();
    let holds = |wide: DType| match wide {
        _ if operator == "BitShift" || operator == "DequantizeLinear" => false,
        DType::I32 | DType::I64 => is_whole && dtype.bits() < wide.bits(),
        _ if is_whole => selects && dtype.bits() < wide.bits(),
        _ => matches!(dtype, DType::F16 | DType::BF16),
    };
    let wider = [DType::I32, DType::I64, DType::F32, DType::F64];
    wider
        .into_iter()
        .find(|&wide| holds(wide) && runs(operator, opset, wide))
}

/// Whether an operand has the element type by which the operator's kernel is chosen.
pub fn is_typed_operand(operator: &str, index: usize) -> bool {
    match operator {
        "Where" => index > 0,
        "OneHot" => index == 2,
        "Pad" | "ScatterElements" | "ScatterND" => index == 0 || index == 2,
        "GRU" | "LSTM" | "RNN" => index != 4,
        "QuantizeLinear" => index < 2,
        "CumSum" | "DequantizeLinear" | "Expand" | "Resize" | "Tile" | "TopK" | "Trilu"
        | "Upsample" => index == 0,
        _ => index == 0 || (ROWS.contains_key(operator) && !operator.starts_with("Reduce")),
    }
}

/// Whether an operand lists sizes or indices, and may not be of `i32` as it may in the graph.
pub fn is_wide_list(operator: &str, index: usize) -> bool {
    match operator {
        "ConstantOfShape" => true,
        "Expand" | "GatherND" | "Pad" | "Reshape" | "ReverseSequence" | "ScatterND" | "Split"
        | "Squeeze" | "Tile" | "TopK" | "Trilu" | "Unsqueeze" => index == 1,
        "Resize" => index == 3,
        _ => operator.starts_with("Reduce") && index == 1,
    }
}

/// The element type of an operator's first result, where that is the same for all operands.
pub fn fixed_result(operator: &str) -> Option<DType> {
    match operator {
        "Equal" | "Greater" | "GreaterOrEqual" | "IsNaN" | "Less" | "LessOrEqual" => {
            Some(DType::Bool)
        }
        "ArgMax" | "ArgMin" | "NonMaxSuppression" | "NonZero" | "Shape" | "Size" => {
            Some(DType::I64)
        }
        _ => None,
    }
}

/// The standard operators that a source had, with their operands' element types. They are written back as they came
/// even where the table lacks them, since such a model was made for another engine.
#[derive(Default)]
pub struct SourceKernels<'a>(BTreeSet<(&'a str, &'a str)>);

impl<'a> SourceKernels<'a> {
    const KEY: &'static str = "onnx.kernels";

    pub fn of(module: &'a Module) -> Self {
        let stored = module
            .metadata
            .format_data
            .get(Self::KEY)
            .and_then(|bytes| str::from_utf8(bytes).ok());
        SourceKernels(
            stored
                .unwrap_or_default()
                .lines()
                .filter_map(|line| line.split_once(' '))
                .collect(),
        )
    }

    pub fn store(&self, module: &mut Module) {
        let lines: String = self
            .0
            .iter()
            .flat_map(|&(operator, dtype)| [operator, " ", dtype, "\n"])
            .collect();
        module
            .metadata
            .format_data
            .insert(Self::KEY.into(), lines.into());
    }

    pub fn add(&mut self, operator: &'a str, dtype: DType) {
        self.0.insert((operator, dtype.name()));
    }

    pub fn has(&self, operator: &str, dtype: DType) -> bool {
        self.0.contains(&(operator, dtype.name()))
    }

    pub fn has_operator(&self, operator: &str) -> bool {
        self.0.iter().any(|&(own, _)| own == operator)
    }
}
