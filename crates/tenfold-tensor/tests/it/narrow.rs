//! Elements of 8 bits or fewer.

use tenfold_tensor::{DType, Tensor};

#[test]
fn codes_are_packed_lowest_bits_first() {
    let sixes = Tensor::from_codes(DType::F6E2M3, &[5], &[1, 2, 3, 63, 5]).unwrap();
    assert_eq!(sixes.bytes(), [0x81, 0x30, 0xfc, 0x05]);
    assert_eq!(
        [0, 1, 2, 3, 4].map(|index| sixes.code(index)),
        [1, 2, 3, 63, 5]
    );
    assert_eq!(
        Tensor::from_bytes(DType::I2, &[4], vec![0b1110_0100])
            .unwrap()
            .to_i64s()
            .unwrap(),
        [0, 1, -2, -1]
    );
}

#[test]
fn each_minifloat_has_its_range_and_each_finite_code_rounds_to_itself() {
    for (dtype, least_exponent, greatest) in [
        (DType::F4E2M1, -1, 6.0),
        (DType::F6E2M3, -3, 7.5),
        (DType::F6E3M2, -4, 28.0),
        (DType::F8E4M3FN, -9, 448.0),
        (DType::F8E4M3FNUZ, -10, 240.0),
        (DType::F8E5M2, -16, 57344.0),
        (DType::F8E5M2FNUZ, -17, 57344.0),
        (DType::F8E8M0, -127, 2f64.powi(127)),
    ] {
        let rounded = |x: f64| Tensor::minifloats(dtype, &[], [x].into_iter()).unwrap();
        let least = 2f64.powi(least_exponent);
        assert_eq!(
            [0.6 * least, f64::INFINITY].map(|x| rounded(x).to_f64s().unwrap()[0]),
            [least, greatest]
        );
        for code in 0..=u8::MAX >> (8 - dtype.bits()) {
            let x = Tensor::from_codes(dtype, &[], &[code])
                .unwrap()
                .to_f64s()
                .unwrap()[0];
            assert!(
                !x.is_finite() || rounded(x).code(0) == code,
                "{dtype} {code}"
            );
        }
    }
}
