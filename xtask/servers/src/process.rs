use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A child that does not outlive this process.
pub(crate) struct Process {
    child: Child,
    /// Waits for its input to close, as it does when this process ends, and then cleans up.
    reaper: Child,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command, directory: &Path) -> io::Result<Self> {
        let child = command.stdin(Stdio::null()).spawn()?;
        let reaper = Command::new("sh")
            .args(["-c", r#"read _; kill -KILL "$0"; rm -rf "$1""#, &child.id().to_string()])
            .arg(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of the reach of Ctrl-C, which a frozen child would not obey.
            .process_group(0)
            .spawn()
            .expect("cannot run sh");
        Ok(Self { child, reaper })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub(crate) fn signal(&self, name: &str) {
        let status =
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status();
        assert!(status.is_ok_and(|status| status.success()), "cannot send SIG{name}");
    }
}

#[cfg(feature = "demo")]
impl Process {
    pub(crate) fn take_output(&mut self) -> std::process::ChildStdout {
        self.child.stdout.take().expect("the output is not piped")
    }

    /// Waits for its end, and says whether that was a good one.
    pub(crate) fn succeeds(&mut self) -> bool {
        self.child.wait().is_ok_and(|status| status.success())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for process in [&mut self.reaper, &mut self.child] {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
