//! Runs the tests that need PyTorch, scikit-learn or a browser.

mod common;

#[test]
fn tests_in_python() {
    let Some(python) = std::env::var_os("ENGINE_PYTHON") else {
        return common::skipped(
            "ENGINE_PYTHON does not name a Python with the packages of .ci/run",
        );
    };
    let status = std::process::Command::new(python)
        .args(["-m", "pytest", "-q"])
        .env("ENGINE", env!("CARGO_BIN_EXE_engine"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status();
    assert!(status.unwrap().success());
}
