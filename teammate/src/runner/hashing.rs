//! Hashing a task's files before its attempt, on another thread. A teammate's jobs share one, which
//! a large data file would hold up. The attempt then finds the hashes already known.

use system::Project;
use task_core::Assignment;
use tokio::sync::Mutex;

/// One at a time, so that a file which many tasks read is hashed once.
static TURN: Mutex<()> = Mutex::const_new(());

/// The attempt meets any fault again, and reports it.
pub(crate) async fn hash_ahead(project: &Project, assignment: &Assignment) {
    let Assignment {
        task, inherited, ..
    } = assignment;
    let reads_files = !task.spec.inputs.is_empty() || !inherited.upstream.is_empty();
    if reads_files {
        let project = project.clone();
        let task = task.clone();
        let inherited = inherited.clone();
        let _turn = TURN.lock().await;
        let _ = tokio::task::spawn_blocking(move || {
            task.take_basis(&project, &task.plan()?, &[], &inherited, None)
        })
        .await;
    }
}
