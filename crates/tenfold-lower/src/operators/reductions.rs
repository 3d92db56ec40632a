//! The axes that an operator reduces.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{Op, PoolOp, ReduceOp};
use tenfold_runtime::Size;

use crate::{Builder, Node, Result, Target, View};

/// What a `reduce` or a `global_pool` does.
pub struct Reduction {
    /// How it combines elements.
    pub kind: ReduceOp,
    /// The axes that it takes away.
    pub axes: Vec<usize>,
}

impl Reduction {
    /// `None` for any other node, or if the axes are not known.
    pub fn of(node: Node<'_>) -> Option<Reduction> {
        match *node.op() {
            Op::Reduce {
                kind,
                empty_is_none,
                ..
            } if node.is_known_from(1) => {
                let listed = node.listed_axes(1).ok()?;
                let takes_all = listed.is_empty() && !empty_is_none;
                Some(Reduction {
                    kind,
                    axes: if takes_all {
                        (0..node.input(0).rank()).collect()
                    } else {
                        listed
                    },
                })
            }
            Op::GlobalPool { kind, layout } => {
                let rank = node.input(0).rank();
                Some(Reduction {
                    kind: if kind == PoolOp::Max {
                        ReduceOp::Max
                    } else {
                        ReduceOp::Mean
                    },
                    axes: (1..rank)
                        .filter(|&axis| axis != channel_axis(layout, rank))
                        .collect(),
                })
            }
            _ => None,
        }
    }
}

/// The operands of a `group_norm`, with the channels' axis split into the groups and the channels of one.
pub struct Groups {
    /// The input.
    pub x: View,
    /// It broadcasts to `x`.
    pub scale: View,
    /// It broadcasts to `x`.
    pub bias: View,
    /// The axes over which one mean is taken.
    pub axes: Vec<usize>,
}

impl Groups {
    /// The number of a `group_norm`'s groups.
    pub fn count(node: Node<'_>) -> Size {
        let Op::GroupNorm { groups, layout, .. } = *node.op() else {
            unreachable!("only a group norm has groups")
        };
        groups.map_or_else(
            || node.shape()[channel_axis(layout, node.output().rank())],
            Size::new,
        )
    }

    /// Those of a `group_norm`.
    pub fn of<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<Groups> {
        let Op::GroupNorm { layout, .. } = *node.op() else {
            unreachable!("only a group norm has groups")
        };
        let rank = node.output().rank();
        let channel = channel_axis(layout, rank);
        let by_group = |view: View| view.split_axis(channel, Groups::count(node));
        Ok(Groups {
            x: by_group(builder.input(node, 0)?),
            scale: by_group(builder.input(node, 1)?.along(channel, rank)),
            bias: by_group(builder.input(node, 2)?.along(channel, rank)),
            axes: (1..=rank).filter(|&axis| axis != channel).collect(),
        })
    }
}
