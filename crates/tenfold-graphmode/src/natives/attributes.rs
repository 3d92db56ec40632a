//! The graph's operators, from their names in the text form and their attributes in order.

use tenfold_ir::{
    ArgOp, AspectRatio, BinaryOp, BlockOrder, Cell, CompareOp, Coordinates, DType, Direction,
    Distribution, Interpolation, Layout, Op, PadMode, Padding, PoolOp, ReduceOp, Rounding,
    ScatterOp, UnaryOp, Window,
};

use crate::fault::{Fault, Result, fail};
use crate::python::{Machine, Val};

/// An operator, and the number of its outputs.
pub fn operator(machine: &mut Machine, name: &str, attributes: &[Val]) -> Result<(Op, usize)> {
    let rest = attributes.iter();
    Attributes { machine, rest }.operator(name)
}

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
        let compare = || CompareOp::from_name(name).map(Op::compare);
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
