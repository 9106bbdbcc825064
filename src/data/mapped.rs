//! A mapped file that notices when another program writes to it.
//!
//! `cp new.bin data.bin` writes in place. The mapping then shows the new bytes, and reading past
//! the end of a file that has become shorter would kill the process with SIGBUS. So such a read
//! gets zeros instead, and whoever reads the file asks whether it changed before trusting a result.

use super::container;
use anyhow::{Result, ensure};
use memmap2::Mmap;
use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

pub(super) struct MappedFile {
    // Declared before the mapping, so that it is dropped while the addresses are still ours.
    #[cfg(unix)]
    guard: Option<cut_short::Guard>,
    bytes: Mmap,
    /// Stays with the mapped bytes when another file is renamed over their path, which is harmless.
    handle: File,
    when_opened: (u64, Option<SystemTime>),
}

fn size_and_time(handle: &File) -> Result<(u64, Option<SystemTime>)> {
    let facts = handle.metadata()?;
    Ok((facts.len(), facts.modified().ok()))
}

impl MappedFile {
    pub fn open(path: &Path) -> Result<Self> {
        let handle = container::open(path)?;
        let when_opened = size_and_time(&handle)?;
        let bytes = container::map_open(&handle)?;
        Ok(Self {
            #[cfg(unix)]
            guard: cut_short::Guard::over(&bytes),
            bytes,
            handle,
            when_opened,
        })
    }

    pub fn check_unchanged(&self, path: &Path) -> Result<()> {
        let unchanged = size_and_time(&self.handle)? == self.when_opened;
        #[cfg(unix)]
        let unchanged = unchanged && !self.guard.as_ref().is_some_and(cut_short::Guard::was_needed);
        ensure!(
            unchanged,
            "{} was overwritten while it was being read; write a new file under another name, \
             or move it into place with `mv`",
            path.display()
        );
        Ok(())
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Windows refuses to shorten a mapped file, so only Unix needs this.
#[cfg(unix)]
mod cut_short {
    use libc::{c_int, c_void, sigaction, siginfo_t};
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    /// One mapping's addresses. A signal handler may take no lock, so these are plain atomics.
    struct Slot {
        start: AtomicUsize,
        length: AtomicUsize,
        faulted: AtomicBool,
    }

    /// Files that are open beyond this many at once go unguarded.
    static SLOTS: [Slot; 256] = [const {
        Slot {
            start: AtomicUsize::new(0),
            length: AtomicUsize::new(0),
            faulted: AtomicBool::new(false),
        }
    }; 256];
    static EARLIER_HANDLER: OnceLock<sigaction> = OnceLock::new();

    pub struct Guard(&'static Slot);

    impl Guard {
        pub fn over(bytes: &[u8]) -> Option<Self> {
            EARLIER_HANDLER.get_or_init(install);
            let start = bytes.as_ptr() as usize;
            let take = |slot: &&Slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok();
            let slot = SLOTS.iter().find(take)?;
            slot.faulted.store(false, SeqCst);
            slot.length.store(bytes.len(), SeqCst);
            Some(Self(slot))
        }

        pub fn was_needed(&self) -> bool {
            self.0.faulted.load(SeqCst)
        }
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.length.store(0, SeqCst);
            self.0.start.store(0, SeqCst);
        }
    }

    fn install() -> sigaction {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the SA_SIGINFO signature.
        unsafe {
            let (mut ours, mut earlier): (sigaction, sigaction) = std::mem::zeroed();
            ours.sa_sigaction = on_bus_error as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &ours, &mut earlier);
            earlier
        }
    }

    /// When it returns, the read that failed is tried again.
    extern "C" fn on_bus_error(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid `info`.
        let address = unsafe { (*info).si_addr() } as usize;
        for slot in &SLOTS {
            let (start, length) = (slot.start.load(SeqCst), slot.length.load(SeqCst));
            if !(start..start + length).contains(&address) {
                continue;
            }
            slot.faulted.store(true, SeqCst);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            // SAFETY: this replaces only our own read-only mapping, with zeros of the same size.
            let zeros =
                unsafe { libc::mmap(start as *mut c_void, length, libc::PROT_READ, flags, -1, 0) };
            if zeros != libc::MAP_FAILED {
                return;
            }
        }
        // The fault is not ours, so the retry goes to whoever would have had it.
        // SAFETY: that action came from the system, and all zeros is the default one.
        unsafe {
            let earlier = EARLIER_HANDLER.get().copied().unwrap_or(std::mem::zeroed());
            libc::sigaction(signal, &earlier, std::ptr::null_mut());
        }
    }
}
