//! Waits until the device has done its work and handed buffers back.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use tenfold_ir::RunContext;
use wgpu::{BufferAsyncError, MapMode, PollError, PollType};

use crate::device::Device;
use crate::{Result, WaitType};

/// A sleeping thread wakes this often to look at its run's limits.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// Work that the device has been given.
pub struct Submission<'a> {
    device: &'a Device,
    index: wgpu::SubmissionIndex,
    /// One for the work, and one for each buffer.
    outcomes: Receiver<std::result::Result<(), BufferAsyncError>>,
    awaited: usize,
}

impl<'a> Submission<'a> {
    /// Submits work, after which each of `buffers` is to be mapped.
    pub fn new(
        device: &'a Device,
        work: wgpu::CommandBuffer,
        buffers: &[(&wgpu::Buffer, MapMode)],
    ) -> Result<Self> {
        let index = device.submit(work)?;
        let (sender, outcomes) = mpsc::channel();
        for (buffer, mode) in buffers {
            let sender = sender.clone();
            buffer.map_async(*mode, .., move |outcome| _ = sender.send(outcome));
        }
        device
            .queue
            .on_submitted_work_done(move || _ = sender.send(Ok(())));
        Ok(Submission {
            device,
            index,
            outcomes,
            awaited: 1 + buffers.len(),
        })
    }

    pub fn wait(mut self, wait_type: WaitType, cx: &RunContext) -> Result<()> {
        while self.awaited > 0 {
            match self.outcomes.try_recv() {
                Ok(outcome) => {
                    outcome.map_err(|error| self.device.fault(error))?;
                    self.awaited -= 1;
                }
                Err(TryRecvError::Empty) => {
                    cx.check()?;
                    self.pause(wait_type)?;
                }
                Err(TryRecvError::Disconnected) => {
                    return Err(self.device.fault("it dropped the work"));
                }
            }
        }
        Ok(())
    }

    fn pause(&self, wait_type: WaitType) -> Result<()> {
        let device = self.device;
        let poll = match wait_type {
            WaitType::Passive => {
                device.counts.sleeps.fetch_add(1, Relaxed);
                PollType::Wait {
                    submission_index: Some(self.index.clone()),
                    timeout: Some(LONGEST_SLEEP),
                }
            }
            WaitType::None => {
                std::thread::sleep(Duration::from_millis(1));
                PollType::Poll
            }
            WaitType::Active | WaitType::Aggressive => PollType::Poll,
        };
        match device.survive(|| device.raw.poll(poll))? {
            Ok(_) | Err(PollError::Timeout) => device.guard(|| Ok(())),
            Err(error) => Err(device.fault(error)),
        }
    }
}
