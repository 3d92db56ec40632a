//! Stacked recurrent layers.

use tenfold_ir::{Cell, DType, Direction, Op};

use super::{Call, Expr, Operator, Outputs, Result, many};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[many(
    "rnn",
    "Input PreState WeightList SequenceLength DropoutState -> Out DropoutState State",
    rnn,
)];

/// Each cell with the places of the graph's gates among Paddle's.
const CELLS: [(&str, (Cell, &[i64])); 3] = [
    ("LSTM", (Cell::Lstm, &[0, 3, 1, 2])),
    ("GRU", (Cell::GruLinearBeforeReset, &[1, 0, 2])),
    ("RNN_TANH", (Cell::Simple, &[0])),
];

fn rnn<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    call.ignore("DropoutState|seed|input_size");
    let builder = call.builder;
    let (cell, gates) = call.choice("mode", &CELLS);
    let layers = call.count("num_layers");
    let hidden = call.count("hidden_size");
    let (direction, ways) = if call.flag("is_bidirec", false) {
        (Direction::Both, 2)
    } else {
        (Direction::Forward, 1)
    };
    if call.float("dropout_prob", 0.0) != 0.0 && layers > 1 && !call.flag("is_test", false) {
        refuse!("it drops elements at random, since the model was exported for training");
    }
    let parameters = call.inputs("WeightList");
    let initial = call.inputs("PreState");
    if parameters.len() as i64 != 4 * layers * ways
        || initial.len() != 1 + usize::from(cell == Cell::Lstm)
    {
        refuse!(
            "{} weights and {} states do not suit its layers",
            parameters.len(),
            initial.len()
        );
    }
    let reordered = |expr: Expr<'c>| {
        builder.concat(
            0,
            &Vec::from_iter(
                gates
                    .iter()
                    .map(|gate| expr.slice(0, gate * hidden, (gate + 1) * hidden)),
            ),
        )
    };
    // Each direction of each layer has two matrices, for the input and for the state. All the biases follow likewise.
    let (matrices, biases) = parameters.split_at(parameters.len() / 2);
    let lengths = call
        .optional("SequenceLength")
        .map(|lengths| lengths.cast(DType::I32));
    let mut x = call.input("Input");
    let mut last = vec![Vec::new(); initial.len()];
    for (layer, (matrices, biases)) in (0..).zip(
        matrices
            .chunks(2 * ways as usize)
            .zip(biases.chunks(2 * ways as usize)),
    ) {
        let stacked = |pairs: &[Expr<'c>], part: &dyn Fn(&[Expr<'c>]) -> Expr<'c>| {
            Some(builder.concat(
                0,
                &Vec::from_iter(pairs.chunks(2).map(|pair| part(pair).unsqueeze([0]))),
            ))
        };
        let [w, r] = [0, 1].map(|side| stacked(matrices, &|pair| reordered(pair[side])));
        let bias = stacked(biases, &|pair| {
            builder.concat(0, &[reordered(pair[0]), reordered(pair[1])])
        });
        let mut operands = vec![Some(x), w, r, bias, lengths];
        operands.extend(
            initial
                .iter()
                .map(|state| Some(state.slice(0, layer * ways, (layer + 1) * ways))),
        );
        let results = builder.node(
            Op::Recurrent {
                cell,
                direction,
                clip: None,
            },
            &operands,
            1 + initial.len(),
        );
        x = results[0]
            .transpose(&[0, 2, 1, 3])
            .reshape(&[0, 0, ways * hidden]);
        last.iter_mut()
            .zip(&results[1..])
            .for_each(|(states, &state)| states.push(state));
    }
    Ok(vec![
        vec![x],
        Vec::new(),
        last.iter()
            .map(|states| builder.concat(0, states))
            .collect(),
    ])
}
