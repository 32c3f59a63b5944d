//! The policy's tables, as the kinds of object that they grant.

use super::bucket::Bucket;
use super::database::Database;
use super::function::Function;
use super::mailbox::Mailbox;
use super::mount::Mount;
use super::network::Network;
use crate::problem::Location;
use crate::syntax::template::Tags;

/// What the monitor needs to know of an object's kind.
pub trait Grant: Send + Sync + 'static {
    fn location(&self) -> &Location;
    /// None if the policy does not give the object's label.
    fn secrecy(&self) -> Option<&Tags>;
    fn integrity(&self) -> Option<&Tags> {
        None
    }
    fn is_writable(&self) -> bool {
        false
    }
    /// Whether each use may write, so that writes are judged row by row.
    fn has_rows(&self) -> bool {
        false
    }
    /// Whether the table has a placeholder outside its label.
    fn has_placeholder(&self) -> bool {
        false
    }
}

impl Grant for Mount {
    fn location(&self) -> &Location {
        &self.location
    }
    fn secrecy(&self) -> Option<&Tags> {
        Some(&self.secrecy)
    }
    fn integrity(&self) -> Option<&Tags> {
        Some(&self.integrity)
    }
    fn has_placeholder(&self) -> bool {
        !self.host.below.is_empty()
    }
    fn is_writable(&self) -> bool {
        self.writable
    }
}

impl Grant for Bucket {
    fn location(&self) -> &Location {
        &self.location
    }
    fn secrecy(&self) -> Option<&Tags> {
        self.secrecy.as_ref()
    }
    fn integrity(&self) -> Option<&Tags> {
        Some(&self.integrity)
    }
    fn is_writable(&self) -> bool {
        self.writable
    }
}

impl Grant for Database {
    fn location(&self) -> &Location {
        &self.location
    }
    fn secrecy(&self) -> Option<&Tags> {
        None
    }
    fn is_writable(&self) -> bool {
        true
    }
    fn has_rows(&self) -> bool {
        true
    }
}

impl Grant for Mailbox {
    fn location(&self) -> &Location {
        &self.location
    }
    fn secrecy(&self) -> Option<&Tags> {
        Some(&self.secrecy)
    }
    fn integrity(&self) -> Option<&Tags> {
        Some(&self.integrity)
    }
    fn is_writable(&self) -> bool {
        true
    }
}

/// As an object, a network is its peers' answers.
impl Grant for Network {
    fn location(&self) -> &Location {
        &self.location
    }
    fn secrecy(&self) -> Option<&Tags> {
        Some(&self.response_secrecy)
    }
    fn integrity(&self) -> Option<&Tags> {
        Some(&self.response_integrity)
    }
    fn has_placeholder(&self) -> bool {
        self.accepts.filled() + self.requires.filled() > 0
    }
}

/// As an object, a function is its results.
impl Grant for Function {
    fn location(&self) -> &Location {
        &self.location
    }
    fn secrecy(&self) -> Option<&Tags> {
        Some(&self.response_secrecy)
    }
    fn integrity(&self) -> Option<&Tags> {
        Some(&self.response_integrity)
    }
}
