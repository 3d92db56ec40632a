//! The flags that several commands share.

mod engine;
mod interface;
mod passes;
mod program;

pub use engine::EngineFlags;
pub use interface::InterfaceFlags;
pub use passes::PassFlags;
pub use program::{ProgramFlags, read};
