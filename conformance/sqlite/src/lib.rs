//! A Seshen store on SQLite, which several processes can share.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use seshen_core::store::{
    Cursor, Due, Failure, Key, Known, Loaded, Page, Record, SendStore, StoreError, Swap, Swapped,
    Touch, Version,
};
use seshen_core::{Id, Timestamp};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing-a-store.md")]
struct Guide;

// A change of layout gets a new table, so that no version misreads another's rows.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS records_v1 (
        namespace TEXT, kind TEXT, id BLOB,
        version INTEGER, accessed INTEGER, due INTEGER, data BLOB,
        PRIMARY KEY (namespace, kind, id)
    ) STRICT;
    CREATE INDEX IF NOT EXISTS due_v1 ON records_v1 (namespace, kind, due, id);";

const SELECT: &str = "
    SELECT version, accessed, data FROM records_v1 WHERE (namespace, kind, id) = (?1, ?2, ?3)";

const PUT: &str = "
    INSERT INTO records_v1 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
    ON CONFLICT DO UPDATE SET version = ?4, accessed = max(accessed, ?5), due = ?6, data = ?7";

const DELETE: &str = "DELETE FROM records_v1 WHERE (namespace, kind, id) = (?1, ?2, ?3)";

const TOUCH: &str = "
    UPDATE records_v1 SET accessed = max(accessed, ?5), due = max(due, ?6)
    WHERE (namespace, kind, id, version) = (?1, ?2, ?3, ?4) RETURNING accessed";

const DUE: &str = "
    SELECT due, id FROM records_v1
    WHERE (namespace, kind) = (?1, ?2) AND (due, id) > (?3, ?4) AND due <= ?5
    ORDER BY due, id LIMIT ?6";

/// Records in one SQLite file.
#[derive(Clone, Debug)]
pub struct SqliteStore(Arc<Mutex<Connection>>);

impl SqliteStore {
    /// Opens the database at `path`, and creates it if it is missing.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref().to_owned();
        let connection = blocking::unblock(move || {
            let connection = Connection::open(path)?;
            connection.execute_batch(SCHEMA).map(|()| connection)
        });
        Ok(Self(Arc::new(Mutex::new(connection.await.map_err(not_applied)?))))
    }

    /// Does `work` in one transaction, off the executor's threads.
    ///
    /// There is no await inside, so a dropped call runs to its end or never starts.
    async fn atomically<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let connection = self.0.clone();
        blocking::unblock(move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            // Takes the write lock first, so that no other process comes between check and write.
            let begun = connection.transaction_with_behavior(TransactionBehavior::Immediate);
            let transaction = begun.map_err(not_applied)?;
            let outcome = work(&transaction).map_err(not_applied)?;
            transaction.commit().map_err(|error| StoreError::new(Failure::Indeterminate, error))?;
            Ok(outcome)
        })
        .await
    }
}

impl SendStore for SqliteStore {
    fn is_shared(&self) -> bool {
        true
    }

    async fn load(&self, &key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        self.atomically(move |db| {
            if let Some(Known { version, touch: accessed }) = known
                && let Some(accessed) = touch(db, &key, Touch { version, accessed, due: None })?
            {
                return Ok(Loaded::Unchanged { accessed });
            }
            Ok(select(db, &key)?.map_or(Loaded::Missing, Loaded::Found))
        })
        .await
    }

    async fn swap(&self, &key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        self.atomically(move |db| {
            let current = select(db, &key)?;
            if !swap.expect.is_met_by(current.as_ref().map(|now| (now.version, now.accessed))) {
                return Ok(Swapped::Conflict(current));
            }
            let (namespace, kind, id) = columns(&key);
            match swap.put {
                Some(put) => {
                    let Record { version, accessed, data } = put.record;
                    let (version, accessed, due) =
                        (bits(version), millis(accessed), millis(put.due));
                    db.execute(PUT, params![namespace, kind, id, version, accessed, due, &*data])?
                }
                None => db.execute(DELETE, (namespace, kind, id))?,
            };
            Ok(Swapped::Applied)
        })
        .await
    }

    async fn touch(&self, &key: &Key, times: Touch) -> Result<bool, StoreError> {
        self.atomically(move |db| Ok(touch(db, &key, times)?.is_some())).await
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        // The cursor is the last row's due time and id, which stay a place when that row is gone.
        let cursor = query.cursor.map(|cursor| cursor.0).unwrap_or_default();
        let (after, after_id) = match cursor.split_first_chunk() {
            Some((due, id)) => (i64::from_be_bytes(*due), id.to_vec()),
            None => (-1, Vec::new()),
        };
        let Due { namespace, kind, by, limit, .. } = query;
        let limit = limit.min(1000);
        self.atomically(move |db| {
            let (namespace, kind) = (namespace.as_str(), kind.name());
            let values = params![namespace, kind, after, after_id, millis(by), limit as i64];
            let mut statement = db.prepare(DUE)?;
            let rows = statement.query_map(values, |row| row.try_into())?;
            let rows: Vec<(i64, [u8; 16])> = rows.collect::<Result<_, _>>()?;
            let last = rows.last().filter(|_| rows.len() == limit);
            Ok(Page {
                next: last.map(|(due, id)| Cursor([&due.to_be_bytes()[..], id].concat())),
                ids: rows.iter().map(|(_, id)| Id::from_bytes(*id)).collect(),
            })
        })
        .await
    }
}

fn select(db: &Connection, key: &Key) -> rusqlite::Result<Option<Record>> {
    db.query_row(SELECT, columns(key), |row| {
        Ok(Record {
            version: Version(row.get::<_, i64>(0)?.cast_unsigned()),
            accessed: time(row.get(1)?),
            data: row.get_ref(2)?.as_blob()?.into(),
        })
    })
    .optional()
}

/// Applies a touch, and returns the last access if the version was current.
fn touch(db: &Connection, key: &Key, touch: Touch) -> rusqlite::Result<Option<Timestamp>> {
    let (namespace, kind, id) = columns(key);
    // Zero moves nothing forward.
    let [accessed, due] = [touch.accessed, touch.due].map(|time| time.map_or(0, millis));
    let values = params![namespace, kind, id, bits(touch.version), accessed, due];
    db.query_row(TOUCH, values, |row| row.get(0).map(time)).optional()
}

fn columns(key: &Key) -> (&str, &str, &[u8; 16]) {
    (key.namespace.as_str(), key.kind.name(), key.id.as_bytes())
}

/// SQLite's integers are signed. A version is only compared, so its sign does not matter.
fn bits(version: Version) -> i64 {
    version.0.cast_signed()
}

fn millis(time: Timestamp) -> i64 {
    time.as_millis().cast_signed()
}

fn time(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis.cast_unsigned())
}

/// An error before the commit, after which the transaction is rolled back.
fn not_applied(error: rusqlite::Error) -> StoreError {
    let full = error.sqlite_error_code() == Some(ErrorCode::DiskFull);
    StoreError::new(if full { Failure::Full } else { Failure::Unavailable }, error)
}
