//! The labels of single files, links and renames between mounts, and the standard streams.

use std::sync::Arc;

use difc_label::Label;
use difc_policy::Mount;

use crate::event::{Decision, Event};
use crate::object::Object;
use crate::permit::{KeepOutput, Permit, Print};
use crate::subject::Subject;

/// What a regular file says of its own label.
pub enum FileLabel {
    None,
    Stored(Label),
    /// The file had a stored label, which is gone or cannot be read.
    Lost,
    Mode {
        others_read: bool,
        others_write: bool,
    },
}

impl Subject {
    /// A file in `mount`, as an object. What it says of itself has the mount's label, as its name does.
    pub fn file(
        &self,
        mount: &Object<Mount>,
        said: FileLabel,
        path: &str,
    ) -> Decision<Object<Mount>> {
        let (mut file, own) = (mount.clone(), mount.label());
        match said {
            FileLabel::Lost => return Err(self.deny_about(Event::LostLabel(file), path)),
            FileLabel::Stored(label) => file.label = Some(own.join(&label)),
            FileLabel::Mode {
                others_read,
                others_write,
            } if others_read || others_write => {
                file.label = Some(Label::secret(own.secrecy().clone()));
                // A file that anyone may read is not thereby one that anyone may write.
                file.write_label = (!others_write).then(|| Arc::new(own));
            }
            FileLabel::None | FileLabel::Mode { .. } => {}
        }
        Ok(file)
    }

    /// A file's label is at or above its mount's, whose writers make and remove its name.
    pub fn require_above(&self, mount: &Object<Mount>, label: &Label) -> Decision {
        let event = || Event::BelowMount(mount.clone(), label.clone());
        self.require(mount.label().flows_to(label), event)
    }

    /// A link or a rename gives one file two names, so both must give it one label.
    pub fn move_between(&self, from: &Object<Mount>, to: &Object<Mount>, text: &str) -> Decision {
        match from.label == to.label && from.grant.files == to.grant.files {
            true => Ok(()),
            false => Err(self.deny_about(Event::AcrossLabels(from.clone(), to.clone()), text)),
        }
    }

    /// Says why a write went nowhere: its stream was opened before a rise, and cut by it.
    pub fn report_cut(&self, mount: &Object<Mount>) {
        let _recorded = self.require_writable(mount, "");
    }

    pub fn print(&self) -> Option<Permit<Print>> {
        (self.monitor.may_print(self.label.secrecy())).then(|| self.permit(&self.label, ()))
    }

    pub fn keep_output(&self) -> Permit<KeepOutput> {
        self.permit(&self.label, ())
    }

    /// Whether whoever feeds the host's stdin may feel how fast the guest reads.
    pub fn may_pace_stdin(&self) -> bool {
        let known = self.sent.secrecy().union(&self.monitor.terminal_accepts);
        self.label.secrecy().is_subset(&known)
    }
}
