//! Path arithmetic with the meaning that `os.path` gives it.

use std::path::{Component, Path, PathBuf};

/// Removes `.` and `..` from an absolute path without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    follow(PathBuf::new(), path, &mut 0)
}

/// Resolves the links in an absolute path, which need not exist, and nor need their targets.
pub fn real_path(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    path.canonicalize()
        .unwrap_or_else(|_| follow(PathBuf::new(), path, &mut { MAX_LINKS }))
}

/// Walks `path` from `place`, through no more than `links_left` links.
fn follow(mut place: PathBuf, path: &Path, links_left: &mut usize) -> PathBuf {
    for component in path
        .components()
        .filter(|component| *component != Component::CurDir)
    {
        if component == Component::ParentDir {
            place.pop();
            continue;
        }
        place.push(component);
        if *links_left > 0
            && let Ok(target) = place.read_link()
        {
            *links_left -= 1;
            place.pop();
            place = follow(place, &target, links_left);
        }
    }
    place
}
