//! Overlays that an attempt left untouched, which the next may have. Making one and taking it down
//! takes longer than a quick command runs.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use landing::FileState;
use system::locked;
use system::os::Namespace;

use super::folder::ViewFolder;
use crate::confine::Paths;

/// An overlay shows the machine's disks as they were when it was made.
const LIFE: Duration = Duration::from_secs(1);

static SPARE: Mutex<Vec<Arc<Overlay>>> = Mutex::new(Vec::new());

pub(super) struct Overlay {
    pub mounted: Arc<Namespace>,
    pub layer: PathBuf,
    /// The project's root, and the parts of it that are the real ones.
    made_for: (PathBuf, Vec<PathBuf>),
    made_at: Instant,
    empty: Option<FileState>,
    /// Last, so that it is removed after the mounts are gone.
    _folder: ViewFolder,
}

impl Overlay {
    pub(super) fn new(
        folder: ViewFolder,
        layer: PathBuf,
        mounted: Arc<Namespace>,
        paths: &Paths,
    ) -> Arc<Self> {
        Arc::new(Self {
            mounted,
            empty: FileState::of(&layer),
            layer,
            made_for: (paths.root.clone(), paths.real.clone()),
            made_at: Instant::now(),
            _folder: folder,
        })
    }

    pub(super) fn spare(paths: &Paths) -> Option<Arc<Self>> {
        let mut all = locked(&SPARE);
        // One whose view is still open is not free.
        let free = all.iter().position(|spare| Arc::strong_count(spare) == 1)?;
        let spare = all.swap_remove(free);
        let (root, real) = &spare.made_for;
        let fits = (root, real) == (&paths.root, &paths.real) && spare.made_at.elapsed() < LIFE;
        (fits && spare.is_untouched() && spare.mounted.refresh().is_ok()).then_some(spare)
    }

    fn is_untouched(&self) -> bool {
        FileState::of(&self.layer) == self.empty
            && self
                .layer
                .read_dir()
                .is_ok_and(|mut names| names.next().is_none())
    }

    /// No process may be left in it.
    pub(super) fn pass_on(self: &Arc<Self>) {
        if self.made_at.elapsed() < LIFE {
            locked(&SPARE).push(self.clone());
        }
    }
}

/// For a worker that has nothing to do.
pub fn drop_spare_views() {
    locked(&SPARE).clear();
}
