//! What only some systems can do with files. On the others each call fails or does nothing, and its caller goes on.

pub use implementation::*;

#[cfg(target_os = "linux")]
mod implementation {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{self, AtFlags, CWD, FallocateFlags, Mode, OFlags, XattrFlags};
    use rustix::io::{Errno, retry_on_intr};
    use rustix::process::{Resource, getrlimit};

    fn handle_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// A file with the usual permissions, which vanishes with the process unless [`give_name`] is called.
    pub fn create_unnamed(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        Ok(fs::open(folder, flags, Mode::from_raw_mode(0o666))?.into())
    }

    /// Fails if something has that name.
    pub fn give_name(file: &File, path: &Path) -> io::Result<()> {
        Ok(fs::linkat(
            CWD,
            handle_path(file),
            CWD,
            path,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }

    /// An unnamed copy that shares the file's blocks until either is changed, as Btrfs and XFS can make at no cost.
    pub fn clone_into(folder: &Path, file: &File) -> io::Result<File> {
        let copy = create_unnamed(folder)?;
        fs::ioctl_ficlone(&copy, file)?;
        Ok(copy)
    }

    /// Fills an empty file with a part of another, whose position stays.
    pub fn copy_range(from: &File, range: Range<u64>, to: &File) -> io::Result<()> {
        let length = range.end - range.start;
        // Passing this limit would end the process with a signal.
        if getrlimit(Resource::Fsize)
            .current
            .is_some_and(|most| length > most)
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        // Setting the room aside makes writing faster, and finds a full disk at once.
        match fs::fallocate(to, FallocateFlags::empty(), 0, length) {
            Ok(()) | Err(Errno::OPNOTSUPP) => {}
            Err(cause) => return Err(cause.into()),
        }
        let mut offset = range.start;
        while offset < range.end {
            let count = (range.end - offset).min(1 << 30) as usize;
            if retry_on_intr(|| fs::sendfile(to, from, Some(&mut offset), count))? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }

    /// Copies the extended attributes that this process may set. A list of access rights is one of them.
    pub fn copy_attributes(from: &Path, to: &File) {
        const MAX_BYTES: usize = 1 << 16;
        let mut names = vec![0u8; MAX_BYTES];
        let mut value = vec![0u8; MAX_BYTES];
        let length = fs::listxattr(from, &mut names[..]).unwrap_or(0);
        for name in names[..length]
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty())
        {
            if let Ok(length) = fs::getxattr(from, name, &mut value[..]) {
                _ = fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod implementation {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create_unnamed(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn give_name(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn clone_into(_: &Path, _: &File) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn copy_attributes(_: &Path, _: &File) {}
}
