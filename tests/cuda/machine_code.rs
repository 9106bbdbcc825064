//! What nvcc made of the kernels.

use crate::common::{has_kernels, skipped};
use cbm_auc::cuda;
use std::path::PathBuf;
use std::process::Command;

/// For each architecture, each kernel's name and its part of cuobjdump's output.
fn dump(option: &str) -> Vec<(u32, String, String)> {
    if !has_kernels() {
        return vec![];
    }
    let beside_nvcc =
        std::env::var_os("NVCC").map(|nvcc| PathBuf::from(nvcc).with_file_name("cuobjdump"));
    let tool = beside_nvcc.filter(|tool| tool.exists()).unwrap_or("cuobjdump".into());
    let mut kernels = Vec::new();
    for &sm in cuda::architectures() {
        let Ok(output) = Command::new(&tool)
            .args([option, "-arch", &format!("sm_{sm}"), env!("ENGINE_FATBIN")])
            .output()
        else {
            skipped("cuobjdump is not installed");
            return vec![];
        };
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let before = kernels.len();
        for part in text.split("Function").skip(1) {
            let (name, rest) = part.split_once('\n').unwrap();
            kernels.push((sm, name.trim_matches([' ', ':']).into(), rest.into()));
        }
        assert!(
            kernels.len() - before >= 18,
            "sm_{sm} has only {} kernels",
            kernels.len() - before
        );
    }
    kernels
}

#[test]
fn no_kernel_spills() {
    for (sm, name, usage) in dump("-res-usage") {
        assert!(
            usage.contains(" STACK:0 ") && usage.contains(" LOCAL:0 "),
            "{name} on sm_{sm}: {usage}"
        );
    }
}

#[test]
fn sixteen_bit_products_use_tensor_cores_on_every_architecture() {
    for (sm, name, code) in
        dump("-sass").into_iter().filter(|(_, name, _)| name.starts_with("gemm_"))
    {
        let expected: &[&str] = match (name.split('_').nth(1).unwrap(), sm) {
            ("f32", _) => &["FFMA", "LDS.128|LDS.U.128"],
            ("f16", 70) => &["HMMA.884.F32", "LDG.E.128"],
            ("f16", _) => &["HMMA.16816.F32", "LDSM", "LDGSTS.E.BYPASS.128"],
            _ => &["HMMA.16816.F32.BF16", "LDSM", "LDGSTS.E.BYPASS.128"],
        };
        for any in expected {
            assert!(
                any.split('|').any(|instruction| code.contains(instruction)),
                "{name} on sm_{sm} has no {any}"
            );
        }
    }
}
