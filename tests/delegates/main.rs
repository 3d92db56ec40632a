//! Holds every tuned kernel against its reference, on every instruction set that the machine has and on its GPU.

mod codes;
mod decomposed;
mod elementwise;
mod gpu;
mod harness;
mod indexing;
mod movement;
mod narrow;
mod open_sizes;
mod plan_text;
mod plans;
mod products;
mod recurrent;
mod reductions;
mod sampling;
mod state;
mod typed;
mod windows;
