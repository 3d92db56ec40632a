//! What no model may pass, whatever its format. A later release may raise these.

/// The axes of a tensor.
pub const MAX_RANK: usize = 32;

/// The depth to which bodies may nest. Readers refuse more, so code may recurse over nesting.
pub const MAX_NESTING: usize = 48;

/// The nodes of a module, those of all functions and bodies included.
pub const MAX_NODES: usize = 2_000_000;

/// The size of one tensor, whether declared or computed.
pub const MAX_TENSOR_BYTES: u64 = 1 << 40;

/// The points that `roi_align` may take along a side of one box.
pub const MAX_POINTS_OF_A_SIDE: usize = 1 << 16;

/// The elements of a constant that a writer makes from a declared size, such as a bias of zeros.
pub const MAX_IMPLIED_ELEMENTS: usize = 1 << 24;
