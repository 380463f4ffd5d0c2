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
    pub(crate) fn spawn(command: &mut Command, directory: &Path) -> Self {
        let child = command.stdin(Stdio::null()).spawn().unwrap_or_else(|error| {
            let program = command.get_program().display();
            panic!("cannot run {program}: {error}. Install Redis, or set XTASK_REDIS_SERVER")
        });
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
        Self { child, reaper }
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

impl Drop for Process {
    fn drop(&mut self) {
        for process in [&mut self.reaper, &mut self.child] {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
