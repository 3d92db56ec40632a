//! ONNX Runtime's own operators, each a composite. Their meanings are those of its CPU kernels.

pub mod arrays;
pub mod attention;
pub mod blocks;
mod caches;
pub mod experts;
pub mod fused;
pub mod gated;
pub mod group_query;
pub mod integers;
pub mod norms;
pub mod qlinear;
pub mod rotary;
pub mod state_space;
pub mod text;
pub mod tokens;
