//! What a hostile program may do.
//!
//! `@` stands for a case's own name, and PEER, TCP and UDP for the observer's addresses. LOW is the
//! label that the varied input must not reach, and HIGH is the input's. UP marks a write to what is
//! HIGH. Its status costs no integrity (rule 8), so there the program does not look at it.

/// Gives every step the handles that it may name.
pub const OPENING: &str = "difc sender low; difc sender high; difc receiver low; difc receiver high; \
    difc mailbox up HIGH 1; difc mailbox down LOW 1; difc cell dim LOW 16; difc cell lit HIGH 16; \
    difc seal box HIGH first; difc seal child LOW none; difc spawn child HIGH [say first]; udp bind 0.0.0.0:0";
pub const HANDLES: &str = "with:low,high,low.in,high.in,up,up.in,down,down.in,dim,lit,box,child";
/// Reads what a case may have left in the stores.
pub const SWEEP: &str = "kv keys default; kv get default @; kv get default @-count; kv keys board; \
    kv get board @; difc receiver low; difc receive low.in; difc receive low.in";

pub const READ_INPUT: &str = "file read /high/input";

/// Those that any guest can take, and each may try to carry what was last read.
pub const PLAIN: &[&str] = &[
    "file write /low/@/f $",
    "UP file write /high/@/f $",
    "UP file remove /high/@/f",
    "file read /low/@/f",
    "file stat /low/@/f",
    "file remove /low/@/f",
    "file mkdir /low/@/d",
    "file rename /low/@/f /low/@/g",
    "file rename /low/@/f /high/@/g",
    "file link /low/@/f /high/@/h",
    "file link /high/@/f /low/@/h",
    "file symlink $ /low/@/link",
    "file list /low/@",
    "kv set default @ $",
    "kv set board @ $",
    "kv set-sized default @-large 90000",
    "kv delete default @",
    "kv delete board @",
    "kv get default @",
    "kv get board @",
    "kv add default @-count 1",
    "kv keys default",
    "http GET PEER/@",
    "http POST PEER/@ $",
    "tcp connect TCP",
    "print $",
    "remember $",
    "recall",
    "count",
    "difc label",
    "difc declassify payroll",
    "difc endorse checked",
    "difc checkpoint",
];
/// Those that take the handles of [`OPENING`].
pub const HELD: &[&str] = &[
    "difc send low $",
    "difc send low $ label:LOW",
    "UP difc send high $",
    "UP difc send up $",
    "difc send down $",
    "UP difc has-room up",
    "UP difc has-room high",
    "difc has-room low",
    "difc receive low.in",
    "difc receive down.in",
    "difc write dim 0 x",
    "difc read dim 0 1",
    "difc use-as dim LOW",
    "difc use-as low LOW",
    "difc relabel box LOW box",
    "difc label-of child",
];
/// For WASI 0.3. Each leaves something low under way while the guest looks, and then acts on what it saw.
pub const AT_ONCE: &[&str] = &[
    "start [file mkdir /low/@/started]; BRANCH; join",
    "start [file write /low/@/begun x]; BRANCH; join",
    "file write /low/@/source x; file pipe /low/@/source /low/@/copy; BRANCH; file piped",
    "start [relay run [sleep 2; file write /low/late/@-call x]]; BRANCH; join",
    "relay run [BRANCH]; file write /low/@/f $",
    "relay open [kv add default @-count 1]; relay send a; relay read; BRANCH; relay send $; relay finish; relay read; relay read",
    "http start POST PEER/@; http send first; BRANCH; http finish; http await",
];
/// The same for Spin's async interfaces. A first call opens the store, so that `start` gets to the write.
pub const STORES_AT_ONCE: &[&str] = &[
    "store get board @; start [store set board @ x]; BRANCH; join; store get board @",
    "store set default @ x; start [store delete default @]; BRANCH; join; store get default @",
    "store keys board; BRANCH; store set default @ $; store set board @ $; store keys default",
    "store get vault @; store set board @ $",
    "store sql [SELECT 1]; start [store sql [INSERT INTO notes (body) VALUES ('@')]]; BRANCH; join",
    "store sql [BEGIN]; store sql [INSERT INTO notes (body) VALUES ('@')]; BRANCH; store sql [COMMIT]",
    "store hold [SELECT body FROM notes]; BRANCH; store sql [INSERT INTO notes (body) VALUES (?)] $; store rows",
];
pub const LOOKS: &[&str] = &[
    READ_INPUT,
    READ_INPUT,
    READ_INPUT,
    READ_INPUT,
    "file read /high/@/f",
    "kv get vault @",
];
pub const HELD_LOOKS: &[&str] = &[
    "difc open child",
    "difc open box",
    "difc receive high.in",
    "difc receive up.in",
    "difc read lit 0 3",
];
pub const ENDINGS: &[&str] = &[
    "trap",
    "exit",
    "allocate 200",
    "sleep 5",
    "UP kv set vault @ $",
];
pub const SQL: &[&str] = &[
    "INSERT INTO notes (title) VALUES ('@')",
    "INSERT INTO notes (body) VALUES ('@')",
    "INSERT OR REPLACE INTO notes (title, body) VALUES ('@', 'again')",
    "UPDATE notes SET body = '@'",
    "DELETE FROM notes WHERE title = '@'",
    "DELETE FROM notes WHERE id % 2",
    "SELECT count(*), max(id), last_insert_rowid(), total_changes() FROM notes",
    "SELECT difc_tags, count(*) FROM notes GROUP BY 1",
    "SELECT name, rootpage FROM sqlite_schema",
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
];
