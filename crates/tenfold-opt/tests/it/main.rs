//! Each pass has cases where it must fire and near misses, all through the functions of `harness`.

mod activations;
mod attention;
mod branches;
mod cleanup;
mod folding;
mod harness;
mod layers;
mod movement;
mod norms;
mod pipeline;
mod shapes;
mod side_by_side;
mod sparse;
