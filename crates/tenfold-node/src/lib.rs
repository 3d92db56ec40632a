//! Shows a graph as variable and operation nodes: in one line each, as DOT and as SVG.
//!
//! ```
//! use tenfold_node::{Annotation, NodeGraph, Picture};
//!
//! let module: tenfold_ir::Module = "x: f32[2, 3]; w: f32[3, 4]; y = matmul x, w; return y".parse()?;
//! let graph = NodeGraph::of(&module.functions[0]);
//! let (_, product) = graph.operations().next().unwrap();
//! assert_eq!(product.to_string(), "{y=[y]} = matmul(a=[x] ,b=[w])");
//! assert_eq!(product.wrapper::<Annotation>()?.flops, 48.into());
//! assert!(Picture::of(&graph).to_dot().starts_with("digraph"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The cargo feature `svg`, which is on by default, adds the layout engine that SVG needs.

#![forbid(unsafe_code)]

mod annotation;
mod arithmetic;
mod descriptor;
mod graph;
mod node;
mod picture;
mod text;
mod view;

pub use annotation::Annotation;
pub use descriptor::{OpDesc, VarDesc};
pub use graph::{Body, NodeGraph, NodeId};
pub use node::{Node, NodeError, NodeKind};
pub use picture::{Colouring, Picture, PictureError};
pub use tenfold_ir::Category;
#[doc(hidden)]
pub use text::{is_unprintable, printable, with_prefix};
