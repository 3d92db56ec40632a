//! Sizes that stay open while a plan is made.
//!
//! A plan is made at the first run, and so with a number at hand for each size. A [`Size`] holds that number, and also
//! its place on a *tape*, which records how it follows from the sizes of the inputs. Arithmetic adds a line to the tape.
//! A comparison adds a *guard*: the plan serves only those sizes for which the comparison has the same outcome. So the
//! code that plans reads as if it worked on numbers, and cannot forget a condition that it relied on.
//!
//! For other inputs the tape is replayed. If its guards hold, that gives the [`Numbers`] to bind the plan with.

mod arithmetic;
mod form;
mod names;
mod replay;
mod size;
mod tape;

pub use form::{ConcreteNode, ConcreteOperand, Rule};
pub(crate) use form::{Contents, Form, output_shapes};
pub use names::SizeNames;
pub use replay::Numbers;
pub use size::{Size, Sizes};
pub(crate) use tape::{Table, Tape};

#[cfg(test)]
mod tests;
