//! Threads that share out a kernel's tasks.
//!
//! A small step is dozens of kernels of a few microseconds each, so threads spin for a moment before
//! they sleep, and handing out work never allocates. Each thread has a queue of every n-th task, so
//! it meets the same weights at each step and finds them in its own cache. When that queue is empty,
//! it takes from the others'.
//!
//! On a busy machine, the danger is a worker that loses its core in the middle of a task, which
//! everyone then waits for. So an idle worker keeps offering its core to whoever wants it, and so
//! loses it between tasks. The caller then does its share.

use super::memory::{HUGE_PAGE, allocate};
use anyhow::{Context, Result};
use memmap2::MmapMut;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicPtr, AtomicUsize};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

/// How long the caller spins before it sleeps: longer than it usually waits for a short task.
const CALLER_SPIN: Duration = Duration::from_micros(400);
/// Likewise for a worker. This outlasts the gathering of a batch between two steps.
const WORKER_SPIN: Duration = Duration::from_micros(1000);

/// The elements of light arithmetic that are worth handing to another thread.
pub const TASK_ELEMENTS: usize = 16384;

struct TaskList<'a> {
    tasks: usize,
    /// The threads that have a queue of them.
    threads: usize,
    run: &'a (dyn Fn(usize, &mut [f32]) + Sync),
}

impl TaskList<'_> {
    /// How many of the tasks `queue`, `queue + threads`, … there are.
    fn share(&self, queue: usize) -> usize {
        (self.tasks - queue).div_ceil(self.threads)
    }
}

/// How many of one thread's tasks nobody has begun. Each has cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Queue(AtomicIsize);

struct Shared {
    /// Valid while any task is unfinished.
    list: AtomicPtr<TaskList<'static>>,
    queues: Vec<Queue>,
    unfinished: AtomicUsize,
    panicked: AtomicBool,
    closing: AtomicBool,
    caller: Thread,
}

impl Shared {
    /// Runs tasks until all are claimed. Returns whether it finished the last one.
    fn work(&self, own_queue: usize, scratch: &mut [f32]) -> bool {
        let (threads, mut finished) = (self.queues.len(), 0);
        for queue in (own_queue..threads).chain(0..own_queue) {
            let unclaimed = &self.queues[queue].0;
            while unclaimed.load(Relaxed) > 0
                && let left @ 1.. = unclaimed.fetch_sub(1, Acquire)
            {
                // SAFETY: the claimed task is unfinished, so the caller is keeping the list alive.
                let list = unsafe { &*self.list.load(Relaxed) };
                let task = queue + (list.share(queue) - left as usize) * list.threads;
                if catch_unwind(AssertUnwindSafe(|| (list.run)(task, scratch))).is_err() {
                    self.panicked.store(true, Relaxed);
                }
                finished += 1;
            }
        }
        finished > 0 && self.unfinished.fetch_sub(finished, AcqRel) == finished
    }

    fn serve(&self, queue: usize, scratch: &mut [f32]) {
        while !self.closing.load(Relaxed) {
            let ready = || self.queues[queue].0.load(Relaxed) > 0 || self.closing.load(Relaxed);
            wait_until(ready, WORKER_SPIN, thread::yield_now);
            if self.work(queue, scratch) {
                self.caller.unpark();
            }
        }
    }
}

/// Calls `pause` between looks for as long as `spin`, and then sleeps.
fn wait_until(ready: impl Fn() -> bool, spin: Duration, pause: fn()) {
    let mut start = Instant::now();
    while !ready() {
        if start.elapsed() < spin {
            pause();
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
    /// The threads that are given tasks, the caller among them.
    threads: usize,
    /// Workers wake the thread that made the pool, so it must stay there.
    not_send: PhantomData<*const ()>,
}

impl Pool {
    /// Each of the threads, the caller among them, owns `scratch` numbers.
    pub fn new(threads: usize, scratch: usize) -> Result<Self> {
        let scratch_bytes = (scratch * size_of::<f32>()).next_multiple_of(HUGE_PAGE);
        let shared = Arc::new(Shared {
            list: AtomicPtr::default(),
            queues: (0..threads).map(|_| Queue::default()).collect(),
            unfinished: AtomicUsize::new(0),
            panicked: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            caller: thread::current(),
        });
        let scratch = allocate(scratch_bytes)?;
        let mut pool =
            Self { shared, workers: Vec::new(), scratch, threads, not_send: PhantomData };
        for index in 1..threads {
            let (shared, mut scratch) = (Arc::clone(&pool.shared), allocate(scratch_bytes)?);
            let serve = move || shared.serve(index, bytemuck::cast_slice_mut(&mut scratch));
            let worker = thread::Builder::new().name(format!("cpu-{index}")).spawn(serve);
            pool.workers.push(worker.with_context(|| format!("cannot start {threads} threads"))?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn limit_threads(&mut self, threads: usize) {
        self.threads = threads.clamp(1, self.workers.len() + 1);
    }

    /// Calls `run(task, scratch)` for every task below `tasks`, and returns when all have ended.
    pub fn for_each(&mut self, tasks: usize, run: &(dyn Fn(usize, &mut [f32]) + Sync)) {
        let scratch = bytemuck::cast_slice_mut(&mut self.scratch);
        let threads = self.threads.min(tasks);
        if threads <= 1 {
            return (0..tasks).for_each(|task| run(task, scratch));
        }
        let (shared, list) = (&self.shared, TaskList { tasks, threads, run });
        shared.list.store((&raw const list).cast_mut().cast(), Relaxed);
        shared.unfinished.store(tasks, Relaxed);
        for (index, queue) in shared.queues.iter().enumerate().take(threads) {
            queue.0.store(list.share(index) as isize, Release);
        }
        for worker in self.workers.iter().take(threads - 1) {
            worker.thread().unpark();
        }
        shared.work(0, scratch);
        wait_until(|| shared.unfinished.load(Acquire) == 0, CALLER_SPIN, std::hint::spin_loop);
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
