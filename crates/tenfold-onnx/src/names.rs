//! ONNX's names for operators and choices, in tables that serve reading and writing alike.

use std::ops::RangeInclusive;

use tenfold_ir::{
    BinaryOp, BlockOrder, CompareOp, Direction, PadMode, ReduceOp, ScatterOp, UnaryOp,
};

/// The versions of the standard operator set that are written. An earlier one is read as the first of them.
pub const OPSETS: RangeInclusive<i64> = 7..=29;

/// The composite that follows a loop and stands for the shape that its body declares for a step. No file has it.
pub const DECLARED_STEPS: &str = "DeclaredSteps";
pub const OWN_DOMAIN: &str = "tenfold";

/// The domain of ONNX Runtime's own operators.
pub const MICROSOFT: &str = "com.microsoft";

pub type Table<T> = &'static [(&'static str, T)];

pub fn find<T: Copy>(table: Table<T>, name: &str) -> Option<T> {
    table
        .iter()
        .find(|(own, _)| *own == name)
        .map(|&(_, value)| value)
}

pub fn name_of<T: PartialEq>(table: Table<T>, value: T) -> Option<&'static str> {
    table
        .iter()
        .find(|(_, own)| *own == value)
        .map(|&(name, _)| name)
}

/// The operator set that brought an operator, where that is not the oldest that tenfold writes.
pub fn since(operator: &str) -> i64 {
    match operator {
        "Expand" => 8,
        "Acosh" | "Asinh" | "Atanh" | "Cosh" | "Sinh" | "Sign" | "Erf" | "IsNaN" | "Where"
        | "NonZero" | "OneHot" | "Compress" | "ConstantOfShape" | "Scan" => 9,
        "Mod" | "ReverseSequence" | "QuantizeLinear" | "DequantizeLinear" | "MatMulInteger"
        | "ConvInteger" => 10,
        "Round"
        | "BitShift"
        | "CumSum"
        | "Range"
        | "GatherElements"
        | "GatherND"
        | "ScatterElements"
        | "ScatterND"
        | "DynamicQuantizeLinear" => 11,
        "Einsum" | "LessOrEqual" | "GreaterOrEqual" => 12,
        "Trilu" | "HardSwish" => 14,
        "LayerNormalization" => 17,
        "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "BitwiseNot" => 18,
        "RMSNormalization" => 23,
        _ if operator.starts_with("Optional") => 15,
        _ if operator.contains("Sequence") => 11,
        _ => *OPSETS.start(),
    }
}

/// The standard domain has two spellings.
pub fn domain(name: &str) -> &str {
    if name == "ai.onnx" { "" } else { name }
}

#[rustfmt::skip]
pub const UNARY: Table<UnaryOp> = {
    use UnaryOp::*;
    &[
        ("Abs", Abs), ("Neg", Neg), ("Sign", Sign), ("Ceil", Ceil), ("Floor", Floor), ("Round", Round),
        ("Reciprocal", Reciprocal), ("Sqrt", Sqrt), ("Exp", Exp), ("Log", Log), ("Erf", Erf), ("Sin", Sin),
        ("Cos", Cos), ("Tan", Tan), ("Asin", Asin), ("Acos", Acos), ("Atan", Atan), ("Sinh", Sinh), ("Cosh", Cosh),
        ("Tanh", Tanh), ("Asinh", Asinh), ("Acosh", Acosh), ("Atanh", Atanh), ("Relu", Relu), ("Sigmoid", Sigmoid),
        ("Softplus", Softplus), ("HardSwish", HardSwish), ("Not", Not), ("BitwiseNot", BitNot), ("IsNaN", IsNan),
    ]
};

#[rustfmt::skip]
pub const BINARY: Table<BinaryOp> = {
    use BinaryOp::*;
    &[
        ("Add", Add), ("Sub", Sub), ("Mul", Mul), ("Div", Div), ("Pow", Pow), ("PRelu", PRelu), ("And", And),
        ("Or", Or), ("Xor", Xor), ("BitwiseAnd", BitAnd), ("BitwiseOr", BitOr), ("BitwiseXor", BitXor),
    ]
};

#[rustfmt::skip]
pub const COMPARE: Table<CompareOp> = {
    use CompareOp::*;
    &[
        ("Equal", Equal), ("Less", Less), ("LessOrEqual", LessEqual), ("Greater", Greater),
        ("GreaterOrEqual", GreaterEqual),
    ]
};

#[rustfmt::skip]
pub const REDUCE: Table<ReduceOp> = {
    use ReduceOp::*;
    &[
        ("ReduceSum", Sum), ("ReduceMean", Mean), ("ReduceMin", Min), ("ReduceMax", Max), ("ReduceProd", Prod),
        ("ReduceL1", L1), ("ReduceL2", L2), ("ReduceSumSquare", SumSquare), ("ReduceLogSum", LogSum),
        ("ReduceLogSumExp", LogSumExp),
    ]
};

/// The operator set from which a reduction takes its axes as an input.
pub fn axes_input_since(kind: ReduceOp) -> i64 {
    if kind == ReduceOp::Sum { 13 } else { 18 }
}

pub const SHIFTS: Table<BinaryOp> = &[
    ("LEFT", BinaryOp::ShiftLeft),
    ("RIGHT", BinaryOp::ShiftRight),
];

pub const GELUS: Table<UnaryOp> = &[("none", UnaryOp::Gelu), ("tanh", UnaryOp::GeluTanh)];

pub const BLOCK_ORDERS: Table<BlockOrder> = &[
    ("DCR", BlockOrder::DepthColumnRow),
    ("CRD", BlockOrder::ColumnRowDepth),
];

pub const DIRECTIONS: Table<Direction> = &[
    ("forward", Direction::Forward),
    ("reverse", Direction::Reverse),
    ("bidirectional", Direction::Both),
];

pub const PAD_MODES: Table<PadMode> = &[
    ("constant", PadMode::Constant),
    ("reflect", PadMode::Reflect),
    ("edge", PadMode::Edge),
    ("wrap", PadMode::Wrap),
];

pub const SCATTERS: Table<ScatterOp> = {
    use ScatterOp::*;
    &[
        ("none", Replace),
        ("add", Add),
        ("mul", Mul),
        ("min", Min),
        ("max", Max),
    ]
};
