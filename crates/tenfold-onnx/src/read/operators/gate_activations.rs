//! The activations that a recurrent layer's attributes may name.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::softsign;
use tenfold_ir::{Op, UnaryOp};

use crate::error::refuse;
use crate::read::call::{Call, Outcome};

/// An activation's name in lower case, and its alpha and beta.
#[derive(Clone, Copy)]
pub struct Activation(pub &'static str, pub [f64; 2]);

impl Activation {
    /// Each with ONNX Runtime's defaults for the parameters that it takes.
    const ALL: &[(&str, &[f32])] = &[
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

    /// The node's list. The parameters go in turn to those that take any.
    pub fn list(call: &mut Call<'_, '_>) -> Outcome<Vec<Activation>> {
        let given = &mut call.attributes;
        let mut parameters = [
            given.list::<Vec<f32>>("activation_alpha")?,
            given.list("activation_beta")?,
        ]
        .map(Vec::into_iter);
        let activation = |name: String| {
            let Some(&(name, defaults)) = Activation::ALL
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
