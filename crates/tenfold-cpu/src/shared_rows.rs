//! A reference kernel whose rows are shared among the threads. It serves where SIMD has nothing to add.

use std::sync::OnceLock;

use tenfold_ir::{Op, RunContext};
use tenfold_kernels::Cpu;
use tenfold_runtime::EvalError;
use tenfold_tensor::{DType, Datum, Tensor};

/// An operator that makes each row of a matrix of floats from the same row of another, and from constants.
pub struct SharedRows {
    pub op: Op,
    /// The operands after the first.
    pub constants: Vec<Option<Datum>>,
    pub rows: usize,
    /// The length of a row of the input, and of the output.
    pub columns: [usize; 2],
}

impl SharedRows {
    pub fn run(
        &self,
        cpu: &Cpu,
        input: &[u8],
        output: &mut [u8],
        cx: &RunContext,
    ) -> Result<(), EvalError> {
        let ([read, written], parts) = (
            self.columns.map(|len| len * size_of::<f32>()),
            cpu.threads().min(self.rows),
        );
        let first_row = |part: usize| self.rows * part / parts;
        let evaluate = |part: usize, output: &mut [u8]| {
            let (rows, bytes) = (
                output.len() / written,
                &input[first_row(part) * read..first_row(part + 1) * read],
            );
            let x = Tensor::from_bytes(DType::F32, &[rows, self.columns[0]], bytes.to_vec())?;
            let operands = [&[Some(x.into())], &self.constants[..]].concat();
            let results = tenfold_ops::evaluate(&self.op, &operands, 1, cx)?;
            results
                .iter()
                .filter_map(Datum::as_tensor)
                .for_each(|result| output.copy_from_slice(result.bytes()));
            Ok(())
        };
        let (bounds, failure) = (
            Vec::from_iter((0..=parts).map(|part| first_row(part) * written)),
            OnceLock::new(),
        );
        cpu.for_each_part((output, &bounds), 0, &|part, output, _| {
            _ = evaluate(part, output).map_err(|error: EvalError| failure.set(error));
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}
