//! For the threads and tasks that lanes depend on. A lost one would stall them in silence, and a
//! restart loses nothing, so a panic there ends the process.

/// Ends the process if a panic drops it.
pub struct Vital;

pub async fn vital(task: impl Future<Output = ()>) {
    let _vital = Vital;
    task.await;
}

impl Drop for Vital {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}
