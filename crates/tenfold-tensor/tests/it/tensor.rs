//! Tensors, views and mapped bytes.

use tenfold_tensor::{DType, FileBytes, Tensor, TensorError, TensorView, element_count};

use crate::file_with;

#[test]
fn bytes_read_the_same_at_every_alignment() {
    for offset in 0..8 {
        let bytes = FileBytes::from([&vec![0; offset][..], &1.5f64.to_le_bytes()].concat());
        let tensor =
            Tensor::from_bytes(DType::F64, &[1], bytes.slice(offset..offset + 8).unwrap()).unwrap();
        assert_eq!(tensor.as_slice::<f64>().unwrap(), [1.5]);
        assert_eq!(tensor.view().as_slice::<f64>().unwrap(), [1.5]);
        assert_eq!(tensor.to_f64s().unwrap(), [1.5]);
        assert_eq!(tensor.bytes().as_ptr(), bytes[offset..].as_ptr());
    }
}

#[test]
fn a_scalar_has_one_element_and_an_empty_tensor_none() {
    let scalar = Tensor::scalar(7i64);
    assert_eq!(
        (scalar.rank(), scalar.len(), scalar.is_empty()),
        (0, 1, false)
    );
    let empty = Tensor::from_bytes(DType::F32, &[3, 0], Vec::new()).unwrap();
    assert_eq!((empty.len(), empty.is_empty()), (0, true));
    assert_eq!(
        empty.view().to_tensor().reshape(&[0]).unwrap(),
        Tensor::vector(Vec::<f32>::new())
    );
    assert!(empty.as_slice::<f32>().unwrap().is_empty());
}

#[test]
fn sizes_that_overflow_or_disagree_are_refused() {
    let large = isize::MAX.unsigned_abs();
    assert!(matches!(
        element_count(&[0, large, 2]),
        Err(TensorError::TooLarge(_))
    ));
    assert!(matches!(
        Tensor::from_bytes(DType::F32, &[large], Vec::new()),
        Err(TensorError::TooLarge(_))
    ));
    assert!(matches!(
        Tensor::from_bytes(DType::F32, &[], vec![0]),
        Err(TensorError::ByteCount { expected: 4, .. })
    ));
    assert!(matches!(
        TensorView::new(&[2], &[0u8]),
        Err(TensorError::ElementCount {
            expected: 2,
            found: 1,
            ..
        })
    ));
    assert!(matches!(
        Tensor::scalar(0u8).reshape(&[0]),
        Err(TensorError::ElementCount { .. })
    ));
}

#[test]
fn nibbles_come_low_half_first() {
    let read = |dtype| {
        Tensor::from_bytes(dtype, &[3], vec![0xf7, 0x08])
            .unwrap()
            .to_i64s()
            .unwrap()
    };
    assert_eq!(read(DType::U4), [7, 15, 8]);
    assert_eq!(read(DType::I4), [7, -1, -8]);
}

#[test]
fn any_byte_but_zero_is_true() {
    assert_eq!(
        Tensor::from_bytes(DType::Bool, &[2], vec![0, 9]).unwrap(),
        Tensor::vector(vec![false, true])
    );
}

#[test]
fn equality_compares_bits() {
    assert_eq!(Tensor::scalar(f32::NAN), Tensor::scalar(f32::NAN));
    assert_ne!(Tensor::scalar(0f32), Tensor::scalar(-0f32));
    assert_ne!(Tensor::scalar(0f32), Tensor::scalar(0i32));
}

#[test]
fn released_pages_come_back_unchanged() {
    let contents: Vec<u8> = (0..300_000).map(|index| (index % 251) as u8).collect();
    let file = file_with(&contents);
    let mapped = FileBytes::map(&file).unwrap();
    std::fs::write(&file, []).unwrap();
    assert!(mapped.slice(0..300_001).is_none());
    for bytes in [
        mapped.clone(),
        mapped.adopt(contents.clone().into()),
        contents.clone().into(),
    ] {
        let tensor =
            Tensor::from_bytes(DType::U8, &[15_000], bytes.slice(5_000..20_000).unwrap()).unwrap();
        tensor.release_pages();
        assert_eq!(tensor.bytes(), &contents[5_000..20_000]);
    }
}

#[test]
fn a_file_that_is_copied_in_pieces_is_whole() {
    let contents: Vec<u8> = bytemuck::cast_slice(&Vec::from_iter(0..1_700_001u32)).into();
    let file = file_with(&contents);
    let mapped = FileBytes::map(&file).unwrap();
    std::fs::write(&file, []).unwrap();
    mapped.release_pages();
    assert!(*mapped == contents);
}

#[test]
fn a_weak_tensor_is_an_identity() {
    let tensor = Tensor::vector(vec![1u8, 2]);
    let key = tensor.downgrade();
    let clone = tensor.clone();
    assert_eq!(key, clone.downgrade());
    assert_ne!(key, tensor.reshape(&[2, 1]).unwrap().downgrade());
    assert_ne!(key, Tensor::vector(vec![1u8, 2]).downgrade());
    drop(tensor);
    assert!(key.is_alive());
    drop(clone);
    assert!(!key.is_alive());
}

#[test]
fn a_view_of_bytes_needs_their_number_alignment_and_values_to_be_right() {
    use tenfold_tensor::TensorView;
    let floats = Tensor::vector(vec![1.5f32, 2.5]);
    let bytes = floats.bytes();
    assert_eq!(
        TensorView::from_bytes(DType::F32, &[2], bytes)
            .unwrap()
            .to_tensor(),
        floats
    );
    assert!(TensorView::from_bytes(DType::F32, &[3], bytes).is_err());
    assert!(TensorView::from_bytes(DType::F32, &[1], &bytes[1..5]).is_err());
    assert!(TensorView::from_bytes(DType::Bool, &[2], &[0, 2]).is_err());
}
