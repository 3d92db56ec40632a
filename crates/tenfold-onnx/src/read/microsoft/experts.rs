//! Mixtures of experts. Each token is multiplied only by the weights of those that it chose.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::swish;
use tenfold_ir::{DType, Op, ReduceOp, ScatterOp, UnaryOp};

use super::blocks::{Blocks, unpacked};
use crate::error::refuse;
use crate::read::call::{Call, Outcome, Stop, only_if};

/// What lies between an expert's two layers.
#[derive(Clone, Copy)]
enum Activation {
    Identity,
    Plain(UnaryOp),
    /// Gates and values alternate.
    SwiGlu {
        alpha: f64,
        beta: f64,
        limit: f64,
    },
}

impl Activation {
    fn of(call: &mut Call<'_, '_>) -> Outcome<Activation> {
        let gated = Activation::SwiGlu {
            alpha: call.number("activation_alpha", 1.0)?,
            beta: call.number("activation_beta", 0.0)?,
            limit: call.number("swiglu_limit", f32::INFINITY)?,
        };
        let fusion = call.attributes.or("swiglu_fusion", 0i64)?;
        call.only_default("swiglu_limit_after_activation", 0i64)?;
        Ok(match call.attributes.or("activation_type", "relu")? {
            "identity" => Activation::Identity,
            "relu" => Activation::Plain(UnaryOp::Relu),
            "gelu" => Activation::Plain(UnaryOp::GeluTanh),
            "silu" => Activation::Plain(UnaryOp::Silu),
            "swiglu" if fusion == 1 => gated,
            "swiglu" => return Err(Stop::Variant(format!("with swiglu_fusion={fusion}"))),
            other => return Err(Stop::Variant(format!("with activation_type={other}"))),
        })
    }

    fn apply(self, x: Expr<'_>) -> Expr<'_> {
        match self {
            Activation::Identity => x,
            Activation::Plain(kind) => x.unary(kind),
            Activation::SwiGlu { alpha, beta, limit } => {
                let [gates, values] = [0, 1].map(|first| x.strided_slice(1, first, i64::MAX, 2));
                swish(gates.min(limit), alpha) * (values.clip(-limit, limit) + beta)
            }
        }
    }
}

/// One layer of all experts.
struct Layer<'b> {
    /// `[experts, outputs, inputs]`.
    weights: Expr<'b>,
    biases: Option<Expr<'b>>,
}

impl<'b> Layer<'b> {
    fn apply(&self, rows: Expr<'b>, routes: Expr<'b>) -> Expr<'b> {
        let biases = self.biases.map(|all| all.gather(0, routes).widened());
        rows.apply(Op::RoutedMatMul, &[self.weights, routes])
            .plus(biases)
    }
}

struct Mixture {
    /// How many experts each token chooses.
    choices: i64,
    /// Whether the shares of those sum to 1.
    normalizes: bool,
    activation: Activation,
}

/// The elements of each row at that row's indices.
fn picked<'b>(rows: Expr<'b>, indices: Expr<'b>) -> Expr<'b> {
    rows.apply(Op::GatherElements { axis: 1 }, &[indices])
}

impl Mixture {
    fn of(call: &mut Call<'_, '_>) -> Outcome<Mixture> {
        // The CPU's kernels take no notice of it.
        call.attributes.optional::<i64>("use_sparse_mixer")?;
        Ok(Mixture {
            choices: call.attributes.or("k", 1)?,
            normalizes: call.attributes.or("normalize_routing_weights", false)?,
            activation: Activation::of(call)?,
        })
    }

    /// `shares` are what each expert's result counts for each token, by default the softmax of the logits.
    fn mix<'b>(
        &self,
        x: Expr<'b>,
        logits: Expr<'b>,
        shares: Option<Expr<'b>>,
        layers: [Layer<'b>; 2],
    ) -> Vec<Expr<'b>> {
        let logits = logits.widened();
        let choices = x.integer(self.choices);
        // Of equal experts the later is chosen.
        let backward = logits.strided_slice(1, -1, i64::MIN, -1);
        let [_, from_last] = backward.top_k(choices, 1, true);
        let chosen = logits.size(1) - 1 - from_last;
        let mut shares = picked(
            shares.map_or_else(|| logits.softmax(1), Expr::widened),
            chosen,
        );
        if self.normalizes {
            let sums = shares.reduce_keepdims(ReduceOp::Sum, &[1]);
            shares = (shares / sums).unless(sums.equal(0.0), 0.0);
        }
        // An expert whose share is negative is left out.
        let shares = shares.max(0.0);

        let tokens = x.widened().flatten(-1);
        let routes = chosen.flat();
        let rows = tokens.gather(0, (tokens.size(0) * choices).iota() / choices);
        let hidden = self.activation.apply(layers[0].apply(rows, routes));
        let results = layers[1]
            .apply(hidden, routes)
            .reshape_to(&[chosen.shape(), tokens.size(1)]);
        vec![
            (results * shares.unsqueeze([2]))
                .sum(1)
                .reshape_like(x)
                .cast(x.dtype()),
        ]
    }
}

pub fn mixture(call: &mut Call<'_, '_>) -> Outcome {
    let mixture = Mixture::of(call)?;
    call.only_without(6, "a third layer, fc3")?;
    call.composite_requiring([0, 1, 2, 4], 6, |[x, logits, first, second], all| {
        // Older files state the two last axes the other way round, but hold the same bytes.
        let shapes = x
            .known_size(-1)
            .map_or([[0; 3]; 2], |width| [[0, -1, width], [0, width, -1]]);
        let first = Layer {
            weights: first.reshape(&shapes[0]).widened(),
            biases: all[3],
        };
        let second = Layer {
            weights: second.reshape(&shapes[1]).widened(),
            biases: all[5],
        };
        mixture.mix(x, logits, None, [first, second])
    })
}

/// How one layer of a `QMoE` is stored.
struct QuantizedLayer {
    /// The operand of its weights, which its scales and its biases follow.
    operand: usize,
    zero_points: usize,
    outputs: i64,
    inputs: i64,
    blocks: Blocks,
    has_blocks: bool,
}

impl QuantizedLayer {
    fn of(call: &mut Call<'_, '_>, index: usize) -> Outcome<QuantizedLayer> {
        let operand = 2 + 3 * index;
        let usual_bits = call.attributes.or("expert_weight_bits", 4)?;
        let bits = call
            .attributes
            .or(&format!("fc{}_expert_weight_bits", index + 1), usual_bits)?;
        only_if(
            matches!(bits, 2 | 3 | 4 | 8),
            format_args!("of {bits} bits"),
        )?;
        let outputs = call.size(operand, 1)?;
        only_if(
            call.size(operand + 1, 1)? == outputs,
            "with weights in the older, transposed layout",
        )?;
        let inputs = (call.size(operand, 2)? as i64).saturating_mul(8) / bits;
        let block = call.attributes.or("block_size", 0usize)? as i64;
        let has_blocks = call.rank(operand + 1)? == 3;
        let size = match (has_blocks, block) {
            (false, _) => inputs,
            (true, 0) => inputs / call.size(operand + 1, 2)?.max(1) as i64,
            (true, _) => block,
        };
        if !(1..=i32::MAX.into()).contains(&size) || inputs % size != 0 {
            refuse!("blocks of {size} do not suit a layer of {inputs} inputs");
        }
        Ok(QuantizedLayer {
            operand,
            zero_points: 11 + index,
            outputs: outputs as i64,
            inputs,
            blocks: Blocks {
                bits,
                size,
                allows_rounding: false,
            },
            has_blocks,
        })
    }

    fn dequantized<'b>(
        &self,
        packed: Expr<'b>,
        scales: Expr<'b>,
        all: &[Option<Expr<'b>>],
    ) -> Layer<'b> {
        let bits = self.blocks.bits;
        let zero_points = all[self.zero_points].map(|bytes| match self.has_blocks {
            true => unpacked(bytes, bits, self.inputs / self.blocks.size),
            false => unpacked(bytes, bits, self.outputs).unsqueeze([2]),
        });
        let codes = unpacked(packed, bits, self.inputs);
        Layer {
            weights: self.blocks.dequantized(
                codes,
                scales.reshape(&[0, 0, -1]),
                zero_points,
                DType::F32,
            ),
            biases: all[self.operand + 2],
        }
    }
}

pub fn quantized_mixture(call: &mut Call<'_, '_>) -> Outcome {
    const SHARES: usize = 14;
    let mut mixture = Mixture::of(call)?;
    call.only_default("quant_type", "int")?;
    call.only_without(8, "a third layer, fc3")?;
    let is_prepacked = call.attributes.or("weights_prepacked", -1i64)? == 1;
    only_if(!is_prepacked, "with weights that are prepacked for a GPU")?;
    // The first only permits less precision, and the second repeats the bits of the first layer.
    call.attributes.optional::<i64>("accuracy_level")?;
    call.attributes.optional::<i64>("fc3_expert_weight_bits")?;
    let layers = [QuantizedLayer::of(call, 0)?, QuantizedLayer::of(call, 1)?];
    // Only the kernel for three bits minds the attribute where the shares come from the logits.
    mixture.normalizes |=
        call.input(SHARES).is_none() && layers.iter().all(|layer| layer.blocks.bits != 3);
    call.composite_requiring(
        [0, 1, 2, 3, 5, 6],
        SHARES + 1,
        |[x, logits, first, first_scales, second, second_scales], all| {
            let first = layers[0].dequantized(first, first_scales, all);
            let second = layers[1].dequantized(second, second_scales, all);
            mixture.mix(x, logits, all[SHARES], [first, second])
        },
    )
}

/// Flags for the `count` greatest elements of each row.
fn are_greatest(rows: Expr<'_>, count: i64) -> Expr<'_> {
    let [_, indices] = rows.top_k(rows.integer(count), 1, true);
    let ones = rows.number(1.0).expand(indices.shape());
    let marks = rows
        .zeros(rows.shape())
        .scatter_elements(1, ScatterOp::Replace, indices, ones);
    marks.greater(0.0)
}

/// `MoEGroupRouter`: logits for a mixture, in which only the best experts of the best groups can be chosen.
pub fn group_router(call: &mut Call<'_, '_>) -> Outcome {
    /// What keeps the logarithm of a share finite.
    const LEAST_SHARE: f64 = 1e-20;
    let choices = call.count("top_k")?;
    let groups = call.attributes.or("n_group", 1)?;
    let chosen_groups = call.attributes.or("topk_group", 1)?;
    let counted = call.attributes.or("group_topk", 2i64)?;
    let unchosen = call.number("router_sentinel", -10000.0)?;
    let gives_logits = call.gives(0);
    call.composite(1, |[x, bias], projection| {
        let rows = x.widened().flatten(-1);
        let shares = projection[0]
            .map_or(rows, |weights| rows.dense(weights.widened(), None))
            .sigmoid();
        let scores = shares + bias;
        if !gives_logits {
            return vec![x.number(0.0), scores, shares];
        }
        let grouped = scores.split_last_axis(groups);
        let [best, _] = grouped.top_k(grouped.size(2).min(counted), 2, true);
        let is_open = are_greatest(best.sum(2), chosen_groups).unsqueeze([2]);
        let open = grouped
            .only_where(is_open, f64::NEG_INFINITY)
            .merge_last_axes();
        let logits = shares
            .max(LEAST_SHARE)
            .log()
            .only_where(are_greatest(open, choices), unchosen);
        vec![logits.cast(x.dtype())]
    })
}
