//! The flags that several commands share.

mod engine;
mod interface;
mod passes;
mod program;
mod sampling;

pub use engine::EngineFlags;
pub use interface::InterfaceFlags;
pub use passes::PassFlags;
pub use program::{ProgramFlags, read};
pub use sampling::SamplingFlags;
