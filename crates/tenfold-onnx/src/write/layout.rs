//! ONNX's operators on images have their channels first.

use tenfold_ir::expr::decompose::{to_channels_first, to_channels_last};
use tenfold_ir::{Graph, Layout, NodeId, Op, layout};

use super::Result;

/// Gives each such operator that layout, with as few transposes as the graph allows.
pub fn put_channels_first(graph: &mut Graph) -> Result<()> {
    let mut has_changed = false;
    for id in graph.nodes_outside_composites() {
        has_changed |= transpose_around(graph, id).map_err(|error| error.at(graph, id))?;
    }
    if has_changed {
        layout::cancel_transposes(graph);
    }
    Ok(())
}

fn transpose_around(graph: &mut Graph, id: NodeId) -> Result<bool> {
    let mut op = graph.node(id).op().clone();
    let own = match &mut op {
        Op::Conv { window, .. }
        | Op::ConvTranspose { window, .. }
        | Op::ConvInteger { window, .. }
        | Op::Pool { window, .. } => &mut window.layout,
        Op::GlobalPool { layout, .. }
        | Op::BatchNorm { layout, .. }
        | Op::GroupNorm { layout, .. }
        | Op::DepthToSpace { layout, .. }
        | Op::SpaceToDepth { layout, .. } => layout,
        _ => return Ok(false),
    };
    let (Layout::ChannelsLast, &[old]) = (
        std::mem::replace(own, Layout::ChannelsFirst),
        graph.node(id).outputs(),
    ) else {
        return Ok(false);
    };
    let name = graph.value(old).name().unwrap_or_default().to_owned();
    let new = graph.decompose(id, |operands| -> Result<_> {
        let Some(x) = operands[0] else {
            return Ok(None);
        };
        let rank = x.rank()? as usize;
        let y = x
            .transpose(&to_channels_first(rank))
            .apply_optional(op, &operands[1..]);
        Ok(Some(y.transpose(&to_channels_last(rank))))
    })?;
    new.inspect(|&new| graph.set_name(new, &name));
    Ok(new.is_some())
}
