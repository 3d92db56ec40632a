//! A recurrent layer as a loop. The builtin layers keep their state from run to run, which the graph's does not.

use tenfold_ir::expr::{BuildError, Expr};
use tenfold_ir::{Cell, DType, Direction, Op, Tensor, Type};

use super::{Result, inexpressible, verbatim};

/// The weights of one direction that a step needs.
#[derive(Clone, Copy)]
struct Layer<'b> {
    cell: Cell,
    clip: Option<f32>,
    width: i64,
    weights: Expr<'b>,
    bias: Option<Expr<'b>>,
    peepholes: Option<Expr<'b>>,
}

/// The layer's outputs at all times, its last one and its last cell state.
pub fn expand<'b>(op: &Op, operands: &[Option<Expr<'b>>]) -> Result<Vec<Expr<'b>>> {
    let operand = |index: usize| operands.get(index).copied().flatten();
    let (
        &Op::Recurrent {
            cell,
            direction,
            clip,
        },
        &[Some(x), Some(w), Some(r), ..],
    ) = (op, operands)
    else {
        inexpressible!("it needs an input and weights");
    };
    let builder = x.builder();
    let [rows, width] = [r.fixed_size(1)?, r.fixed_size(2)?];
    let reversals: &[bool] = match direction {
        Direction::Forward => &[false],
        Direction::Reverse => &[true],
        Direction::Both => &[false, true],
    };
    let mut results = [Vec::new(), Vec::new(), Vec::new()];
    for (way, &is_reversed) in (0..).zip(reversals) {
        let own = |index| operand(index).map(|all| all.at(0, way));
        let layer = Layer {
            cell,
            clip,
            width,
            weights: r.at(0, way),
            bias: own(3).map(|both| both.slice(0, rows, 2 * rows)),
            peepholes: own(7),
        };
        let inputs = x.matmul(w.at(0, way).transpose(&[1, 0]));
        let inputs = inputs.plus(own(3).map(|both| both.slice(0, 0, rows)));
        let zeros = |sizes: Expr<'b>| sizes.concat(0, &[x.list(&[width])]).filled(x.number(0.0));
        let [h, c] = [5, 6].map(|index| own(index).unwrap_or_else(|| zeros(x.sizes(1, 2))));
        let first = [zeros(x.sizes(0, 2)), h, c];
        let last = layer.over_time(inputs, operand(4), is_reversed, first)?;
        results
            .iter_mut()
            .zip(last)
            .for_each(|(all, own)| all.push(own));
    }
    let [y, h, c] = results;
    Ok(vec![
        builder.stack(1, &y),
        builder.stack(0, &h),
        builder.stack(0, &c),
    ])
}

impl<'b> Layer<'b> {
    /// Carries the outputs so far, the hidden state and the cell's through all times.
    fn over_time(
        self,
        inputs: Expr<'b>,
        lengths: Option<Expr<'b>>,
        is_reversed: bool,
        first: [Expr<'b>; 3],
    ) -> Result<Vec<Expr<'b>>> {
        let builder = inputs.builder();
        let count = inputs.size(0).cast(DType::I32);
        let start = builder.constant(Tensor::scalar(0i32));
        let body = builder.block(|| -> Result<_, BuildError> {
            for dtype in [DType::I64, DType::Bool] {
                builder.input(Type::tensor(dtype, [0; 0]));
            }
            let turn = builder.input(Type::tensor(DType::I32, [0; 0]));
            let [outputs, h, c] = first.map(|own| builder.input(own.ty()));
            let time = if is_reversed { count - 1 - turn } else { turn };
            let mut next = self.step(inputs.gather(0, time), h, c);
            let mut output = next[0];
            if let Some(lengths) = lengths {
                let is_live = time.less(lengths.cast(DType::I32)).unsqueeze([1]);
                output = output.only_where(is_live, 0.0);
                next = [
                    next[0].only_where(is_live, h),
                    next[1].only_where(is_live, c),
                ];
            }
            let corner = time
                .unsqueeze([0])
                .concat(0, &[builder.constant(Tensor::vector(vec![0i32; 2]))]);
            let operands = [outputs, output.unsqueeze([0]), corner].map(Some);
            let outputs = builder.add_typed(
                verbatim::builtin("DYNAMIC_UPDATE_SLICE"),
                &operands,
                vec![outputs.ty()],
            )[0];
            let turn = turn + 1;
            Ok(vec![turn.less(count), turn, outputs, next[0], next[1]])
        })?;
        let operands = [None, Some(start.less(count)), Some(start)]
            .into_iter()
            .chain(first.map(Some));
        let node = builder.add(
            Op::Loop,
            &Vec::from_iter(operands),
            &[body],
            1 + first.len(),
        );
        Ok(builder.outputs(node).split_off(1))
    }

    /// The next hidden state and cell state, given the products of one time's input.
    fn step(self, input: Expr<'b>, h: Expr<'b>, c: Expr<'b>) -> [Expr<'b>; 2] {
        let width = self.width;
        let part =
            |all: Expr<'b>, axis, gate: i64| all.slice(axis, gate * width, (gate + 1) * width);
        let bounded = |sum: Expr<'b>| {
            self.clip
                .map_or(sum, |clip| sum.clip(-f64::from(clip), f64::from(clip)))
        };
        let recalled = h.dense(self.weights, self.bias);
        let sums = input + recalled;
        match self.cell {
            Cell::Simple => [bounded(sums).tanh(), c],
            Cell::Lstm => {
                let gate = |gate, c: Expr<'b>| {
                    let peephole = self.peepholes.map(|all| part(all, 0, gate) * c);
                    bounded(part(sums, 1, gate).plus(peephole)).sigmoid()
                };
                let c = gate(2, c) * c + gate(0, c) * bounded(part(sums, 1, 3)).tanh();
                [gate(1, c) * c.tanh(), c]
            }
            Cell::Gru | Cell::GruLinearBeforeReset => {
                let [update, reset] = [0, 1].map(|gate| bounded(part(sums, 1, gate)).sigmoid());
                let recalled = match self.cell {
                    Cell::Gru => (reset * h).dense(
                        part(self.weights, 0, 2),
                        self.bias.map(|all| part(all, 0, 2)),
                    ),
                    _ => reset * part(recalled, 1, 2),
                };
                let candidate = bounded(part(input, 1, 2) + recalled).tanh();
                [candidate + update * (h - candidate), c]
            }
        }
    }
}
