//! What an app's SQL may say, and how the host rewrites it.
//!
//! | Module | Job |
//! |---|---|
//! | `words`, `clauses` | Finding the parts of a statement |
//! | `statement` | Which statements a guest may run |
//! | `inserts`, `merged` | Giving new rows their ids, and reading rows that share a key |
//! | `guard`, `math`, `search_module` | What SQLite may do for a guest, and the functions that the host adds |
//! | `meter`, `costly`, `row_work` | Limits on memory, and on the work for one row |

pub(super) mod clauses;
pub(super) mod costly;
pub(super) mod guard;
pub(super) mod inserts;
pub(super) mod math;
pub(super) mod merged;
pub(super) mod meter;
pub(super) mod row_work;
pub(super) mod search_module;
pub(super) mod statement;
pub(super) mod words;
