//! Uses fewer threads for short steps while other programs compete for the cores.
//!
//! Threads meet after every kernel, so all of them stand still whenever one has lost its core. The
//! sign of that is time in which the calling thread did not run: it had lost its own core, or slept
//! while it waited for a worker. The number of threads never changes a result, so it can change at
//! any step.

use std::time::{Duration, Instant};

/// Steps are judged together until they add up to this, which spans several of the scheduler's turns.
const WINDOW: Duration = Duration::from_millis(16);
/// The kernels of a step that works for longer than this are long enough to bear the waiting.
const SHORT_STEP: Duration = Duration::from_millis(50);
/// How long steps run on fewer threads before more are tried again. It doubles at each failure.
const LEAST_REST: Duration = Duration::from_millis(100);
const MOST_REST: Duration = Duration::from_millis(1600);

pub struct Throttle {
    most_threads: usize,
    halvings: u32,
    /// The time in this window, and the part of it in which the calling thread ran.
    passed: Duration,
    ran: Duration,
    /// The time since the number of threads last changed.
    settled: Duration,
    rest: Duration,
}

impl Throttle {
    pub fn new(most_threads: usize) -> Self {
        let zero = Duration::ZERO;
        Self {
            most_threads,
            halvings: 0,
            passed: zero,
            ran: zero,
            settled: zero,
            rest: LEAST_REST / 2,
        }
    }

    /// Every number of threads that it may choose.
    pub fn choices(most_threads: usize) -> impl Iterator<Item = usize> {
        (0..=most_threads.next_power_of_two().ilog2())
            .map(move |halvings| most_threads.div_ceil(1 << halvings))
    }

    /// Calls `step` with the number of threads that it should use.
    pub fn run(&mut self, step: impl FnOnce(usize)) {
        let (start, ran_before) = (Instant::now(), thread_time());
        step(self.threads());
        if let Some((before, after)) = ran_before.zip(thread_time()) {
            self.record(start.elapsed(), after - before);
        }
    }

    fn threads(&self) -> usize {
        self.most_threads.div_ceil(1 << self.halvings)
    }

    fn record(&mut self, passed: Duration, ran: Duration) {
        if ran > SHORT_STEP {
            self.halvings = 0;
            return;
        }
        (self.passed, self.ran) = (self.passed + passed, self.ran + ran);
        self.settled += passed;
        if self.passed < WINDOW {
            return;
        }
        let held_up = self.ran < self.passed * 3 / 4;
        (self.passed, self.ran) = (Duration::ZERO, Duration::ZERO);
        if held_up && self.threads() > 1 {
            self.rest =
                if self.settled > MOST_REST { LEAST_REST } else { MOST_REST.min(2 * self.rest) };
            (self.halvings, self.settled) = (self.halvings + 1, Duration::ZERO);
        } else if !held_up && self.halvings > 0 && self.settled >= self.rest {
            (self.halvings, self.settled) = (self.halvings - 1, Duration::ZERO);
        }
    }
}

/// How long the calling thread has run.
#[cfg(unix)]
fn thread_time() -> Option<Duration> {
    // SAFETY: zeros are a valid `timespec`, and the call writes to nothing else.
    let (failed, time) = unsafe {
        let mut time = std::mem::zeroed::<libc::timespec>();
        (libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) != 0, time)
    };
    (!failed).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Windows counts a thread's time in steps of 16 ms, which is too coarse to judge by.
#[cfg(not(unix))]
fn thread_time() -> Option<Duration> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The threads of each step, where a step's caller is held up if it has more than `free_cores`.
    fn steps(throttle: &mut Throttle, count: usize, work_ms: u64, free_cores: usize) -> Vec<usize> {
        let step = |_| {
            let (threads, ran) = (throttle.threads(), Duration::from_millis(work_ms));
            throttle.record(if threads > free_cores { 2 * ran } else { ran }, ran);
            threads
        };
        (0..count).map(step).collect()
    }

    #[test]
    fn short_steps_give_way_to_other_programs_and_take_the_cores_back_afterwards() {
        let throttle = &mut Throttle::new(6);
        assert_eq!(steps(throttle, 1000, 1, 6), [6; 1000]);
        let busy = steps(throttle, 5000, 1, 2);
        assert!(busy.iter().filter(|&&threads| threads == 2).count() > 4900);
        assert!(busy.iter().all(|threads| Throttle::choices(6).any(|choice| choice == *threads)));
        assert_eq!(steps(throttle, 4000, 1, 6).last(), Some(&6));
    }

    #[test]
    fn long_steps_keep_every_thread() {
        assert_eq!(steps(&mut Throttle::new(4), 20, 300, 1), [4; 20]);
    }
}
