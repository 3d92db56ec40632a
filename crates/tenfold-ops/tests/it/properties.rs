//! What the table states of the elementwise families holds for their kernels. Passes rely on it.

use tenfold_ir::{BinaryOp, CompareOp, DType, Op, Property, RunContext, Tensor, UnaryOp};
use tenfold_ops::evaluate;

const NUMBERS: [f64; 10] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.0,
    100.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
];

/// `None` if the operator refuses these operands.
fn apply(op: &Op, operands: &[&Tensor]) -> Option<Tensor> {
    let inputs: Vec<_> = operands.iter().map(|&x| Some(x.clone().into())).collect();
    let results = evaluate(op, &inputs, 1, &RunContext::default()).ok()?;
    results[0].as_tensor().cloned()
}

fn tensor(dtype: DType, shape: &[usize], numbers: &[f64]) -> Tensor {
    let wide = Tensor::new(shape, numbers.to_vec()).unwrap();
    apply(&Op::Cast { to: dtype }, &[&wide]).unwrap()
}

fn check(op: &Op, property: Property, dtype: DType) {
    let row = tensor(dtype, &[NUMBERS.len()], &NUMBERS);
    let column = row.reshape(&[NUMBERS.len(), 1]).unwrap();
    let scalar = |number| tensor(dtype, &[], &[number]);
    let f = |operands: &[&Tensor]| apply(op, operands).unwrap();
    let with = |x: &Tensor, other: &Tensor| f(&[x, other][..op.def().inputs.len()]);
    let holds = match property {
        Property::Commutative => f(&[&row, &column]) == f(&[&column, &row]),
        Property::Idempotent => f(&[&f(&[&row])]) == f(&[&row]),
        Property::SelfInverse => f(&[&f(&[&row])]) == row,
        Property::IgnoresSignOfZero => with(&scalar(0.0), &row) == with(&scalar(-0.0), &row),
        Property::Predicate => with(&row, &scalar(1.0)).dtype() == DType::Bool,
        Property::RightIdentity(e) => f(&[&row, &scalar(e)]) == row,
        Property::Identity(e) => f(&[&row, &scalar(e)]) == row && f(&[&scalar(e), &row]) == row,
        Property::Elementwise => with(&row, &scalar(1.0)).shape() == row.shape(),
        other => panic!("{other:?} has no test"),
    };
    assert!(holds, "{} of {dtype} is not {property:?}", op.name());
}

#[test]
fn each_member_of_a_family_has_its_properties() {
    let unary = UnaryOp::ALL.iter().copied().map(Op::unary);
    let binary = BinaryOp::ALL.iter().copied().map(Op::binary);
    let compare = CompareOp::ALL.iter().copied().map(Op::compare);
    for op in unary.chain(binary).chain(compare) {
        let is_accepted = |&dtype: &DType| {
            let one = tensor(dtype, &[], &[1.0]);
            apply(&op, &vec![&one; op.def().inputs.len()]).is_some()
        };
        let dtypes = [DType::F32, DType::I64, DType::Bool];
        let accepted: Vec<_> = dtypes.into_iter().filter(is_accepted).collect();
        assert!(!accepted.is_empty(), "{} runs on no type", op.name());
        for dtype in accepted {
            for property in op.properties() {
                check(&op, property, dtype);
            }
        }
    }
}
