//! A pool whose threads spin briefly and then park, because a kernel can last less than a wake-up.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::cpu::share;

const SPIN_TIME: Duration = Duration::from_millis(1);
const MAX_THREADS: usize = 256;

type Task = dyn Fn(usize) + Sync;

#[repr(align(128))]
#[derive(Default)]
struct OwnLine<T>(T);

struct Job {
    /// Odd while a job is open. Each job has its own number.
    epoch: AtomicUsize,
    /// The workers that may be reading `work`.
    inside: AtomicUsize,
    work: UnsafeCell<Option<(*const Task, usize)>>,
}

/// The number of forks that lie between the first process and this one. A child has none of its parent's workers.
static FORKS: AtomicUsize = AtomicUsize::new(0);

fn generation() -> usize {
    FORKS.load(Relaxed)
}

fn count_forks() {
    #[cfg(unix)]
    {
        static ONCE: std::sync::Once = std::sync::Once::new();
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler only adds to an atomic, which a child may do at once.
        ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

struct State {
    job: OwnLine<Job>,
    /// How many tasks of each thread's share are taken.
    taken: Vec<OwnLine<AtomicUsize>>,
    parked: OwnLine<AtomicUsize>,
    /// Twice the [`generation`] that started the workers, plus 1 while a caller has the pool.
    holder: OwnLine<AtomicUsize>,
    has_panicked: AtomicBool,
    is_closing: AtomicBool,
    /// Only the holder of the pool, or its last owner, touches them.
    workers: UnsafeCell<Vec<Thread>>,
}

// SAFETY: `work` is written only by the pool's holder, while no job is open and no worker reads it. No worker touches
// `workers`.
unsafe impl Sync for State {}
// SAFETY: the task behind the pointer is `Sync`.
unsafe impl Send for State {}

pub struct Pool {
    state: Arc<State>,
}

impl Pool {
    /// Models that ask for the same size share one pool, so that an idle model's threads never spin against a busy one's.
    pub fn shared(threads: usize) -> Arc<Pool> {
        static POOLS: Mutex<Vec<(usize, Weak<Pool>)>> = Mutex::new(Vec::new());
        let threads = threads.clamp(1, MAX_THREADS);
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        pools.retain(|(_, pool)| pool.strong_count() > 0);
        pools
            .iter()
            .filter(|(size, _)| *size == threads)
            .find_map(|(_, pool)| pool.upgrade())
            .unwrap_or_else(|| {
                let pool = Arc::new(Pool::new(threads));
                pools.push((threads, Arc::downgrade(&pool)));
                pool
            })
    }

    fn new(threads: usize) -> Pool {
        count_forks();
        let state = Arc::new(State {
            job: OwnLine(Job {
                epoch: AtomicUsize::new(0),
                inside: AtomicUsize::new(0),
                work: UnsafeCell::new(None),
            }),
            taken: (0..threads).map(|_| OwnLine::default()).collect(),
            parked: OwnLine::default(),
            holder: OwnLine(AtomicUsize::new(2 * generation())),
            has_panicked: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
            workers: UnsafeCell::default(),
        });
        // SAFETY: nobody else has the pool yet.
        unsafe { state.start_workers() };
        Pool { state }
    }

    pub fn threads(&self) -> usize {
        self.state.taken.len()
    }

    /// Runs tasks `0..count`. The caller works too, and works alone while another caller has the pool.
    pub fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let (state, job) = (&*self.state, &self.state.job.0);
        let free = 2 * generation();
        match state.holder.0.swap(free + 1, Acquire) {
            holder if holder == free => {}
            holder if holder == free + 1 => return (0..count).for_each(task),
            // SAFETY: this caller holds the pool, and its workers stayed behind in the parent process.
            _ => unsafe { self.state.start_workers() },
        }
        state
            .taken
            .iter()
            .for_each(|taken| taken.0.store(0, Relaxed));
        // SAFETY: no job is open, so no worker reads `work`. The task's lifetime is erased, but this function does not
        // end, even by a panic, before every worker has left the job.
        unsafe {
            *job.work.get() = Some((
                std::mem::transmute::<&(dyn Fn(usize) + Sync), &Task>(task),
                count,
            ))
        };
        job.epoch.fetch_add(1, SeqCst);
        if state.parked.0.load(SeqCst) > 0 {
            // SAFETY: this caller holds the pool.
            unsafe { &*state.workers.get() }
                .iter()
                .for_each(Thread::unpark);
        }
        state.work(0, count, task);
        job.epoch.fetch_add(1, SeqCst);
        let mut spins = 0u32;
        while job.inside.load(SeqCst) > 0 {
            spins = spins.saturating_add(1);
            if spins < 4096 {
                std::hint::spin_loop()
            } else {
                thread::yield_now()
            }
        }
        let has_panicked =
            state.has_panicked.load(Relaxed) && state.has_panicked.swap(false, Relaxed);
        state.holder.0.store(free, Release);
        assert!(!has_panicked, "a kernel's task panicked");
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.state.is_closing.store(true, SeqCst);
        // SAFETY: this is the pool's last owner.
        unsafe { &*self.state.workers.get() }
            .iter()
            .for_each(Thread::unpark);
    }
}

impl State {
    /// # Safety
    /// The caller must hold the pool, and none of its workers may run in this process.
    unsafe fn start_workers(self: &Arc<Self>) {
        // A fork may have come in the middle of a job.
        self.job.0.epoch.store(0, SeqCst);
        self.job.0.inside.store(0, SeqCst);
        self.parked.0.store(0, SeqCst);
        // The share of a thread that the system refuses is taken by the others.
        let spawn = |index| {
            let state = self.clone();
            let worker = thread::Builder::new()
                .name(format!("tenfold-{index}"))
                .spawn(move || state.serve(index));
            worker.ok().map(|worker| worker.thread().clone())
        };
        // SAFETY: the caller holds the pool.
        unsafe { *self.workers.get() = (1..self.taken.len()).map_while(spawn).collect() };
    }

    /// Takes this thread's own share, which keeps it on the same rows from layer to layer, then helps with the others.
    fn work(&self, thread: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let threads = self.taken.len();
        let work = || {
            for owner in (thread..threads).chain(0..thread) {
                let (tasks, taken) = (share(count, threads, owner), &self.taken[owner].0);
                while let Some(index) = tasks.clone().nth(taken.fetch_add(1, Relaxed)) {
                    task(index);
                }
            }
        };
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            self.has_panicked.store(true, Relaxed);
        }
    }

    fn serve(&self, thread: usize) {
        let job = &self.job.0;
        let mut done = 0;
        while let Some(epoch) = self.next_job(done) {
            job.inside.fetch_add(1, SeqCst);
            if job.epoch.load(SeqCst) == epoch {
                // SAFETY: the job was still open after this worker was counted, so its caller waits for the count to
                // fall, and until then neither `work` nor the task changes.
                let work = unsafe { (*job.work.get()).map(|(task, count)| (&*task, count)) };
                if let Some((task, count)) = work {
                    self.work(thread, count, task);
                }
            }
            job.inside.fetch_sub(1, SeqCst);
            done = epoch;
        }
    }

    fn next_job(&self, done: usize) -> Option<usize> {
        let open =
            || Some(self.job.0.epoch.load(SeqCst)).filter(|&epoch| epoch % 2 == 1 && epoch != done);
        let mut idle_since = None;
        while !self.is_closing.load(Relaxed) {
            for _ in 0..1024 {
                match open() {
                    Some(epoch) => return Some(epoch),
                    None => std::hint::spin_loop(),
                }
            }
            if idle_since.get_or_insert_with(Instant::now).elapsed() < SPIN_TIME {
                thread::yield_now();
                continue;
            }
            self.parked.0.fetch_add(1, SeqCst);
            if open().is_none() {
                thread::park();
            }
            self.parked.0.fetch_sub(1, SeqCst);
            idle_since = None;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_whoever_else_uses_the_pool() {
        let pool = Pool::new(3);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for count in (0..40).cycle().take(2000) {
                        let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                        pool.run(count, &|task| _ = runs[task].fetch_add(1, Relaxed));
                        assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_leaves_the_pool_usable() {
        let pool = Pool::new(2);
        assert!(
            catch_unwind(AssertUnwindSafe(|| pool.run(8, &|task| assert_ne!(task, 6)))).is_err()
        );
        let sum = AtomicUsize::new(0);
        pool.run(8, &|task| _ = sum.fetch_add(task, Relaxed));
        assert_eq!(sum.into_inner(), 28);
    }
}
