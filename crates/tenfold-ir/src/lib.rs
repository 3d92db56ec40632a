//! The graph that every format reads into: operators, symbolic types, a text form, the validator and passes.
//!
//! ```
//! use tenfold_ir::{BinaryOp, DType, Dim, Graph, Op, Tensor, Type};
//!
//! let mut graph = Graph::new();
//! let x = graph.add_input(graph.root(), "x", Type::tensor(DType::F32, [Dim::named("batch"), 1.into()]));
//! let offsets = graph.add_constant(Tensor::vector(vec![1.0f32, 2.0, 3.0]));
//! let y = graph.at_end(graph.root()).op(Op::binary(BinaryOp::Add), &[x, offsets])?;
//! graph.set_outputs(graph.root(), &[y]);
//! assert_eq!(graph.ty(y).to_string(), "f32[batch, 3]");
//! # Ok::<(), tenfold_ir::TypeError>(())
//! ```

pub mod clock;
mod context;
mod dim;
pub mod expr;
#[doc(hidden)]
pub mod geometry;
mod graph;
#[doc(hidden)]
pub mod infer;
#[doc(hidden)]
pub mod layout;
pub mod limits;
mod module;
mod op;
mod pass;
#[doc(hidden)]
pub mod resizing;
pub mod testing;
mod text;
mod types;
mod validate;

pub use context::{Cancellation, Interruption, Reservation, RunContext};
pub use dim::{Dim, Namesakes, Symbol};
pub use graph::{Block, BlockId, Builder, Definition, Graph, Node, NodeId, Use, Value, ValueId};
pub use infer::TypeError;
pub use module::{Function, Metadata, Module, Variable};
pub use op::*;
pub use pass::{
    Instrument, Pass, PassConfig, PassContext, PassError, PassTime, PrintAfterInstrument,
    Sequential, Stage, TimingInstrument, WellFormedInstrument,
};
pub use tenfold_tensor::{DType, Datum, Tensor};
pub use text::ParseError;
pub use types::{Quantization, TensorType, Type};
pub use validate::{Rule, Violation, validate};
