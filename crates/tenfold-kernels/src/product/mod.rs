//! Matrix products, and the convolutions that are made of them.

mod batched;
mod codes;
mod compact;
mod narrow;
mod one_row;
mod pack;
mod packed;
mod paired;
mod routed;
mod rows;
mod split;
mod stream;
mod thin;
mod tile;
mod typed;

pub use batched::BatchedProduct;
pub use codes::{BlockScale, Code, CodeMatrix};
pub(crate) use compact::{Blocks, Format};
pub use narrow::{NarrowProduct, NarrowWeights};
pub use pack::{MatrixLayout, PackedMatrix};
pub(crate) use pack::{Panels, pack_panel};
pub use packed::Product;
pub use routed::routed_product;
pub(crate) use rows::{Rows, with_table};
pub(crate) use split::Split;
pub(crate) use stream::{Passes, Stream};
pub(crate) use tile::{Block, Left};

/// The most rows of the right operand that are multiplied at once. That part of a panel, and the next one on its way
/// from memory, stay in the second-level cache beside a block of the left operand.
const MAX_DEPTH: usize = 512;
/// The same for the taps of a window, so that 3x3 taps of 64 channels fit.
const MAX_WINDOW_DEPTH: usize = MAX_DEPTH * 9 / 8;

/// Cuts `depth` into the fewest equal parts of at most [`MAX_DEPTH`], and gives their size.
pub(crate) fn depth_part(depth: usize) -> usize {
    depth.div_ceil(depth.div_ceil(MAX_DEPTH).max(1)).max(1)
}
