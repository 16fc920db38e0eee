//! Images assembled from the host's own executables, so that nothing has to be pulled.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bollard::query_parameters::{CreateImageOptions, ListImagesOptions, RemoveImageOptions};
use futures_util::TryStreamExt;
use xxhash_rust::xxh3::xxh3_64;

use super::job::archive;
use super::{Sandbox, label_filter};

/// The path of the executable that an image was made from, in hexadecimal.
const SOURCE_LABEL: &str = "redan.source";
const KEEP_SECONDS: i64 = 7 * 24 * 3600;

impl Sandbox {
    /// An image that holds the executables in `/bin`, and the libraries that they load. It is made
    /// once per version of the first executable, and replaces the images of earlier versions.
    pub async fn assemble(&self, executables: &[&Path]) -> Result<String> {
        self.assemble_around(executables, None).await
    }

    /// As [`Self::assemble`], without the files of a folder that will be mounted at its own path.
    pub async fn assemble_around(&self, executables: &[&Path], mounted: Option<&Path>) -> Result<String> {
        ensure!(
            cfg!(target_os = "linux"),
            "images are assembled on Linux only: build docker/Dockerfile instead"
        );
        static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = ONE_AT_A_TIME.lock().await;

        let mut files = Vec::new();
        let mut version = String::new();
        for executable in executables {
            let metadata =
                executable.metadata().with_context(|| format!("cannot read {}", executable.display()))?;
            version +=
                &format!("{executable:?} {} {} {}", metadata.len(), metadata.mtime(), metadata.mtime_nsec());
            files.push((executable.to_path_buf(), installed_path(executable)));
        }
        let source = hex::encode(std::path::absolute(executables[0])?.to_string_lossy().as_bytes());
        let image = format!("redan-sandbox:{:016x}", xxh3_64(version.as_bytes()));
        let options = ListImagesOptions { filters: label_filter(SOURCE_LABEL.into()), ..Default::default() };
        let known = self.docker.list_images(Some(options)).await?;
        if known.iter().any(|known| known.repo_tags.contains(&image)) {
            return Ok(image);
        }

        let libraries = libraries(executables).await?;
        let folders: BTreeSet<_> =
            libraries.iter().filter_map(|library| library.parent()?.to_str()).collect();
        let search_path = Vec::from_iter(folders).join(":");
        files.extend(libraries.iter().map(|library| (library.clone(), library.clone())));
        files.retain(|(from, _)| mounted.is_none_or(|mounted| !from.starts_with(mounted)));
        let root = archive(move |tar| {
            tar.mode(tar::HeaderMode::Deterministic);
            for (from, to) in files {
                tar.append_path_with_name(from, to.strip_prefix("/")?)?;
            }
            Ok(())
        });
        let options = CreateImageOptions {
            from_src: Some("-".into()),
            repo: Some(image.clone()),
            changes: vec![
                format!("LABEL {SOURCE_LABEL}={source}"),
                format!("ENV PATH=/bin LD_LIBRARY_PATH={search_path:?}"),
            ],
            ..Default::default()
        };
        let import =
            self.docker.create_image(Some(options), Some(bollard::body_try_stream(root.await?)), None);
        import.try_collect::<Vec<_>>().await.context("cannot import an image")?;

        for old in known {
            let label = &old.labels[SOURCE_LABEL];
            let orphaned =
                hex::decode(label).is_ok_and(|path| !Path::new(&*String::from_utf8_lossy(&path)).exists());
            if *label == source || orphaned || chrono::Utc::now().timestamp() - old.created > KEEP_SECONDS {
                // The engine refuses while a container uses it; the next import tries again.
                self.docker.remove_image(&old.id, None::<RemoveImageOptions>, None).await.ok();
            }
        }
        Ok(image)
    }
}

/// Where an assembled image holds an executable.
pub(super) fn installed_path(executable: &Path) -> PathBuf {
    Path::new("/bin").join(executable.file_name().unwrap_or_default())
}

async fn libraries(executables: &[&Path]) -> Result<BTreeSet<PathBuf>> {
    // A static executable makes ldd fail, and needs nothing.
    let listing =
        tokio::process::Command::new("ldd").args(executables).output().await.context("cannot run ldd")?;
    Ok(parse_ldd(&String::from_utf8_lossy(&listing.stdout)))
}

fn parse_ldd(listing: &str) -> BTreeSet<PathBuf> {
    let paths = listing.lines().filter_map(|line| line.rsplit("=>").next()?.trim().rsplit_once(" (0x"));
    paths
        .filter(|(path, _)| path.starts_with('/'))
        .filter_map(|(path, _)| resolve_parent(path.as_ref()))
        .collect()
}

/// Resolves `..`, which an archive cannot hold, and leaves other paths as the loader knows them.
fn resolve_parent(path: &Path) -> Option<PathBuf> {
    if path.components().any(|part| part == std::path::Component::ParentDir) {
        return Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    }
    Some(path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ldd_listing_gives_libraries_and_loader() {
        let listing = "/usr/bin/x:\n\tlinux-vdso.so.1 (0x1)\n\tlibc.so.6 => /my libs/libc.so.6 (0x2)\n\t/lib64/ld.so (0x3)\n";
        assert_eq!(parse_ldd(listing), BTreeSet::from(["/my libs/libc.so.6".into(), "/lib64/ld.so".into()]));
    }
}
