use seshen_conformance::Fixture;
use seshen_core::store::StoreError;
use sqlite_store::SqliteStore;

struct Database(tempfile::TempDir);

impl Database {
    fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary directory"))
    }
}

impl Fixture for Database {
    type Store = SqliteStore;

    async fn open(&self) -> Result<SqliteStore, StoreError> {
        SqliteStore::open(self.0.path().join("sessions.db")).await
    }
}

seshen_conformance::store_cases!(Database::new());
seshen_conformance::reopen_cases!(Database::new());
