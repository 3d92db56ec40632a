//! The graph's operators, by the names of its text form: `native.op(name, operands, attributes…)`.

use tenfold_ir::{
    ArgOp, AspectRatio, BinaryOp, BlockOrder, Cell, CompareOp, Coordinates, DType, Direction,
    Distribution, Interpolation, Layout, Op, PadMode, Padding, PoolOp, ReduceOp, Rounding,
    ScatterOp, Tensor, UnaryOp, ValueId, Window,
};

use crate::fault::{Fault, Result, fail};
use crate::python::{Machine, Val};
use crate::tensors::Kind;

/// What a node costs beside a step of Python.
const NODE_STEPS: usize = 16;

/// An operator's attributes, read in order.
struct Attributes<'a> {
    machine: &'a mut Machine,
    rest: std::slice::Iter<'a, Val>,
}

impl Attributes<'_> {
    fn next(&mut self) -> Val {
        self.rest.next().cloned().unwrap_or(Val::None)
    }

    fn int(&mut self) -> Result<i64> {
        let value = self.next();
        self.machine.integer(&value)
    }

    fn flag(&mut self) -> Result<bool> {
        Ok(self.int()? != 0)
    }

    fn float(&mut self) -> Result<f32> {
        let value = self.next();
        Ok(self.machine.real(&value)? as f32)
    }

    fn size(&mut self) -> Result<usize> {
        size(self.int()?)
    }

    fn sizes(&mut self) -> Result<Vec<usize>> {
        let list = self.next();
        self.machine
            .iterate(&list)?
            .iter()
            .map(|item| size(self.machine.integer(item)?))
            .collect()
    }

    fn word<T>(&mut self, from_name: fn(&str) -> Option<T>) -> Result<T> {
        let value = self.next();
        let word = self.machine.text(&value)?;
        from_name(&word).ok_or_else(|| Fault::unsupported(format!("the mode '{word}'")))
    }

    fn dtype(&mut self) -> Result<DType> {
        match self.next() {
            Val::DType(dtype) => Ok(dtype),
            other => fail!(
                TypeError,
                "expected a dtype, but got a {}",
                self.machine.type_name(&other)
            ),
        }
    }

    fn window(&mut self) -> Result<Window> {
        let strides = self.sizes()?;
        let dilations = self.sizes()?;
        let pads = self.sizes()?;
        Ok(Window {
            layout: Layout::ChannelsFirst,
            strides,
            dilations,
            padding: Padding::Explicit,
            pads,
        })
    }

    /// The operator, and the number of its outputs.
    fn operator(&mut self, name: &str) -> Result<(Op, usize)> {
        let layout = Layout::ChannelsFirst;
        let op = match name {
            "leaky_relu" => Op::LeakyRelu {
                alpha: self.float()?,
            },
            "elu" => Op::Elu {
                alpha: self.float()?,
            },
            "hard_sigmoid" => Op::HardSigmoid {
                alpha: self.float()?,
                beta: self.float()?,
            },
            "clip" => Op::Clip,
            "where" => Op::Where,
            "cast" => Op::Cast { to: self.dtype()? },
            "matmul" => Op::MatMul,
            "gemm" => Op::Gemm {
                alpha: 1.0,
                beta: 1.0,
                transpose_a: self.flag()?,
                transpose_b: self.flag()?,
            },
            "einsum" => Op::Einsum {
                equation: self.word(|equation| Some(equation.replace(' ', "")))?,
            },
            "recurrent" => {
                let cell = self.word(Cell::from_name)?;
                let direction = self.word(Direction::from_name)?;
                return Ok((
                    Op::Recurrent {
                        cell,
                        direction,
                        clip: None,
                    },
                    2 + usize::from(cell == Cell::Lstm),
                ));
            }
            "conv" => Op::Conv {
                window: self.window()?,
                groups: self.size()?,
            },
            "conv_transpose" => {
                let window = self.window()?;
                let groups = self.size()?;
                let output_padding = self.sizes()?;
                Op::ConvTranspose {
                    window,
                    groups,
                    output_padding,
                    output_shape: Vec::new(),
                }
            }
            "pool" => {
                let kind = self.word(PoolOp::from_name)?;
                let kernel = self.sizes()?;
                let window = self.window()?;
                Op::Pool {
                    kind,
                    kernel,
                    window,
                    ceil_mode: self.flag()?,
                    column_major_indices: false,
                }
            }
            "global_pool" => Op::GlobalPool {
                kind: self.word(PoolOp::from_name)?,
                layout,
            },
            "resize" => Op::Resize {
                interpolation: self.word(Interpolation::from_name)?,
                coordinates: self.word(Coordinates::from_name)?,
                rounding: self.word(Rounding::from_name)?,
                axes: None,
                aspect_ratio: AspectRatio::Stretch,
                antialias: false,
                cubic_coefficient: -0.75,
                exclude_outside: false,
                extrapolation: 0.0,
            },
            "batch_norm" => Op::BatchNorm {
                epsilon: self.float()?,
                layout,
            },
            "layer_norm" => Op::LayerNorm {
                axis: self.int()?,
                epsilon: self.float()?,
            },
            "group_norm" => Op::GroupNorm {
                groups: Some(self.size()?),
                epsilon: self.float()?,
                layout,
            },
            "lrn" => Op::Lrn {
                size: self.size()?,
                alpha: self.float()?,
                beta: self.float()?,
                bias: self.float()?,
            },
            "softmax" => Op::Softmax {
                axis: self.int()?,
                log: self.flag()?,
            },
            "cumsum" => Op::CumSum {
                exclusive: self.flag()?,
                reverse: self.flag()?,
            },
            "top_k" => {
                return Ok((
                    Op::TopK {
                        axis: self.int()?,
                        largest: self.flag()?,
                    },
                    2,
                ));
            }
            "reshape" => Op::Reshape {
                allow_zero: self.flag()?,
            },
            "squeeze" => Op::Squeeze,
            "unsqueeze" => Op::Unsqueeze,
            "transpose" => Op::Transpose {
                perm: Some(self.sizes()?),
            },
            "expand" => Op::Expand,
            "tile" => Op::Tile,
            "concat" => Op::Concat { axis: self.int()? },
            "split" => return Ok((Op::Split { axis: self.int()? }, self.size()?)),
            "slice" => Op::Slice,
            "pad" => Op::Pad {
                mode: self.word(PadMode::from_name)?,
            },
            "depth_to_space" => Op::DepthToSpace {
                block: self.size()?,
                order: self.word(BlockOrder::from_name)?,
                layout,
            },
            "trilu" => Op::Trilu {
                upper: self.flag()?,
            },
            "reverse_sequence" => Op::ReverseSequence {
                batch_axis: self.size()?,
                time_axis: self.size()?,
            },
            "gather" => Op::Gather { axis: self.int()? },
            "gather_elements" => Op::GatherElements { axis: self.int()? },
            "gather_nd" => Op::GatherNd {
                batch_dims: self.size()?,
            },
            "scatter_elements" => Op::ScatterElements {
                axis: self.int()?,
                combine: self.word(ScatterOp::from_name)?,
            },
            "scatter_nd" => Op::ScatterNd {
                combine: self.word(ScatterOp::from_name)?,
            },
            "non_zero" => Op::NonZero,
            "fill" => {
                let value = self.next();
                let dtype = self.dtype()?;
                let value = self.machine.scalar(&value, dtype)?;
                Op::Fill {
                    value: self.machine.emitter.known(value)?,
                }
            }
            "range" => Op::Range,
            "random" => {
                let distribution = self.word(Distribution::from_name)?;
                let dtype = self.dtype()?;
                let stream = self.machine.emitter.graph.node_bound();
                Op::Random {
                    distribution,
                    dtype,
                    a: self.float()?,
                    b: self.float()?,
                    stream,
                    seed: None,
                }
            }
            _ => return Ok((self.member_of_family(name)?, 1)),
        };
        Ok((op, 1))
    }

    fn member_of_family(&mut self, name: &str) -> Result<Op> {
        if let Some(kind) = ReduceOp::from_name(name) {
            return Ok(Op::Reduce {
                kind,
                keep_dims: self.flag()?,
                empty_is_none: false,
            });
        }
        if let Some(kind) = ArgOp::from_name(name) {
            return Ok(Op::ArgReduce {
                kind,
                axis: self.int()?,
                keep_dims: self.flag()?,
                last: false,
            });
        }
        let compare = || CompareOp::from_name(name).map(|kind| Op::Compare { kind });
        let op = BinaryOp::from_name(name)
            .map(Op::binary)
            .or_else(|| UnaryOp::from_name(name).map(Op::unary));
        op.or_else(compare)
            .ok_or_else(|| Fault::unsupported(format!("the operator {name}")))
    }
}

fn size(number: i64) -> Result<usize> {
    usize::try_from(number).map_err(|_| {
        Fault::new(
            "ValueError",
            format!("a size must not be negative, but is {number}"),
        )
    })
}

impl Machine {
    /// The result is a NumPy array if all of the operands that are tensors are.
    pub(super) fn apply(&mut self, name: &str, operands: &[Val], attributes: &[Val]) -> Result {
        let (op, count) = Attributes {
            machine: self,
            rest: attributes.iter(),
        }
        .operator(name)?;
        self.allocate(
            count
                .saturating_add(operands.len())
                .saturating_mul(4)
                .saturating_add(NODE_STEPS),
        )?;
        let is_random = matches!(op, Op::Random { .. });
        let inputs: Vec<_> = operands
            .iter()
            .map(|operand| self.operand(operand))
            .collect::<Result<_>>()?;
        let indexes = name.starts_with("gather") || name.starts_with("scatter");
        let outputs = self.emitter.node(op, &inputs, &[], count)?;
        if let (true, Some(&Some(indices))) = (indexes, inputs.get(1))
            && !self.emitter.is_static(indices)
        {
            self.name_after_statement(outputs[0])?;
        }
        if is_random && !self.is_compiling {
            self.early_draws.extend(
                outputs
                    .iter()
                    .map(|&drawn| (drawn, self.program_span()))
                    .collect::<Vec<_>>(),
            );
        }
        let has = |wanted: &[Kind]| {
            operands
                .iter()
                .any(|operand| matches!(operand, Val::Tensor(id) if wanted.contains(&self.tensors[id.0].kind)))
        };
        let kind = if has(&[Kind::Array]) && !has(&[Kind::Tensor, Kind::Parameter]) {
            Kind::Array
        } else {
            Kind::Tensor
        };
        let mut results: Vec<Val> = outputs
            .into_iter()
            .map(|output| self.new_tensor(output, kind))
            .collect();
        Ok(if count == 1 && name != "split" {
            results.swap_remove(0)
        } else {
            Val::tuple(results)
        })
    }

    /// A run that fails at a node gives its name, which then says where to look.
    fn name_after_statement(&mut self, value: ValueId) -> Result<()> {
        if let Some((node, span)) = self.emitter.graph.producer(value).zip(self.program_span()) {
            let place = self.short_place(span)?;
            self.emitter.graph.set_node_name(node, &place);
        }
        Ok(())
    }

    /// An integer, or a list of them, becomes a tensor of `i64`.
    fn operand(&mut self, operand: &Val) -> Result<Option<ValueId>> {
        Ok(Some(match operand {
            Val::None => return Ok(None),
            Val::Tensor(id) => self.tensors[id.0].value,
            Val::Int(_) => self.scalar(operand, DType::I64)?,
            Val::Tuple(_) | Val::List(_) => self
                .iterate(operand)
                .and_then(|items| self.integer_list(&items))?,
            _ => fail!(
                TypeError,
                "expected a tensor, but got a {}",
                self.type_name(operand)
            ),
        }))
    }

    fn integer_list(&mut self, items: &[Val]) -> Result<ValueId> {
        if !items
            .iter()
            .any(|item| matches!(item, Val::Tensor(id) if !self.is_static(*id)))
        {
            let integers: Vec<i64> = items
                .iter()
                .map(|item| self.integer(item))
                .collect::<Result<_>>()?;
            return Ok(self.emitter.constant(Tensor::vector(integers)));
        }
        let mut parts = Vec::new();
        for item in items {
            match *item {
                Val::Tensor(id) if self.dtype(id).is_integer() => {}
                _ => drop(self.integer(item)?),
            }
            parts.push(self.scalar(item, DType::I64)?);
        }
        self.emitter.formula(&parts, |parts| {
            let lists: Vec<_> = parts.iter().map(|part| part.reshape(&[1])).collect();
            lists[0].concat(0, &lists[1..])
        })
    }
}
