//! Folders that a cloud service keeps in step, known by their names.

use std::path::Path;

/// Each may go on with an account's name, as in `OneDrive - MIT` or `GoogleDrive-me@example.org`.
const STARTS: [&str; 14] = [
    "Dropbox",
    "OneDrive",
    "Nutstore",
    "我的坚果云",
    "坚果云",
    "Google Drive",
    "GoogleDrive",
    "Mobile Documents",
    "iCloudDrive",
    "Nextcloud",
    "ownCloud",
    "BaiduSyncdisk",
    "Box Sync",
    "CloudStorage",
];

pub(crate) fn service(folder: &Path) -> Option<&'static str> {
    folder
        .iter()
        .map(|part| part.to_string_lossy())
        .find_map(|part| {
            STARTS
                .into_iter()
                .find(|start| part.starts_with(start))
                .or((part == "Box").then_some("Box"))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_synced_folder_is_known_by_any_part_of_the_path() {
        for synced in [
            "/home/a/我的坚果云/论文",
            "/a/GoogleDrive-a@b.edu/p",
            "/a/Library/Mobile Documents/p",
            "/a/Box/p",
            "/Nextcloud2",
        ] {
            assert!(service(synced.as_ref()).is_some(), "{synced}");
        }
        assert_eq!(service("/home/a/Box-Cox/sandbox".as_ref()), None);
    }
}
