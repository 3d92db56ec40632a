//! The wrapper that carries what a picture shows about an operation.

use std::collections::BTreeSet;
use std::time::Duration;

use tenfold_ir::{Dim, Op, UnaryOp};

use crate::with_prefix;

/// A family of operators, which has one colour in a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Category {
    /// Convolutions, products, attention and recurrent layers.
    Layer,
    /// Activations and softmax.
    Activation,
    /// Pooling, resizing and reductions.
    Pooling,
    /// Normalization.
    Normalization,
    /// Operators that move elements, or make them, and compute nothing.
    Shape,
    /// Conversion to and from quantized integers.
    Quantization,
    /// Branches, loops, calls and state.
    Control,
    /// Any other arithmetic.
    Arithmetic,
    /// An operator that tenfold does not know.
    Unsupported,
}

impl Category {
    pub(crate) fn of(op: &Op) -> Category {
        use UnaryOp::*;
        match op {
            Op::Unary {
                kind: Relu | Sigmoid | Tanh | Softplus | Gelu | GeluTanh | Silu | HardSwish,
            } => {
                return Category::Activation;
            }
            Op::Binary {
                kind: tenfold_ir::BinaryOp::PRelu,
            } => return Category::Activation,
            _ => {}
        }
        match op.def().name {
            "conv" | "conv_transpose" | "conv_integer" | "matmul" | "matmul_integer" | "gemm"
            | "einsum" | "attention" | "recurrent" => Category::Layer,
            "leaky_relu" | "elu" | "hard_sigmoid" | "clip" | "softmax" => Category::Activation,
            "pool" | "global_pool" | "resize" | "reduce" | "arg_reduce" | "top_k" => {
                Category::Pooling
            }
            "batch_norm" | "layer_norm" | "rms_norm" | "group_norm" | "lrn" => {
                Category::Normalization
            }
            "quantize" | "dequantize" | "dynamic_quantize" => Category::Quantization,
            "if" | "loop" | "scan" | "call" | "read_variable" | "assign_variable" => {
                Category::Control
            }
            "unary"
            | "binary"
            | "compare"
            | "where"
            | "cumsum"
            | "dft"
            | "non_max_suppression"
            | "composite" => Category::Arithmetic,
            "grid_sample" | "roi_align" => Category::Pooling,
            "det" | "cumulate" | "forest" => Category::Arithmetic,
            "opaque" => Category::Unsupported,
            _ => Category::Shape,
        }
    }

    /// Its word in a legend.
    pub fn name(self) -> &'static str {
        match self {
            Category::Layer => "layer",
            Category::Activation => "activation",
            Category::Pooling => "pooling",
            Category::Normalization => "normalization",
            Category::Shape => "shape",
            Category::Quantization => "quantization",
            Category::Control => "control",
            Category::Arithmetic => "arithmetic",
            Category::Unsupported => "unsupported",
        }
    }
}

/// What is known about an operation's work. [`NodeGraph::of`](crate::NodeGraph::of) wraps each operation in one, and a
/// [`Picture`](crate::Picture) shows it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Annotation {
    /// Its family.
    pub category: Category,
    /// Its arithmetic operations, with a multiply-add as two. Those of its branches and loop bodies are not included.
    pub flops: Dim,
    /// How long it took, if a run was measured.
    pub time: Option<Duration>,
    /// The delegate that ran it.
    pub delegate: Option<String>,
    /// Anything else to say about it.
    pub remarks: Vec<String>,
}

impl Annotation {
    /// An operation that has not been measured.
    pub fn new(category: Category, flops: Dim) -> Self {
        Annotation {
            category,
            flops,
            time: None,
            delegate: None,
            remarks: Vec::new(),
        }
    }

    /// A count of operations as `8.18 GFLOP` or `8.18 GFLOP × batch`, if it is that simple.
    #[doc(hidden)]
    pub fn describe_flops(flops: &Dim) -> Option<String> {
        let symbols = BTreeSet::from_iter(flops.symbols());
        let each = flops.substitute(&|_| 1.into());
        let product = symbols.iter().fold(each.clone(), |product, symbol| {
            &product * &symbol.clone().into()
        });
        let count = with_prefix(
            each.as_usize().filter(|_| product == *flops)? as f64,
            "FLOP",
        );
        Some(
            symbols
                .iter()
                .fold(count, |text, symbol| format!("{text} × {symbol}")),
        )
    }

    /// Its time and delegate, as `1.250 ms on cpu`.
    #[doc(hidden)]
    pub fn describe_run(&self) -> Option<String> {
        let time = self
            .time
            .map(|time| format!("{:.3} ms", time.as_secs_f64() * 1e3));
        let words: Vec<_> = time
            .into_iter()
            .chain(self.delegate.as_ref().map(|name| format!("on {name}")))
            .collect();
        (!words.is_empty()).then(|| words.join(" "))
    }
}
