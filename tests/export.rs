//! Each op's translation, run by onnxruntime, against the f64 reference. tests/python/test_export.py
//! does the same for whole models.

mod common;

use cbm_auc::export::graph_to_onnx;
use cbm_auc::graph::{Function, Piece, Product, Shape, Tensor, jacobian};
use cbm_auc::reference;
use serde_json::json;
use std::process::Command;

const COLUMNS: usize = 6;

const RUN_CASES: &str = "
import json, pathlib, numpy, onnx, onnxruntime
for name, features, expected in json.loads(pathlib.Path('cases.json').read_text()):
    onnx.checker.check_model(name, full_check=True)
    features = numpy.float32(features)
    [result] = onnxruntime.InferenceSession(name).run(None, {'features': features})
    expected = numpy.reshape(expected, (len(features), -1))
    numpy.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5, err_msg=name)
";

type Code = Box<dyn Fn(&Tensor) -> Tensor>;

/// Each row as a matrix of 2×3.
fn stacked(x: &Tensor) -> Tensor {
    x.reshape(Shape::new(2 * x.rows(), 3))
}

fn cases() -> Vec<(String, Code)> {
    let mut cases: Vec<(String, Code)> = Vec::new();
    let mut add = |name: &str, code: Code| cases.push((name.into(), code));
    for function in Function::ALL {
        add(&format!("{function:?}"), Box::new(move |x| x.apply(function)));
    }
    for (first, winners) in [(0, 0), (0, 1), (0, 3), (2, 2), (2, 4), (6, 0)] {
        add(&format!("top {winners} from {first}"), Box::new(move |x| x.top_mask(first, winners)));
    }
    for (transpose_left, transpose_right) in [(true, false), (false, true)] {
        let code = move |x: &Tensor| {
            let how =
                Product { batch: x.rows(), transpose_left, transpose_right, symmetric: false };
            stacked(x).product(&stacked(&x.square()), how)
        };
        add(&format!("stacked product {transpose_left}"), Box::new(code));
    }
    add("log sum exp", Box::new(Tensor::log_sum_exp));
    add("row sums", Box::new(Tensor::row_sums));
    add("sums of runs", Box::new(|x| stacked(x).sum_to(Shape::new(x.rows(), 3))));
    add("spread over runs", Box::new(|x| x.spread_to(Shape::new(3 * x.rows(), COLUMNS))));
    add("product over runs", Box::new(|x| x.row_sums() * stacked(x) + 2.0));
    add("constant", Box::new(|x| Tensor::constant(3.0, x.shape())));
    add("stacked transpose", Box::new(|x| stacked(x).transpose(x.rows())));
    add("whole transpose", Box::new(|x| (x.transpose(1) * 2.0).transpose(1)));
    add("composite", Box::new(|x| jacobian(x, &Tensor::constant(0.5, Shape::new(COLUMNS, 2)))));
    let below_and_back = |x: &Tensor| {
        let (rows, square) = (x.rows(), x.square());
        let both = Tensor::assemble(Shape::new(2 * rows, 7), &[x.at((0, 0)), square.at((rows, 1))]);
        let lower = Piece { from: (rows, 2), to: (0, 1), size: Shape::new(rows, 4) };
        Tensor::assemble(x.shape(), &[(&both, lower), x.at((0, 0))])
    };
    add("pieces that follow the batch", Box::new(below_and_back));
    cases
}

#[test]
fn onnxruntime_agrees_with_the_reference_on_every_op() {
    let Some(python) = std::env::var_os("ENGINE_PYTHON") else {
        return common::skipped("ENGINE_PYTHON does not name a Python with onnxruntime");
    };
    let (folder, mut listed) = (tempfile::tempdir().unwrap(), Vec::new());
    for (name, code) in cases() {
        let by_row = |x: &Tensor| {
            let result = code(x);
            result.reshape(Shape::new(x.rows(), result.shape().elements() / x.rows()))
        };
        std::fs::write(folder.path().join(&name), graph_to_onnx(COLUMNS, by_row).unwrap()).unwrap();
        for rows in [1, 7] {
            // Five distinct values in six columns, so every row has a tie.
            let values: Vec<_> =
                (0..rows * COLUMNS).map(|i| (i * i / 3 % 5) as f64 - 2.0).collect();
            let result = by_row(&Tensor::input("features", Shape::new(rows, COLUMNS)));
            let expected =
                reference::evaluate(&result, &[("features".into(), values.clone())].into());
            listed.push(json!([name, values.chunks(COLUMNS).collect::<Vec<_>>(), expected]));
        }
    }
    std::fs::write(folder.path().join("cases.json"), json!(listed).to_string()).unwrap();
    let status = Command::new(python).args(["-c", RUN_CASES]).current_dir(&folder).status();
    assert!(status.unwrap().success());
}

#[test]
fn a_graph_whose_rows_depend_on_the_batch_size_is_refused() {
    let error = graph_to_onnx(COLUMNS, |x| x - x.column_means()).unwrap_err();
    assert!(error.to_string().contains("size of its batch"), "{error}");
}
