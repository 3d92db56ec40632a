//! The limits that make a stranger's program safe to compile. `docs/graph-mode.md` states them.

use std::time::Duration;

/// The size of one source file.
pub const SOURCE_BYTES: usize = 2 << 20;
/// The number of source files.
pub const FILES: usize = 1024;
/// The tokens along one path through an expression, which bounds the depth of its tree.
pub const EXPRESSION_TOKENS: usize = 4_000;
/// The default for the evaluation steps of one compilation.
pub const STEPS: u64 = 30_000_000;
/// The time for that many steps. It stops a program whose single steps are made slow, as by very long names.
pub const TIME: Duration = Duration::from_secs(30);
/// Calls within calls.
pub const CALL_DEPTH: usize = 400;
/// Expressions, blocks and containers within each other, over all calls.
pub const NESTING: usize = 3_000;
/// Room for [`NESTING`] in an unoptimized build. Only the part that is used takes memory.
pub const STACK_BYTES: usize = 256 << 20;
/// The items of one container, or the bytes of one string.
pub const ITEMS: usize = 1 << 20;
/// The nodes of the graph, with those that turn out not to be needed.
pub const NODES: usize = 400_000;
/// The constant tensors that are held at once.
pub const CONSTANT_BYTES: usize = 1 << 30;
/// The time spent on computing constant tensors.
pub const CONSTANT_TIME: Duration = Duration::from_secs(10);
/// Containers within each other in what `construct` returns.
pub const RESULT_DEPTH: usize = 64;
/// The graph's outputs.
pub const OUTPUTS: usize = 1 << 16;
