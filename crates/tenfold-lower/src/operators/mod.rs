//! What an operator means in views, chains and loops, wherever that is the same for every target.

pub mod elementwise;
pub mod matrices;
pub mod movement;
pub mod padding;
pub mod reductions;
pub mod resizing;
pub mod scan;
pub mod windows;
