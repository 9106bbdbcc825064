//! The stand-in catches what it claims to catch.

use crate::common::{assert_mentions, has_kernels};
use crate::standin;
use cudarc::driver::{CudaContext, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

const FAULT: &str = "PLANTED_FAULT";

#[repr(C)]
struct Parameters {
    values: u64,
    fault: i64,
}

// SAFETY: it is plain data, laid out as in faults.cu.
unsafe impl DeviceRepr for Parameters {}

fn reverse(fault: i64) -> anyhow::Result<Vec<f32>> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let kernel = context
        .load_module(Ptx::from_binary(cbm_auc::cuda::FATBIN.into()))?
        .load_function("reverse")?;
    // SAFETY: it is filled before it is read.
    let mut pinned = unsafe { context.alloc_pinned::<f32>(64) }?;
    pinned.as_mut_slice()?.iter_mut().zip(0u8..).for_each(|(value, i)| *value = i.into());
    let values = stream.clone_htod(&pinned)?;
    let parameters = Parameters { values: values.device_ptr(&stream).0, fault };
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 256 };
    // SAFETY: the stand-in stops the kernel before any faulty access.
    unsafe { stream.launch_builder(&kernel).arg(&parameters).launch(config) }?;
    let result = stream.clone_dtoh(&values)?;
    stream.synchronize()?;
    Ok(result)
}

#[test]
fn each_is_caught_and_named() {
    if let Ok(fault) = std::env::var(FAULT) {
        let reversed: Vec<_> = (0..64).rev().map(|i| i as f32).collect();
        return assert_eq!(reverse(fault.parse().unwrap()).unwrap(), reversed);
    }
    if !has_kernels() {
        return;
    }
    let reports = [
        "",
        "out-of-bounds read of 4 bytes",
        "misaligned",
        "nothing has written",
        "thread 63: out-of-bounds write",
        "shared memory",
        "out-of-bounds write of 4 bytes",
        "no barrier since",
        "a bank conflict",
    ];
    for (fault, report) in reports.into_iter().enumerate() {
        let output = standin::command("CHECK=1", std::env::current_exe().unwrap())
            .env(
                "EMULATE_SOURCE",
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/faults/faults.cu"),
            )
            .env(FAULT, fault.to_string())
            .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.success(), fault == 0, "fault {fault}: {stderr}");
        assert_mentions(&stderr, &[report]);
    }
}
