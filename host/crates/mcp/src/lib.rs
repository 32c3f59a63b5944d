//! Offers tools to an agent over MCP. The agent runs elsewhere, so its label is kept in the store, and
//! the monitor decides each call from that.
//!
//! Each module uses only those above it.
//!
//! | Module | Its job |
//! |---|---|
//! | `question` | A refused call that its user could allow, and the words of the question |
//! | `chats` | What a client's hooks say of its conversations |
//! | `stored`, `tokens` | An agent's label and memory between calls, and its credential |
//! | `definition`, `upstream` | What an agent is told of a tool, and the servers outside the sandbox |
//! | `toolbox` | The tools of one policy, by name |
//! | `call` | Takes one call through the monitor to its tool, and its result back |
//! | `gateway` | The protocol, over stdio and HTTP |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod call;
mod chats;
mod definition;
mod gateway;
mod question;
mod stored;
mod tokens;
mod toolbox;
mod upstream;

pub use call::MAX_MESSAGE_BYTES;
pub use chats::HookEvent;
pub use definition::Definition;
pub use gateway::Gateway;
pub use question::{Answer, Question};
pub use stored::{AgentView, StoredAgent, forget_server};
pub use tokens::{TokenHolder, holder_of};
pub use toolbox::{Listing, Toolbox};
pub use upstream::tools_of_server;

/// The name of a user's agent, unless they give it one.
pub const DEFAULT_AGENT: &str = "default";
