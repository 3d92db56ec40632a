//! The activations that the attributes of a recurrent layer or of a fused product may name.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{celu, softsign};
use tenfold_ir::{Op, UnaryOp};

use crate::error::refuse;
use crate::read::call::{Call, Outcome, Stop};

/// An activation's name in lower case, and its alpha and beta.
#[derive(Clone, Copy)]
pub struct Activation(pub &'static str, pub [f64; 2]);

impl Activation {
    /// Those of a recurrent layer, each with ONNX Runtime's defaults for the parameters that it takes.
    const OF_GATES: &[(&str, &[f32])] = &[
        ("relu", &[]),
        ("tanh", &[]),
        ("sigmoid", &[]),
        ("softsign", &[]),
        ("softplus", &[]),
        ("leakyrelu", &[0.01]),
        ("thresholdedrelu", &[0.0]),
        ("elu", &[1.0]),
        ("affine", &[0.0, 0.0]),
        ("scaledtanh", &[0.0, 0.0]),
        ("hardsigmoid", &[0.2, 0.5]),
    ];

    /// The others that a product may be fused with, each with the number of its parameters.
    const ONLY_FUSED: &[(&str, usize)] = &[
        ("", 0),
        ("hardswish", 0),
        ("celu", 1),
        ("clip", 2),
        ("selu", 2),
        ("parametricsoftplus", 2),
    ];

    /// One whose parameters are all stated.
    pub fn fused(name: &str, parameters: &[f32]) -> Outcome<Activation> {
        let of_gates = Activation::OF_GATES
            .iter()
            .map(|&(name, defaults)| (name, defaults.len()));
        let mut all = of_gates.chain(Activation::ONLY_FUSED.iter().copied());
        let Some((known, count)) = all.find(|known| known.0.eq_ignore_ascii_case(name)) else {
            return Err(Stop::Variant(format!("with activation={name}")));
        };
        if parameters.len() < count {
            refuse!("the activation {name:?} needs {count} parameters");
        }
        let parameter = |at: usize| parameters.get(at).map_or(0.0, |&own| own.into());
        Ok(Activation(known, [0, 1].map(parameter)))
    }

    /// The node's list. The parameters go in turn to those that take any.
    pub fn list(call: &mut Call<'_, '_>) -> Outcome<Vec<Activation>> {
        let given = &mut call.attributes;
        let mut parameters = [
            given.list::<Vec<f32>>("activation_alpha")?,
            given.list("activation_beta")?,
        ]
        .map(Vec::into_iter);
        let activation = |name: String| {
            let Some(&(name, defaults)) = Activation::OF_GATES
                .iter()
                .find(|known| known.0.eq_ignore_ascii_case(&name))
            else {
                refuse!("there is no activation {name:?}");
            };
            let parameter = |at: usize| {
                defaults.get(at).map_or(0.0, |&default| {
                    parameters[at].next().unwrap_or(default).into()
                })
            };
            Ok(Activation(name, [0, 1].map(parameter)))
        };
        given
            .list::<Vec<String>>("activations")?
            .into_iter()
            .map(activation)
            .collect()
    }

    pub fn apply(self, x: Expr<'_>) -> Expr<'_> {
        let Activation(name, [alpha, beta]) = self;
        match name {
            "" => x,
            "hardswish" => x.unary(UnaryOp::HardSwish),
            "celu" => celu(x, alpha),
            "clip" => x.clip(alpha, beta),
            "selu" => Activation("elu", [alpha, 0.0]).apply(x) * beta,
            "parametricsoftplus" => (x * beta).unary(UnaryOp::Softplus) * alpha,
            "relu" => x.unary(UnaryOp::Relu),
            "tanh" => x.tanh(),
            "sigmoid" => x.sigmoid(),
            "softsign" => softsign(x),
            "softplus" => x.unary(UnaryOp::Softplus),
            "leakyrelu" => x.apply(
                Op::LeakyRelu {
                    alpha: alpha as f32,
                },
                &[],
            ),
            "thresholdedrelu" => x.unless(x.less_equal(alpha), 0.0),
            "elu" => x.apply(
                Op::Elu {
                    alpha: alpha as f32,
                },
                &[],
            ),
            "affine" => x * alpha + beta,
            "scaledtanh" => (x * beta).tanh() * alpha,
            _ => x.apply(
                Op::HardSigmoid {
                    alpha: alpha as f32,
                    beta: beta as f32,
                },
                &[],
            ),
        }
    }
}
