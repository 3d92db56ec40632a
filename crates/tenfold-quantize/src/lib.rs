//! Quantizes a model within an error budget. `docs/quantizing.md` is the manual.
//!
//! ```no_run
//! use tenfold::tensor::files::read_npy;
//! use tenfold_quantize::{Quantizer, Samples};
//!
//! let names = Vec::from_iter((0..32).map(|number| format!("samples/{number}.npy")));
//! let samples = Samples::new(names.clone(), move |index| {
//!     Ok(vec![("image".into(), read_npy(&names[index])?.into())])
//! });
//! let report = Quantizer::new().samples(samples).write(tenfold::read("model.onnx")?, "small.onnx")?;
//! println!("the error is {:?}", report.error());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod balance;
mod calibration;
mod error;
mod judge;
mod layers;
mod moments;
mod placement;
mod preparation;
mod quantizer;
mod ranges;
mod report;
mod rewrite;
mod rounding;
mod samples;
mod scheme;
mod search;
mod statistics;
mod weights;

pub use error::Error;
pub use quantizer::{Progress, Quantizer};
pub use report::{Report, WiderLayer};
pub use samples::Samples;
pub use scheme::{Precision, To};

type Result<T> = std::result::Result<T, Error>;
