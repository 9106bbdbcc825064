//! Threads that share out a kernel's tasks.
//!
//! A small step is dozens of kernels of a few microseconds each, so a thread spins for a moment
//! before it sleeps. The caller takes tasks too, and waits only for those that others have begun:
//! on a busy machine, a worker that gets no core delays nobody. Handing out work
//! never allocates.

use super::memory::{HUGE_PAGE, allocate};
use anyhow::{Context, Result};
use memmap2::MmapMut;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicPtr, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

/// How long a thread spins before it sleeps: a few times what waking it would cost.
const SPIN: Duration = Duration::from_micros(150);

/// The elements of light arithmetic that are worth handing to another thread.
pub const TASK_ELEMENTS: usize = 16384;

struct TaskList<'a> {
    tasks: usize,
    run: &'a (dyn Fn(usize, &mut [f32]) + Sync),
}

struct Shared {
    /// Valid while any task is unfinished.
    job: AtomicPtr<TaskList<'static>>,
    unclaimed: AtomicIsize,
    unfinished: AtomicUsize,
    panicked: AtomicBool,
    closing: AtomicBool,
    caller: Thread,
}

impl Shared {
    /// Runs tasks until all are claimed. Returns whether it finished the job's last one.
    fn work(&self, scratch: &mut [f32]) -> bool {
        loop {
            let unclaimed = self.unclaimed.fetch_sub(1, Acquire);
            if unclaimed <= 0 {
                return false;
            }
            // SAFETY: the claimed task is unfinished, so the caller is still keeping the job alive.
            let job = unsafe { &*self.job.load(Relaxed) };
            let task = job.tasks - unclaimed as usize;
            if catch_unwind(AssertUnwindSafe(|| (job.run)(task, scratch))).is_err() {
                self.panicked.store(true, Relaxed);
            }
            if self.unfinished.fetch_sub(1, AcqRel) == 1 {
                return true;
            }
        }
    }

    fn serve(&self, scratch: &mut [f32]) {
        while !self.closing.load(Relaxed) {
            wait_until(|| self.unclaimed.load(Relaxed) > 0 || self.closing.load(Relaxed));
            if self.work(scratch) {
                self.caller.unpark();
            }
        }
    }
}

fn wait_until(ready: impl Fn() -> bool) {
    let mut start = Instant::now();
    while !ready() {
        if start.elapsed() < SPIN {
            std::hint::spin_loop();
        } else {
            thread::park();
            start = Instant::now();
        }
    }
}

pub struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    scratch: MmapMut,
    /// Workers wake the thread that made the pool, so it must stay there.
    not_send: PhantomData<*const ()>,
}

impl Pool {
    /// Each of the threads, the caller among them, owns `scratch` numbers and has run `prepare`.
    pub fn new(
        threads: usize,
        scratch: usize,
        prepare: impl Fn() + Copy + Send + 'static,
    ) -> Result<Self> {
        let scratch_bytes = (scratch * size_of::<f32>()).next_multiple_of(HUGE_PAGE);
        let shared = Arc::new(Shared {
            job: AtomicPtr::default(),
            unclaimed: AtomicIsize::new(0),
            unfinished: AtomicUsize::new(0),
            panicked: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            caller: thread::current(),
        });
        let scratch = allocate(scratch_bytes)?;
        let mut pool = Self { shared, workers: Vec::new(), scratch, not_send: PhantomData };
        let (preparing, all_prepared) = mpsc::channel::<()>();
        for index in 1..threads {
            let (shared, preparing) = (Arc::clone(&pool.shared), preparing.clone());
            let mut scratch = allocate(scratch_bytes)?;
            let worker = thread::Builder::new().name(format!("cpu-{index}")).spawn(move || {
                prepare();
                drop(preparing);
                shared.serve(bytemuck::cast_slice_mut(&mut scratch));
            });
            pool.workers.push(worker.with_context(|| format!("cannot start {threads} threads"))?);
        }
        prepare();
        drop(preparing);
        // This returns when the last sender is gone.
        let _ = all_prepared.recv();
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Calls `run(task, scratch)` for every task below `tasks`, and returns when all have ended.
    pub fn for_each(&mut self, tasks: usize, run: &(dyn Fn(usize, &mut [f32]) + Sync)) {
        let scratch = bytemuck::cast_slice_mut(&mut self.scratch);
        if tasks <= 1 || self.workers.is_empty() {
            return (0..tasks).for_each(|task| run(task, scratch));
        }
        let (shared, job) = (&self.shared, TaskList { tasks, run });
        shared.job.store((&raw const job).cast_mut().cast(), Relaxed);
        shared.unfinished.store(tasks, Relaxed);
        shared.unclaimed.store(tasks as isize, Release);
        for worker in self.workers.iter().take(tasks - 1) {
            worker.thread().unpark();
        }
        shared.work(scratch);
        wait_until(|| shared.unfinished.load(Acquire) == 0);
        assert!(!shared.panicked.swap(false, Relaxed), "a CPU kernel failed");
    }

    /// Shares out `0..len` in runs of `step`.
    pub fn for_each_run(
        &mut self,
        len: usize,
        step: usize,
        run: impl Fn(Range<usize>, &mut [f32]) + Sync,
    ) {
        self.for_each(len.div_ceil(step), &|task, scratch| run(nth_run(task, step, len), scratch));
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.closing.store(true, Relaxed);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            let _ = worker.join();
        }
    }
}

/// One of the runs of `step` that make up `0..len`.
pub fn nth_run(index: usize, step: usize, len: usize) -> Range<usize> {
    index * step..len.min((index + 1) * step)
}

/// Cuts a range into runs of `step`, of which the last may be shorter.
pub fn runs(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(step).map(move |start| start..end.min(start + step))
}
