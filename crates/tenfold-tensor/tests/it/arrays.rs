//! Conversions to and from `ndarray`.

use tenfold_tensor::ndarray::{Array2, arr0, array, s};
use tenfold_tensor::{DType, DatumRef, Tensor, TensorError};

#[test]
fn standard_layout_is_not_copied() {
    let matrix = array![[1, 2], [3, 4]];
    let address = matrix.as_ptr();
    for input in [DatumRef::from(&matrix), DatumRef::from(matrix.view())] {
        assert_eq!(
            input.view().unwrap().as_slice::<i32>().unwrap().as_ptr(),
            address
        );
    }
    assert_eq!(
        DatumRef::from(matrix)
            .view()
            .unwrap()
            .as_slice::<i32>()
            .unwrap()
            .as_ptr(),
        address
    );
}

#[test]
fn every_layout_converts_in_logical_order() {
    let matrix = array![[1, 2], [3, 4], [5, 6]];
    let slices = [
        s![1..2, ..],
        s![..;-1, ..],
        s![.., 1..],
        s![..;2, ..],
        s![2..2, ..],
    ];
    let sliced = slices.map(|slice| matrix.clone().slice_move(slice));
    for array in sliced.into_iter().chain([matrix.reversed_axes()]) {
        let expected = Tensor::new(array.shape(), array.iter().copied().collect()).unwrap();
        assert_eq!(DatumRef::from(&array).to_datum(), expected.clone().into());
        assert_eq!(
            expected.to_array::<i32>().unwrap(),
            array.clone().into_dyn()
        );
        assert_eq!(Tensor::from(array), expected);
    }
}

#[test]
fn scalars_and_empty_arrays_convert() {
    assert_eq!(
        Tensor::from(arr0("a".to_owned())),
        Tensor::scalar("a".to_owned())
    );
    assert_eq!(Tensor::scalar(true).array_view::<bool>().unwrap().ndim(), 0);
    assert_eq!(
        Tensor::from(Array2::<f32>::zeros((3, 0)))
            .array_view::<f32>()
            .unwrap()
            .shape(),
        [3, 0]
    );
}

#[test]
fn the_element_type_must_match() {
    let error = Tensor::scalar(1i32).to_array::<f32>().unwrap_err();
    assert!(matches!(
        error,
        TensorError::WrongType {
            expected: DType::F32,
            found: DType::I32,
            ..
        }
    ));
}
